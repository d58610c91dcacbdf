import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { buildSync } from 'esbuild';
import { afterEach, expect, test, vi } from 'vitest';
import { SharedRateLimit } from '../../src/shared/rate-limit.ts';

afterEach(() => void vi.useRealTimers());

test('a burst goes at once and the rest in order, at the rate', () => {
  vi.useFakeTimers();
  const limit = SharedRateLimit.create({ qps: 10, burst: 3 });
  const served = [];
  for (let i = 0; i < 100; i++) limit.enqueue(() => served.push(i));
  expect(served).toEqual([0, 1, 2]);
  vi.advanceTimersByTime(450);
  expect(served).toEqual([0, 1, 2, 3, 4, 5, 6]);
});

test('callers that give up leave no debt and no timer', () => {
  vi.useFakeTimers();
  const limit = SharedRateLimit.create({ qps: 1 });
  const callers = Array.from({ length: 5000 }, () => () => {});
  for (const caller of callers) limit.enqueue(caller);
  for (const caller of callers) limit.withdraw(caller);
  expect(vi.getTimerCount()).toBe(0);
  const next = vi.fn();
  limit.enqueue(next);
  vi.advanceTimersByTime(2000);
  expect(next).toHaveBeenCalledOnce();
});

test('threads that race share one bucket', async () => {
  const contents = `
    import { parentPort, workerData } from 'node:worker_threads';
    import { SharedRateLimit } from './src/shared/rate-limit.ts';
    const limit = new SharedRateLimit(workerData);
    let tried = 0, served = 0;
    const proceed = () => served++;
    while (served === tried++) limit.enqueue(proceed);
    limit.withdraw(proceed);
    parentPort.postMessage(served);`;
  const stdin = { contents, resolveDir: process.cwd() };
  const code = buildSync({ stdin, bundle: true, platform: 'node', write: false }).outputFiles[0].text;
  const { buffer: workerData } = SharedRateLimit.create({ qps: 0.001, burst: 400_000 });
  const counts = await Promise.all([1, 2, 3].map(() => once(new Worker(code, { eval: true, workerData }), 'message')));
  expect(counts.flat().reduce((a, b) => a + b)).toBe(400_000);
});

test.each([{ qps: 0 }, { qps: NaN }, { qps: 1, burst: 0 }, { qps: 1, burst: 1.5 }])('%j is refused', (options) => {
  expect(() => SharedRateLimit.create(options)).toThrow(/rateLimit\./);
});
