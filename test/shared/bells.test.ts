import { expect, test } from 'vitest';
import { Bells } from '../../src/shared/bells.ts';
import { monotonicNow } from '../../src/shared/gate.ts';

test("a nap is counted for its place, until the place's worker is gone", () => {
  const bells = Bells.create(2);
  expect(bells.nap(1, monotonicNow(), 1, () => true)).toBe(true);
  expect(bells.nappedMs(1)).toBe(0);
  expect(bells.nap(1, monotonicNow(), 1, () => false)).toBe(false);
  expect([bells.nappedMs(0), Math.sign(bells.nappedMs(1))]).toEqual([0, 1]);
  bells.reset(1);
  expect(bells.nappedMs(1)).toBe(0);
});
