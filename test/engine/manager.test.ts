import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { controller, defineOperator } from 'kubeloom';
import { ConfigMap } from 'kubeloom/kinds';
import { Manager } from 'kubeloom/manager';
import { describe, expect, onTestFinished, test } from 'vitest';
import { controllerSettings } from '../../src/main/manager/controller-settings.ts';
import { runProgram } from '../support/cli.ts';
import { restrictedUser, uniqueName } from '../support/cluster.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { eventually, startManager, workspace } from '../support/operator.ts';
import { tempProject } from '../support/project.ts';
import { observing } from './fixtures/watching.js';
import { Widget } from './fixtures/widget.js';

const finished = (name, options?) =>
  controller(name, options)
    .for(Widget)
    .reconcile(() => {});
const managerOf = (controllers, options?) => new Manager(defineOperator(import.meta.url, { controllers }), options);
const untilAborted = (signal) => new Promise((resolve) => signal.addEventListener('abort', resolve));

describe('options', () => {
  test("each comes from the controller, else from the manager's defaults, else from the table", () => {
    expect(controllerSettings('c', {}, {}, 3)).toMatchObject({
      concurrency: 1,
      cacheSyncTimeout: 120_000,
      needLeaderElection: true,
      recoverPanic: true,
      reconcileTimeout: 300_000,
    });
    const defaults = {
      maxConcurrentReconciles: 'auto',
      recoverPanic: false,
      cacheSyncTimeout: '1s',
      usePriorityQueue: true,
    } as const;
    const settings = controllerSettings('c', { recoverPanic: true, cacheSyncTimeout: undefined }, defaults, 3);
    expect(settings).toMatchObject({ concurrency: 48, recoverPanic: true, cacheSyncTimeout: 1000 });
    expect(settings.newQueue('c')).toHaveProperty('promote');
    expect(controllerSettings('c', { usePriorityQueue: false }, defaults, 3).newQueue('c')).not.toHaveProperty(
      'promote',
    );
  });

  test.each<[() => unknown, RegExp]>([
    [() => controller(''), /needs a name/],
    [() => managerOf([controller('c').for(Widget)]), /'c'\) has no reconciler/],
    [() => managerOf([controller('c').reconcile(() => {})]), /call \.for\(\)/],
    [() => managerOf([finished('c'), finished('c')]), /named 'c' exists already/],
    [() => managerOf([finished('c', { maxConcurrentReconciles: 0 })]), /'c'\): maxConcurrentReconciles.* not 0/],
    [() => managerOf([finished('c', { reconcileTimeout: 'soon' })]), /reconcileTimeout must be .* not 'soon'/],
    [() => managerOf([finished('c', { concurrency: 2 })]), /unknown option 'concurrency'/],
    [() => managerOf([], { workers: 1.5 }), /workers must be a whole number/],
    [() => managerOf([], { namespace: 'a' }), /unknown option 'namespace'/],
    [() => managerOf([], { namespaces: [] }), /at least one name/],
    [() => managerOf([], { namespaces: ['a/../b'] }), /not the name of a namespace/],
    [() => managerOf([], { config: { connect() {} } }), /config goes to every worker/],
    [() => managerOf([], { log: { level: 'loud' } }), /log\.level must be one of/],
    [() => controller('c').owns(ConfigMap, { labels: { 'a b': 'c' } }), /a b/],
    [() => controller('c').watches(ConfigMap, {} as never), /needs a map/],
    [() => controller('c').finalizer('bare', () => {}), /looks like 'example.com\/dns'/],
    [() => defineOperator('operator.ts', {}), /import\.meta\.url/],
  ])('a mistake is a ConfigError that names it (%#)', (mistake, message) => {
    expect(mistake).toThrow(
      expect.objectContaining({ code: 'INVALID_CONFIG', message: expect.stringMatching(message) }),
    );
  });

  test('skipNameValidation allows a repeated name, from the controller or the manager', () => {
    expect(() => managerOf([finished('c'), finished('c', { skipNameValidation: true })])).not.toThrow();
    expect(() => managerOf([finished('c'), finished('c')], { controller: { skipNameValidation: true } })).not.toThrow();
  });
});

