import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Runnables } from '../../../src/main/manager/runnables.ts';

test('a runnable starts exactly once if it becomes eligible, and never otherwise, in any interleaving', async () => {
  const action = fc.constantFrom(
    'add',
    'add',
    'add leader',
    'add leader',
    'add again',
    'add nested',
    'start',
    'win',
    'lose',
    'tick',
    'tick',
  );
  const property = fc.asyncProperty(fc.array(action, { maxLength: 30 }), fc.nat(40), async (actions, shutdownAt) => {
    const state = { started: false, leading: false, closed: false };
    const all: any[] = [];
    const runnables = new Runnables(
      (runnable: any, signal) => runnable.run(signal),
      (error) => expect.fail(String(error)),
    );
    const add = (needLeaderElection, alsoAdd = false) => {
      const runnable = {
        name: 'r',
        needLeaderElection,
        starts: [] as any[],
        eligible: false,
        async run(signal) {
          runnable.starts.push({ ...state });
          if (alsoAdd) add(!needLeaderElection);
          await new Promise((resolve) => signal.addEventListener('abort', resolve));
        },
      };
      if (state.closed) return expect(() => runnables.add(runnable)).toThrow('shutting down');
      all.push(runnable);
      runnables.add(runnable);
    };
    for (const [at, name] of actions.entries()) {
      if (at === shutdownAt) runnables.close();
      state.closed ||= at === shutdownAt;
      if (name === 'add again' && all.length > 0 && !state.closed) runnables.add(all[at % all.length]);
      else if (name.startsWith('add')) add(name === 'add leader', name === 'add nested');
      else if (name === 'start') runnables.setOpen('everywhere', (state.started = true));
      else if (name === 'tick') await Promise.resolve();
      else runnables.setOpen('leader', (state.leading = name === 'win'));
      for (const each of all)
        each.eligible ||= !state.closed && (each.needLeaderElection ? state.leading : state.started);
    }
    runnables.close();
    await Promise.all([runnables.stop('leader', 'stop'), runnables.stop('everywhere', 'stop')]);
    for (const { eligible, starts, needLeaderElection } of all) {
      expect(starts).toMatchObject(
        eligible ? [{ closed: false, [needLeaderElection ? 'leading' : 'started']: true }] : [],
      );
    }
  });
  await fc.assert(property, { seed: 7, numRuns: 500 });
});
