import { once as event } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { buildSync } from 'esbuild';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createOnceMemory, once, OnceScope, reclaimOnce, withOnce } from '../../src/shared/once.ts';

const library = buildSync({
  entryPoints: [join(import.meta.dirname, '../../src/shared/once.ts')],
  bundle: true,
  write: false,
  platform: 'node',
  format: 'iife',
  globalName: 'library',
}).outputFiles[0].text;

/** Runs `body` on a thread of the pool that shares `memory`, and reclaims after it as a pool does. */
function spawn(memory, body, data = {}) {
  const worker = new Worker(
    `${library}
    const { parentPort, workerData } = require('node:worker_threads');
    const scope = new library.OnceScope(workerData.memory);
    library.bindOnce(scope);
    const say = (message) => parentPort.postMessage(message);
    (${body})({ once: library.once, scope, say, ...workerData }).then(say);`,
    { eval: true, workerData: { memory, ...data } },
  );
  const { threadId } = worker;
  worker.on('exit', () => reclaimOnce(memory, threadId));
  onTestFinished(() => worker.terminate());
  return worker;
}
const next = async (worker) => (await event(worker, 'message'))[0];
const counters = (length) => new Int32Array(new SharedArrayBuffer(length * 4));
const newScope = () => new OnceScope(createOnceMemory());
const never = () => expect.unreachable('initialised twice');

describe('across threads', () => {
  test('each initialiser runs exactly once under contention, and every thread gets its value whole', async () => {
    const memory = createOnceMemory();
    const runs = counters(2000);
    const ready = counters(1);
    const body = async ({ once, runs, ready }) => {
      Atomics.add(ready, 0, 1);
      while (Atomics.load(ready, 0) < 4) Atomics.wait(ready, 0, Atomics.load(ready, 0), 1);
      const values = [];
      for (let i = 0; i < runs.length; i++) {
        const init = () => (Atomics.add(runs, i, 1), `${Math.random()}é`.repeat(i % 50));
        values.push(await once(`name ${i}`, init));
      }
      return values;
    };
    const [first, ...others] = await Promise.all([1, 2, 3, 4].map(() => next(spawn(memory, body, { runs, ready }))));
    expect(new Set(runs)).toEqual(new Set([1]));
    for (const values of others) expect(values).toEqual(first);
  });

  test('a thread with nothing else to do stays alive while it waits, and takes over from a failure', async () => {
    const memory = createOnceMemory();
    let outcome: Promise<unknown> | undefined;
    const failing = new OnceScope(memory).run('x', async () => {
      const waiter = spawn(memory, async ({ once, say }) => (say('waiting'), once('x', () => 'second')));
      await next(waiter);
      outcome = Promise.race([next(waiter), event(waiter, 'exit')]);
      await sleep(100);
      throw new Error('first');
    });
    await expect(failing).rejects.toThrow('first');
    expect(await outcome).toBe('second');
  });

  test('a waiter takes over when the initialising thread dies', async () => {
    const memory = createOnceMemory();
    const worker = spawn(memory, async ({ once, say }) =>
      once('x', () => {
        say('started');
        for (;;);
      }),
    );
    await next(worker);
    const waiting = new OnceScope(memory).run('x', () => 'survivor');
    await worker.terminate();
    expect(await waiting).toBe('survivor');
  });

  test('a thread may die before or after any of its atomic operations', async () => {
    const body = async ({ once, scope, dieAt }) => {
      let steps = 0;
      for (const name of ['compareExchange', 'store', 'add', 'load', 'notify']) {
        const real = Atomics[name];
        Atomics[name] = (...args) => {
          if (steps++ === dieAt) process.exit(1);
          const result = real(...args);
          if (steps++ === dieAt) process.exit(1);
          return result;
        };
      }
      await once('x', () => 'victim'.repeat(100));
      scope.forget('x');
      await once('y', () => 'victim');
    };
    let dieAt = 0;
    for (let code = 1; code === 1; dieAt++) {
      const memory = createOnceMemory();
      await new OnceScope(memory).run('kept', () => 'kept');
      [code] = await event(spawn(memory, body, { dieAt }), 'exit');
      const scope = new OnceScope(memory);
      expect(await scope.run('x', () => 'heir')).toMatch(/^(heir|(victim){100})$/);
      expect(await scope.run('y', () => 'heir')).toMatch(/^(heir|victim)$/);
      expect(await scope.run('kept', never)).toBe('kept');
    }
    expect(dieAt).toBeGreaterThan(40);
  });

  test('threads terminated at random leave no torn value, stuck name or lost space', async () => {
    const memory = createOnceMemory();
    const valueOf = (i) => String(i).repeat(20_000);
    const body = async ({ once, scope, say }) => {
      say('started');
      for (let i = 0; ; i = (i + 1) % 4) {
        const expected = String(i).repeat(20_000);
        if ((await once(`n${i}`, () => expected)) !== expected) throw new Error('torn');
        scope.forget(`n${i}`);
      }
    };
    const scope = new OnceScope(memory);
    for (let round = 0; round < 12; round++) {
      const workers = [spawn(memory, body), spawn(memory, body)];
      await Promise.all(workers.map(next));
      await sleep(round);
      const reads = Promise.all([0, 1, 2, 3].map((i) => scope.run(`n${i}`, () => valueOf(i))));
      await Promise.all(workers.map((worker) => worker.terminate()));
      expect(await reads).toEqual([0, 1, 2, 3].map(valueOf));
    }
    expect(memory.buffer.byteLength).toBeLessThan(5 * 32_768);
  });

  test('initialisers on two threads that wait for each other throw', async () => {
    const memory = createOnceMemory();
    const started = counters(1);
    const body = async ({ once, started, mine, theirs }) =>
      once(mine, async () => {
        Atomics.add(started, 0, 1);
        while (Atomics.load(started, 0) < 2) Atomics.wait(started, 0, 1, 1);
        return once(theirs, () => 'fallback');
      }).catch((error) => error.code);
    const outcomes = await Promise.all([
      next(spawn(memory, body, { started, mine: 'a', theirs: 'b' })),
      next(spawn(memory, body, { started, mine: 'b', theirs: 'a' })),
    ]);
    expect(new Set(outcomes)).toEqual(new Set(['ONCE_RECURSION', 'fallback']));
  });
});