describe('a start that cannot succeed', () => {
  test('a missing permission is logged once, and is the cause in the timeout', async () => {
    const { cluster, start } = await workspace();
    const { kubeconfig } = await restrictedUser(cluster, []);
    const { running, logged } = start(observing, {
      kubeConfig: kubeconfig,
      workers: 0,
      controller: { cacheSyncTimeout: 3000 },
    });
    const error = await running.catch((cause) => cause);
    expect(error).toMatchObject({ code: 'CACHE_SYNC_TIMEOUT', cause: { status: 403 } });
    expect(error.message).toMatch(/'observer'.*Widget\.engine\.example\.com.*watch.*widgets/);
    expect(logged('Cannot watch')).toHaveLength(1);
  });

  test('an unreachable server is named', async () => {
    const { cluster, start } = await workspace();
    await using proxy = await startFaultProxy(cluster);
    proxy.refuse();
    const { running } = start(observing, {
      kubeConfig: proxy.kubeconfig,
      workers: 0,
      controller: { cacheSyncTimeout: 1500 },
    });
    await expect(running).rejects.toThrow(`Cannot reach the API server at ${proxy.server}`);
  });

  test('a cache that reaches its limit stops the manager, and says what to change', async () => {
    const { widget, start } = await workspace();
    for (const name of ['a', 'b']) await widget(name, { pad: '.'.repeat(600_000) });
    const { running } = start(observing, { workers: 0, cache: { maxBytes: 2 ** 20 } });
    await expect(running).rejects.toMatchObject({
      code: 'CACHE_FULL',
      message: expect.stringContaining('cache.maxBytes'),
    });
  });

  test.each([
    ['the entry', 'operator.js', /both the operator's module and the program's entry/],
    ['a worker', 'threaded.js', /cannot run inside a worker/],
  ])('a Manager in the operator module, run as %s, is refused', async (_where, file, message) => {
    const folder = tempProject({
      'operator.js': `import { defineOperator } from 'kubeloom'; import { Manager } from 'kubeloom/manager';
        new Manager(defineOperator(import.meta.url, {}), { workers: 1 });`,
      'threaded.js': `import { Worker } from 'node:worker_threads'; new Worker(new URL('./operator.js', import.meta.url));`,
    });
    expect((await runProgram(process.execPath, [join(folder, file)])).stderr).toMatch(message);
  });
});

describe('runnables', () => {
  test('one starts once whenever it is added, after the caches, and none is taken once shutdown has begun', async () => {
    const { cluster, namespace, widget, client, at } = await workspace();
    await widget('w');
    const manager = new Manager(observing, {
      kubeConfig: cluster.kubeconfig,
      namespaces: [namespace],
      workers: 0,
      log: { level: 'silent' },
    });
    const starts: string[] = [];
    const add = (name) =>
      manager.add({
        name,
        async run(signal, context) {
          starts.push(`${name} ${manager.stats().cache.objects}`);
          await context.client.create(ConfigMap, { metadata: at(name) });
          await untilAborted(signal);
        },
      });
    const abort = new AbortController();
    await add('before');
    const running = manager.run(abort.signal);
    await add('during');
    await manager.ready;
    await add('after');
    await eventually(async () => (await client.list(ConfigMap, { namespace })).length === 3);
    await new Promise((resolve) => setTimeout(resolve, 100));
    abort.abort();
    await expect(add('late')).rejects.toMatchObject({ code: 'SHUTTING_DOWN' });
    await running;
    expect(starts).toEqual(['before 1', 'during 1', 'after 1']);
    await expect(manager.run()).rejects.toThrow(/runs once/);
  });

  test("one's failure stops the others, and the manager ends with that error", async () => {
    const { start } = await workspace();
    const { manager, running } = start(observing, { workers: 0 });
    let stopped = false;
    await manager.add({ name: 'other', run: (signal) => untilAborted(signal).then(() => void (stopped = true)) });
    const failure = new Error('broken');
    await manager.add({ name: 'failing', run: () => Promise.reject(failure) });
    await expect(running).rejects.toBe(failure);
    expect(stopped).toBe(true);
  });

  test('on a standby, only what needs no leadership runs, until it leads', async () => {
    const { start, namespace, widget } = await workspace();
    await widget('w');
    const options = { workers: 0, leaderElection: { id: uniqueName(), namespace } };
    const leader = start(observing, options);
    await leader.line('ran');
    const standby = start(observing, options);
    const exempt = start(observing, { ...options, controller: { needLeaderElection: false } });
    await standby.settle();
    const starts: string[] = [];
    await standby.manager.add({ name: 'leader', run: () => void starts.push('leader') });
    await standby.manager.add({ name: 'anywhere', needLeaderElection: false, run: () => void starts.push('anywhere') });
    await exempt.line('ran');
    await exempt.stop();
    expect([starts, standby.logged('ran')]).toEqual([['anywhere'], []]);
    await leader.stop();
    await standby.line('ran');
    expect(starts).toEqual(['anywhere', 'leader']);
  });

  test('however add, the start, the election and shutdown interleave, none starts twice or without the Lease', async () => {
    const { cluster, namespace } = await workspace();
    let seed = 8;
    const roll = (below) => ((seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) >>> 8) % below;
    let leading = 0;
    for (let round = 0; round < 12; round++) {
      const leaderElection = { id: `round-${round}`, namespace };
      const { manager, stop } = startManager(observing, {
        kubeConfig: cluster.kubeconfig,
        namespaces: [namespace],
        workers: 0,
        leaderElection,
      });
      const writes: Promise<unknown>[] = [];
      const counts = Array.from({ length: roll(12) }, () => 0);
      for (const at of counts.keys()) {
        await new Promise((resolve) => setTimeout(resolve, roll(3) * roll(15)));
        await manager.add({
          name: `r${at}`,
          needLeaderElection: roll(3) > 0,
          run(_signal, { client }) {
            counts[at]++;
            const write = client.create(ConfigMap, { metadata: { generateName: 'r-', namespace } }, { dryRun: true });
            writes.push(write);
            return write.then(() => {});
          },
        });
      }
      if (round % 2 === 0) await eventually(() => counts.every((count) => count > 0));
      await stop();
      leading += (await Promise.all(writes)).length;
      expect(Math.max(0, ...counts)).toBeLessThanOrEqual(1);
    }
    expect(leading).toBeGreaterThan(0);
  });
});

