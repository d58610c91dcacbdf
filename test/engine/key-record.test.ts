import { expect, test } from 'vitest';
import { monotonicNow } from '../../src/shared/gate.ts';
import { KeyRecord } from '../../workers/reconcile/key-record.ts';
import { OwnView } from '../../workers/reconcile/own-view.ts';

const kind = { apiVersion: 'v1', kind: 'ConfigMap' };

/** How many of these writes outside the selector, each so many minutes old, the key's next run keeps. */
function kept(ages: number[]): number {
  const record = new KeyRecord('', [kind]);
  for (const [n, age] of ages.entries()) {
    record
      .writesOf(kind)
      .set(`a/${n}`, { state: 'stored', version: '5', stores: 0, at: monotonicNow() - age * 60_000 });
  }
  const stores = [{ declaration: { kind }, reader: { version: () => '9' } }];
  const run = { record: new KeyRecord(record.serialise(), [kind]), controller: { cache: { storesOf: () => stores } } };
  new OwnView(run as never);
  return run.record.writesOf(kind).size;
}

test('writes that can never reach the cache are kept, and past 100 only for five minutes', () => {
  expect(kept(Array(100).fill(60))).toBe(100);
  expect(kept(Array(150).fill(60))).toBe(100);
  expect(kept(Array(150).fill(4))).toBe(150);
});
