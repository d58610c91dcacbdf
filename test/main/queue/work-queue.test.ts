import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { exponentialBackoff, slowestOf, tokenBucket } from '../../../src/api/rate-limiter.ts';
import { REASON } from '../../../src/api/trigger.ts';
import { Fifo } from '../../../src/main/queue/fifo.ts';
import { PriorityQueue } from '../../../src/main/queue/priority-queue.ts';
import { WorkQueue } from '../../../src/main/queue/work-queue.ts';

const fifo = () => new WorkQueue(new Fifo<string>(), exponentialBackoff());
const prioritised = () => new WorkQueue(new PriorityQueue(), exponentialBackoff());

function run(queue, verdict: any = { type: 'done' }, now = 0) {
  const entry = queue.take();
  if (entry) queue.finish(entry, verdict, now);
  return entry?.key;
}

/** The queue's promises, in the plainest code that keeps them. */
class Model {
  waiting: string[] = [];
  running = new Set<string>();
  again = new Set<string>();
  delays = new Map<string, { at: number; retry: boolean }>();
  retryDue = new Set<string>();
  backoffs = new Map<string, number>();

  add(key) {
    if (this.running.has(key)) this.again.add(key);
    else if (!this.waiting.includes(key)) this.waiting.push(key);
  }

  release(now) {
    for (const [key, { at, retry }] of [...this.delays].sort((a, b) => a[1].at - b[1].at)) {
      if (at > now) break;
      this.delays.delete(key);
      if (retry && this.running.has(key)) this.retryDue.add(key);
      this.add(key);
    }
  }

  finish(key, verdict, now) {
    const retryPending = this.retryDue.delete(key) || this.delays.get(key)?.retry;
    if (verdict.type === 'failed' && !retryPending) {
      const count = this.backoffs.get(key) ?? 0;
      this.backoffs.set(key, count + 1);
      this.delays.set(key, { at: now + Math.min(5 * 2 ** count, 1e6), retry: true });
    } else if (verdict.type !== 'failed') {
      this.backoffs.delete(key);
      this.delays.delete(key);
      if (verdict.type === 'requeue') this.delays.set(key, { at: now + verdict.after, retry: false });
    }
    this.running.delete(key);
    if (this.again.delete(key)) this.add(key);
  }
}

test('it behaves as a simple model does, under any order of adds, runs and time', () => {
  const verdict = fc.oneof(
    fc.constantFrom({ type: 'done' }, { type: 'failed' }),
    fc.record({ type: fc.constant('requeue'), after: fc.nat(40) }),
  );
  const step = fc.record({ action: fc.nat(3), pick: fc.nat(5), verdict, wait: fc.nat(12) });
  const property = fc.property(fc.array(step, { maxLength: 300, size: 'max' }), (steps) => {
    const [queue, model, running] = [fifo(), new Model(), [] as any[]];
    let now = 0;
    steps.forEach(({ action, pick, verdict, wait }, index) => {
      // No two delays end together, since their order would be open.
      now += (index + 1) * 1e-6;
      if (action === 0) {
        queue.add(`k${pick}`, REASON.changed, now);
        model.add(`k${pick}`);
      } else if (action === 1) {
        const entry = queue.take();
        expect(entry?.key).toBe(model.waiting.shift());
        if (entry) model.running.add(entry.key);
        if (entry) running.push(entry);
      } else if (action === 2 && running.length > 0) {
        const [entry] = running.splice(pick % running.length, 1);
        queue.finish(entry, verdict as any, now);
        model.finish(entry.key, verdict, now);
      } else {
        queue.release((now += wait));
        model.release(now);
      }
      expect([queue.depth, queue.dirty]).toEqual([model.waiting.length, model.again.size]);
      expect(queue.nextDue).toBe(Math.min(...[...model.delays.values()].map(({ at }) => at)));
    });
  });
  fc.assert(property, { seed: 1, numRuns: 150 });
});

describe('backoff', () => {
  test('it doubles from 5 ms to 1000 s, and a success starts it again', () => {
    const queue = fifo();
    queue.add('a', REASON.changed, 0);
    const delays: number[] = [];
    for (let now = 0; delays.length < 20; queue.release((now = queue.nextDue))) {
      run(queue, { type: 'failed' }, now);
      delays.push(queue.nextDue - now);
    }
    expect(delays.slice(0, 3)).toEqual([5, 10, 20]);
    expect(delays.slice(-3)).toEqual([655_360, 1e6, 1e6]);
    run(queue);
    queue.add('a', REASON.changed, 0);
    run(queue, { type: 'failed' });
    expect(queue.nextDue).toBe(5);
  });

  test('events that rerun a failing key during a 30 s outage leave it in proportion to the outage', () => {
    const queue = fifo();
    for (let now = 0; now < 30_000; now += 100) {
      queue.release(now);
      queue.add('a', REASON.child, now);
      run(queue, { type: 'failed' }, now);
    }
    expect(queue.nextDue).toBeLessThan(60_000);
  });

  test('a token bucket spreads the retries of all keys, and slowestOf takes the longest wait', () => {
    const limiter = slowestOf(tokenBucket({ perSecond: 10, burst: 2 }), exponentialBackoff());
    expect(['a', 'b', 'c', 'd'].map((key) => limiter.when(key, 0))).toEqual([5, 5, 100, 200]);
    expect(limiter.when('a', 5000)).toBe(10);
  });
});

test('a run that was undone goes again with its reasons, and at no cost', () => {
  const queue = fifo();
  queue.add('a', REASON.source, 0);
  run(queue, { type: 'undone' });
  expect(queue.take()).toMatchObject({ key: 'a', runReasons: REASON.source, failures: 0 });
});

test('a queue that gives a key which is not waiting is refused by name', () => {
  const queue = new WorkQueue({ push() {}, pop: () => 'stray' }, exponentialBackoff());
  queue.add('a', REASON.changed, 0);
  expect(() => queue.take()).toThrow(/newQueue gave 'stray'/);
});

describe('the priority queue', () => {
  test('fresh changes go ahead of the first list, also for a key that waits in it', () => {
    const queue = prioritised();
    for (const key of ['a', 'b', 'c']) queue.add(key, REASON.initial, 0);
    queue.add('new', REASON.changed, 0);
    queue.add('c', REASON.changed, 0);
    expect(Array.from({ length: 5 }, () => run(queue))).toEqual(['new', 'c', 'a', 'b', undefined]);
  });

  test('namespaces take turns', () => {
    const queue = prioritised();
    for (const key of ['big/1', 'big/2', 'big/3', 'small/1']) queue.add(key, REASON.changed, 0);
    expect(Array.from({ length: 4 }, () => run(queue))).toEqual(['big/1', 'small/1', 'big/2', 'big/3']);
  });

  test('every key of the first list runs within a bounded time while fresh events never stop', () => {
    const queue = prioritised();
    const left = new Set(Array.from({ length: 500 }, (_, n) => `ns/old-${n}`));
    for (const key of left) queue.add(key, REASON.initial, 0);
    for (let n = 0; n < 4 * 500; n++) {
      for (const copy of 'ab') queue.add(`ns/hot-${copy}${n}`, REASON.changed, 0);
      left.delete(run(queue));
    }
    expect([...left]).toEqual([]);
  });
});
