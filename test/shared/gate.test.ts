import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { expect, test } from 'vitest';
import { Gate, monotonicNow } from '../../src/shared/gate.ts';

test('a slot is open only in the epoch that it was opened in', () => {
  const gate = Gate.create(2);
  expect(gate.isOpen(1, gate.epoch(1))).toBe(false);
  gate.open(1);
  const first = gate.epoch(1);
  expect([gate.isOpen(1, first), gate.isOpen(0, first)]).toEqual([true, false]);
  gate.close(1);
  expect([gate.epoch(1), gate.isOpen(1, first), gate.isOpen(1, 0)]).toEqual([0, false, false]);
  gate.open(1);
  expect([gate.isOpen(1, first), gate.isOpen(1, gate.epoch(1))]).toEqual([false, true]);
});

test('a deadline that has passed cannot be extended', () => {
  const gate = Gate.create(1);
  gate.open(0, monotonicNow());
  gate.extend(0, monotonicNow() + 60_000);
  expect(gate.isOpen(0, gate.epoch(0))).toBe(false);
});

test('another thread sees the gate shut at its deadline, with no help from this one', async () => {
  const gate = Gate.create(1);
  const worker = new Worker(
    `const { parentPort, workerData } = require('node:worker_threads');
    import('tsx/esm/api').then(({ tsImport }) => tsImport(workerData.url, workerData.url)).then(({ Gate }) => {
      const gate = new Gate(workerData.buffer);
      parentPort.postMessage(gate.isOpen(0, 1));
      while (gate.isOpen(0, 1));
      parentPort.postMessage(Number(process.hrtime.bigint()) / 1e6);
    });`,
    { eval: true, workerData: { buffer: gate.buffer, url: new URL('../../src/shared/gate.ts', import.meta.url).href } },
  );
  gate.open(0);
  expect(await once(worker, 'message')).toEqual([true]);
  const deadline = monotonicNow() + 50;
  gate.extend(0, deadline);
  const [shutAt] = await once(worker, 'message');
  expect(shutAt).toBeGreaterThanOrEqual(deadline - 0.001);
});