describe('the process', () => {
  async function program(mode) {
    const space = await workspace();
    const args = [
      '--expose-gc',
      join(import.meta.dirname, 'fixtures/program.js'),
      mode,
      space.cluster.kubeconfig,
      space.namespace,
    ];
    const child = spawn(process.execPath, args);
    onTestFinished(() => void child.kill('SIGKILL'));
    const output = { stdout: '', stderr: '' };
    const read = (stream) => child[stream].on('data', (data) => (output[stream] += data));
    read('stdout');
    if (mode !== 'flood') read('stderr');
    return { ...space, child, output, read, exit: once(child, 'exit') };
  }

  test('a manager that is never started holds no thread, socket or timer', async () => {
    const { exit, output } = await program('never started');
    expect(await exit).toEqual([0, null]);
    expect(await eventually(() => output.stdout)).toBe('[]\n');
  });

  test('it exits by itself after a signal, with every line of every thread whole', async () => {
    const { widget, child, exit, output } = await program('run');
    await widget('w');
    await eventually(() => output.stderr.includes('"ended"'));
    child.kill('SIGTERM');
    expect(await exit).toEqual([0, null]);
    await eventually(() => output.stderr.includes('Stopped'));
    const lines = output.stderr
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(lines.find(({ msg }) => msg === 'ended')).toMatchObject({
      level: 'info',
      controller: 'plain',
      key: expect.stringMatching(/\/w$/),
      reconcileId: expect.any(String),
    });
  });

  test('a second signal exits at once', async () => {
    const { widget, child, exit, output } = await program('run');
    await widget('w', { act: 'wait' });
    await eventually(() => output.stderr.includes('"began"'));
    child.kill('SIGTERM');
    await eventually(() => output.stderr.includes('Stopping'));
    child.kill('SIGINT');
    expect(await exit).toEqual([130, null]);
  });

  test.each(['resumes', 'never resumes'])(
    'a log reader that stops and %s neither stalls it nor fills its memory',
    async (then) => {
      const { child, exit, output, read } = await program('flood');
      const [, bytes] = await eventually(() => /flooded (\d+)/.exec(output.stdout));
      expect(Number(bytes)).toBeLessThan(100e6);
      if (then === 'resumes') {
        read('stderr');
        await eventually(() => /Dropped \d+ log lines/.test(output.stderr.slice(-300)));
      }
      child.kill('SIGTERM');
      expect(await exit).toEqual([0, null]);
    },
  );
});
