import type { Workload } from '../harness/bench.ts';
import { startReplay } from '../replay/replay.ts';
import type { Report } from './protocol.ts';
import { checked, count, kubeloom, runOperator } from './subjects.ts';

/** The main thread's CPU for each event and each reconcile, which bounds how many workers one process can feed. */
export const mainThread: Workload = async (bench) => {
  const [objects, updates] = [bench.scaled(50_000), bench.scaled(100_000)];
  const replay = await startReplay(bench, { kind: 'Widget', objects, updates, sameGeneration: true });
  const command = kubeloom(bench, 'main-thread');
  const microseconds = { unit: 'µs', better: 'lower' } as const;
  await bench.compare({
    workload: 'main-thread',
    size: `${count(updates, 'events')}, ${count(objects, 'reconciles')}`,
    metrics: { 'per-event': microseconds, 'per-reconcile': microseconds },
    async ours() {
      await replay.send('rewind');
      const params = { mode: 'paths', path: 'main-thread', objects };
      return runOperator(command, replay.kubeconfig, params, async (program) => {
        const synced = await program.reached('synced');
        const [played] = await Promise.all([program.reached('played'), replay.send('play')]);
        program.send('resync');
        const done = await program.reached<Report>('done');
        checked(done, replay.checksums[0]);
        return {
          'per-event': (1e6 * (played.usage.mainThreadCpu - synced.usage.mainThreadCpu)) / updates,
          'per-reconcile': (1e6 * (done.usage.mainThreadCpu - played.usage.mainThreadCpu)) / objects,
        };
      });
    },
  });
};