describe('on one thread', () => {
  test('concurrent callers share one run and one frozen value', async () => {
    const scope = newScope();
    const slow = () => sleep(5, { list: [2n ** 60n] });
    const [a, b] = await Promise.all([scope.run('x', slow), scope.run('x', never)]);
    expect(a).toEqual({ list: [2n ** 60n] });
    expect(b).toBe(a);
    expect(() => a.list.push(1n)).toThrow(TypeError);
  });

  test('recursion throws, also through another name and after an await', async () => {
    const scope = newScope();
    const inner = async () => (await sleep(1), scope.run('a', never));
    await expect(scope.run('a', () => scope.run('b', inner))).rejects.toMatchObject({ code: 'ONCE_RECURSION' });
    expect(await scope.run('a', () => scope.run('b', () => 1))).toBe(1);
  });

  test('work left behind by a finished initialiser is no recursion', async () => {
    const scope = newScope();
    let later: Promise<string> | undefined;
    await scope.run('outer', async () => {
      await scope.run('a', () => void (later = sleep(1).then(() => scope.run('b', () => 'late'))));
      await later;
    });
    expect(await later).toBe('late');
  });

  test('a value that cannot cross threads is refused and not published', async () => {
    const scope = newScope();
    await expect(scope.run('x', () => ({ f() {} }))).rejects.toMatchObject({ code: 'ONCE_NOT_SERIALISABLE' });
    expect(await scope.run('x', () => undefined)).toBeUndefined();
    expect(await scope.run('x', never)).toBeUndefined();
  });

  test('a forgotten value is initialised again everywhere, in the space that it had', async () => {
    const memory = createOnceMemory();
    const [a, b] = [new OnceScope(memory), new OnceScope(memory)];
    for (let i = 0; i < 200; i++) {
      const value = String(i % 10).repeat(50_000);
      expect(await a.run('x', () => value)).toBe(value);
      expect(await b.run('x', never)).toBe(value);
      a.forget('x');
    }
    expect(memory.buffer.byteLength).toBeLessThan(100_000);
  });

  test('two pools and the bare thread do not see each other', async () => {
    const inPool = (value) => withOnce(newScope(), async () => (await sleep(1), once('name', () => value)));
    expect(await Promise.all([inPool(1), inPool(2), once('name', () => 3)])).toEqual([1, 2, 3]);
    expect(await once('name', never)).toBe(3);
  });
});
