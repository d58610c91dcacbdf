import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigMap, Lease } from 'kubeloom/kinds';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { defaultPoolSize } from '../../src/main/pool/size.ts';
import { scrape } from '../main/telemetry/scrape.ts';
import { uniqueName } from '../support/cluster.ts';
import { eventually, workspace } from '../support/operator.ts';
import { tempProject, writeFiles } from '../support/project.ts';
import typed from './fixtures/typed.ts';
import unloadable from './fixtures/unloadable.js';
import * as operators from './fixtures/unruly.js';
import { Widget } from './fixtures/widget.js';

const named =
  (name) =>
  ({ key }) =>
    key?.endsWith(`/${name}`);
const shared = (length) => new Int32Array(new SharedArrayBuffer(length * 4));

async function unruly(controller = {}, options = {}, operator = operators.plain) {
  const space = await workspace();
  const cells = shared(16);
  const release = () => Atomics.store(cells, 0, 1);
  const run = space.start(operator, {
    config: { cells },
    controller: { maxConcurrentReconciles: 8, ...controller },
    ...options,
  });
  onTestFinished(() => void release());
  await run.settle();
  const restarts = () => run.manager.stats().workers.reduce((sum, worker) => sum + worker.restarts, 0);
  return { ...space, ...run, release, restarts };
}

describe('concurrency', () => {
  test.each([
    [undefined, 1],
    [3, 3],
    ['auto', 32],
  ])('maxConcurrentReconciles of %s lets %i runs wait at once', async (maxConcurrentReconciles, expected) => {
    const { widget, logged, release, settle, manager } = await unruly({ maxConcurrentReconciles });
    await Promise.all(Array.from({ length: expected + 3 }, (_, n) => widget(`w${n}`, { act: 'wait' })));
    await eventually(
      () => logged('began').length >= expected && manager.stats().controllers[0].pending === expected + 3,
    );
    await sleep(100);
    expect(logged('began')).toHaveLength(expected);
    expect(new Set(logged('began').map(({ threadId }) => threadId)).size).toBe(Math.min(2, expected));
    release();
    await settle();
    expect(logged('ended')).toHaveLength(expected + 3);
  });

  test('no key waits behind a busy worker while another is idle', async () => {
    const { widget, logged, line } = await unruly();
    await widget('hog', { act: 'block' });
    const { threadId } = await line('began');
    await Promise.all(Array.from({ length: 20 }, (_, n) => widget(`w${n}`)));
    await eventually(() => logged('ended').length === 20);
    expect(logged('ended', (line) => line.threadId === threadId)).toEqual([]);
  });

  test('a key that changes during its run goes again, once, and after it', async () => {
    const { widget, edit, lines, line, release, settle } = await unruly();
    await widget('w', { act: 'wait' });
    await line('began');
    for (const n of [1, 2, 3]) await edit('w', { n });
    await widget('marker');
    await line('ended', named('marker'));
    release();
    await settle();
    expect(lines.filter(named('w')).map(({ msg }) => msg)).toEqual(['began', 'ended', 'began', 'ended']);
  });

  test('an object that leaves the cache while its key waits frees the key, which runs when the object returns', async () => {
    const { widget, client, at, line, logged, release, settle, manager } = await unruly({ maxConcurrentReconciles: 1 });
    await widget('first', { act: 'wait' });
    await line('began');
    await widget('w');
    await eventually(() => manager.stats().controllers[0].pending === 2);
    await client.delete(Widget, at('w'));
    await eventually(() => manager.stats().cache.objects === 1);
    release();
    await settle();
    expect(logged('began', named('w'))).toEqual([]);
    await widget('w');
    await line('ended', named('w'));
  });

  test('two controllers of one name each get their own runs', async () => {
    const { widget, logged, settle } = await unruly({}, {}, operators.twins);
    await widget('w');
    await settle();
    expect(logged('ended')).toHaveLength(2);
  });
});

// The default pool cannot grow on one CPU.
describe.skipIf(defaultPoolSize() < 2)('the default pool', () => {
  const threads = (logged) => new Set(logged('began').map(({ threadId }) => threadId)).size;

  test('starts with one worker, and adds another when a key waits behind a busy one', async () => {
    const { widget, line, logged, release, settle, manager } = await unruly(
      {},
      { workers: undefined, metrics: { port: 0 } },
    );
    expect((await scrape(manager)).kubeloom_workers).toBe(1);
    await widget('hog', { act: 'block' });
    await line('began');
    await widget('w');
    await line('ended', named('w'));
    expect(threads(logged)).toBe(2);
    expect((await scrape(manager)).kubeloom_workers).toBe(2);
    release();
    await settle();
  });

  test('gets more workers after a death, so that one bad key cannot hold up the rest', async () => {
    const { widget, line, manager } = await unruly({}, { workers: undefined, metrics: { port: 0 } });
    await widget('poison', { act: 'exit' });
    await line('A worker died');
    await widget('w');
    await line('ended', named('w'));
    expect((await scrape(manager)).kubeloom_workers).toBe(Math.min(4, defaultPoolSize()));
  });
});

