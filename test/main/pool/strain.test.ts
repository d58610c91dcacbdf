import { expect, test } from 'vitest';
import { Strain } from '../../../src/main/pool/strain.ts';

/** When a pool under this load first asks to grow, in ms, or undefined within 10 s. Rates are for each 50 ms. */
function growsAt(
  loadAt: (ms: number) => { busy: number; ending: number; pending: number; running?: number; starved?: boolean },
) {
  const strain = new Strain();
  const totals = { workers: 1, busyMs: 0, finished: 0 };
  for (let now = 0; now < 10_000; now += 50) {
    const { busy, ending, pending, running = 1, starved = true } = loadAt(now);
    totals.busyMs += busy;
    totals.finished += ending;
    if (strain.sample({ ...totals, pending, running, starved }, now)) return now;
  }
  return undefined;
}

test('a long backlog behind a busy worker gets another soon', () => {
  expect(growsAt(() => ({ busy: 50, ending: 10, pending: 300 }))).toBe(150);
});

test('so does one key that waits behind a run which never yields', () => {
  expect(growsAt(() => ({ busy: 50, ending: 0, pending: 2 }))).toBe(150);
});

test('and one that waits while a timer holds the thread', () => {
  expect(growsAt(() => ({ busy: 50, ending: 0, pending: 1, running: 0 }))).toBe(150);
});

test('a short backlog gets another only if it lasts', () => {
  expect(growsAt(() => ({ busy: 50, ending: 3000, pending: 700 }))).toBe(1500);
  expect(growsAt((ms) => ({ busy: ms < 900 ? 50 : 5, ending: 3000, pending: 700 }))).toBeUndefined();
});

test('short lulls do not hide lasting strain', () => {
  expect(growsAt((ms) => ({ busy: ms % 250 === 0 ? 10 : 50, ending: 3000, pending: 700 }))).toBeLessThan(3000);
});

test('runs that mostly wait need another worker only for its sockets', () => {
  expect(growsAt(() => ({ busy: 20, ending: 10, pending: 20_000, running: 64 }))).toBeUndefined();
  expect(growsAt(() => ({ busy: 20, ending: 10, pending: 20_000, running: 65 }))).toBe(0);
});

test('runs that wait and still keep the worker busy get another, but not for their warm-up', () => {
  const load = { ending: 10, pending: 20_000, running: 16 };
  expect(growsAt(() => ({ ...load, busy: 50 }))).toBe(1500);
  expect(growsAt((ms) => ({ ...load, busy: ms < 1000 ? 50 : 20 }))).toBeUndefined();
});

test('another worker is no use where only one run may go at a time', () => {
  expect(growsAt(() => ({ busy: 50, ending: 1, pending: 300, starved: false }))).toBeUndefined();
});

test('time with no samples, or with another number of workers, is not compared', () => {
  const strain = new Strain();
  const load = { finished: 0, pending: 99, running: 1, starved: true };
  strain.sample({ ...load, workers: 1, busyMs: 0 }, 0);
  expect(strain.sample({ ...load, workers: 1, busyMs: 5000 }, 5000)).toBe(false);
  expect(strain.sample({ ...load, workers: 2, busyMs: 6000 }, 5500)).toBe(false);
  expect(strain.sample({ ...load, workers: 2, busyMs: 7000 }, 6000)).toBe(true);
});