describe('a worker that dies', () => {
  test.each(['exit', 'reject', 'spin', 'exitInOnce'])(
    'after %s it is replaced, and its key runs again',
    async (act) => {
      const { widget, line, restarts } = await unruly(
        act === 'spin' ? { reconcileTimeout: 1000, reconcileGracePeriod: 100 } : {},
      );
      await widget('w', { act, times: 1 });
      expect(await line('ended')).toMatchObject({ value: 'made', reasons: ['retry'], failures: 1 });
      await eventually(() => restarts() === 1);
    },
  );

  test('an object that crashes every worker backs off alone, and the keys that shared its worker finish', async () => {
    const { widget, logged, release, line } = await unruly({}, { workers: 1 });
    const innocent = ['a', 'b', 'c'];
    for (const name of innocent) await widget(name, { act: 'wait' });
    await eventually(() => logged('began').length === 3);
    await widget('poison', { act: 'exit' });
    await line('A worker died');
    release();
    await eventually(() => logged('ended').length === 3 && logged('backs off').length >= 2);
    expect(logged('ended').map(({ failures }) => failures)).toEqual([0, 0, 0]);
    expect(logged('backs off').every(named('poison'))).toBe(true);
  });

  test('the Lease and the probes never notice a spin, an exit or a floating rejection', async () => {
    const leaderElection = { id: uniqueName(), namespace: 'default', retryPeriod: 200 };
    const options = { leaderElection, health: { host: '127.0.0.1', port: 0 } };
    const { widget, logged, manager, client } = await unruly(
      { reconcileTimeout: 1500, reconcileGracePeriod: 100 },
      options,
    );
    const { health } = await manager.endpoints;
    const lease = async () => (await client.get(Lease, { name: leaderElection.id, namespace: 'default' }))?.spec;
    const before = await eventually(lease);
    const answers = new Set<number>();
    for (const [at, act] of ['spin', 'exit', 'reject'].entries()) {
      await widget(act, { act, times: 1, cell: at + 1 });
      await eventually(async () => {
        for (const path of ['/healthz', '/readyz']) answers.add((await fetch(health + path)).status);
        return logged('ended', named(act)).length > 0;
      });
    }
    expect([...answers]).toEqual([200]);
    const after = await lease();
    expect(after).toMatchObject({ holderIdentity: before.holderIdentity, acquireTime: before.acquireTime });
    expect(after.renewTime).not.toBe(before.renewTime);
  });

  test("another controller's only run on it is not blamed either", async () => {
    const { widget, logged, line, release } = await unruly({}, { workers: 1 }, operators.neighbours);
    await widget('innocent', { act: 'wait' }, { labels: { side: 'a' } });
    await line('began');
    await widget('poison', { act: 'exit', times: 1, cell: 2 }, { labels: { side: 'b' } });
    await line('A worker died');
    release();
    await eventually(() => logged('ended').length === 2);
    expect(logged('backs off')).toEqual([]);
  });

  test('a replacement whose import fails is itself replaced', async () => {
    const folder = tempProject();
    vi.stubEnv('UNLOADABLE_WHILE', join(folder, 'broken'));
    onTestFinished(() => void vi.unstubAllEnvs());
    const { widget, line } = await unruly({}, { workers: 1 }, unloadable);
    writeFiles(folder, { broken: '' });
    await widget('w', { act: 'exit', times: 1 });
    await line('A worker died', ({ err }) => err.message.includes('could not load'));
    rmSync(join(folder, 'broken'));
    await line('ended');
  });

  test('with recoverPanic off it stops the manager', async () => {
    const { widget, running } = await unruly({ recoverPanic: false });
    await widget('w', { act: 'reject' });
    await expect(running).rejects.toMatchObject({
      code: 'WORKER_DIED',
      message: expect.stringMatching(/'plain'.*floating/),
    });
  });

  test('at any instruction, it loses no key and lets none run twice at once', async () => {
    const { widget, start, at } = await workspace();
    const count = 24;
    await Promise.all(Array.from({ length: count }, (_, n) => widget(`w${n}`, { n })));
    const config = { holders: shared(count), asked: shared(count), served: shared(count), dead: shared(10_000) };
    const threads: any[] = [];
    const onWorker = (thread) => threads.push(thread);
    process.on('worker', onWorker);
    onTestFinished(() => void process.off('worker', onWorker));
    const { manager, settle, logged } = start(operators.stormy, { config });
    await settle();
    const runs = (place) => manager.stats().workers[place].reconciles;
    for (let kills = 0, step = 0; kills < 6; kills++) {
      const before = [runs(0), runs(1)];
      while (runs(0) < before[0] + 50 || runs(1) < before[1] + 50) {
        for (let n = 0; n < count; n++, step++) {
          Atomics.store(config.asked, n, step);
          globalThis.enqueueWidget(at(`w${n}`));
        }
        await sleep(1);
      }
      const victim = threads.shift();
      const { threadId } = victim;
      victim.prependListener('exit', () => Atomics.store(config.dead, threadId, 1));
      for (let n = 0; n < count; n++) globalThis.enqueueWidget(at(`w${n}`));
      await victim.terminate();
    }
    await settle();
    expect([...config.served]).toEqual([...config.asked]);
    expect(logged('overlap')).toEqual([]);
    expect(logged('A worker died')).toHaveLength(6);
  });
});

test('reconcileTimeout aborts the signal and refuses writes, and a run that heeds it keeps its worker', async () => {
  const { widget, line, client, at, restarts } = await unruly({ reconcileTimeout: 1000, reconcileGracePeriod: '1m' });
  await widget('w', { act: 'writeAfterAbort', times: 1 });
  expect(await line('aborted')).toMatchObject({ reason: 'RECONCILE_TIMEOUT', write: 'RECONCILE_TIMEOUT' });
  await line('ended', ({ reasons }) => reasons.includes('retry'));
  expect([await client.get(ConfigMap, at('late')), restarts()]).toEqual([undefined, 0]);
});

describe('shutdown', () => {
  test('it takes no new work, and waits for the runs in flight', async () => {
    const { widget, line, logged, stop, release, manager } = await unruly({ maxConcurrentReconciles: 1 });
    for (const name of ['running', 'waiting']) await widget(name, { act: 'wait' });
    await line('began');
    await eventually(() => manager.stats().controllers[0].pending === 2);
    let stopped = false;
    const stopping = stop().then(() => (stopped = true));
    await sleep(200);
    expect(stopped).toBe(false);
    release();
    await stopping;
    expect(logged('began')).toHaveLength(1);
    expect(logged('ended', named('running'))).toHaveLength(1);
  });

  test('at its deadline it aborts the runs, ends the workers, and names what was stuck', async () => {
    const { widget, line, logged, stop } = await unruly({}, { shutdownTimeout: 100 });
    await widget('spins', { act: 'spin' });
    await line('began');
    await widget('heeds', { act: 'writeAfterAbort' });
    await line('began', named('heeds'));
    await expect(stop()).rejects.toMatchObject({
      code: 'SHUTDOWN_TIMEOUT',
      message: expect.stringContaining("controller 'plain'"),
    });
    expect(logged('aborted')).toMatchObject([{ reason: 'SHUTTING_DOWN' }]);
  });
});

test("a user's own queue and rate limiter are used as given", async () => {
  const { widget, start } = await workspace();
  for (const name of ['a', 'b', 'c']) await widget(name, name === 'b' ? { act: 'exit', times: 1 } : {});
  const calls: string[] = [];
  const keys: string[] = [];
  const controller = {
    newQueue: () => ({ push: (key) => keys.push(key), pop: () => keys.sort((a, b) => a.localeCompare(b)).pop() }),
    rateLimiter: {
      when: (key) => calls.push(`when ${key.at(-1)}`),
      forget: (key) => calls.push(`forget ${key.at(-1)}`),
    },
  };
  const { logged, settle } = start(operators.plain, { workers: 1, config: { cells: shared(2) }, controller });
  await settle();
  expect(
    logged('began')
      .map(({ key }) => key.at(-1))
      .slice(0, 2),
  ).toEqual(['c', 'b']);
  expect(calls).toEqual(['when b', 'forget b']);
});

test('a rate limiter that throws stops the manager with its error', async () => {
  const failure = new Error('no delay');
  const when = () => {
    throw failure;
  };
  const { widget, running } = await unruly({ rateLimiter: { when, forget() {} } });
  await widget('w', { act: 'exit' });
  await expect(running).rejects.toBe(failure);
});

test('a reconciler can be a .ts file', async () => {
  const { widget, start } = await workspace();
  await widget('w');
  expect(await start(typed, { workers: 1 }).line('ran')).toMatchObject({ controller: 'typed' });
});

test.each([
  [
    'does not load in a worker',
    unloadable,
    /could not load the operator's module .*unloadable\.js: Cannot find module .*no-such-file/,
  ],
  ['differs between threads', operators.differing, /same operator on every thread\. The main thread has main \(/],
  ['has a setup that throws', operators.failingSetup, /setup of controller 'failing-setup' failed: no database/],
  ['has a setup that exits', operators.exitingSetup, /Workers keep dying while they load .*unruly\.js/],
])('an operator that %s gives one error that says so', async (_what, operator, message) => {
  const { start } = await workspace();
  const { running, manager } = start(operator, { workers: 1 });
  await expect(running).rejects.toThrow(message);
  await expect(manager.ready).rejects.toThrow(message);
});
