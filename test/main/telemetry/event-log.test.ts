import { expect, test } from 'vitest';
import { EventLog, MAX_SERIES } from '../../../src/main/telemetry/event-log.ts';

const MINUTE = 60_000;
const notice = (uid, message = 'm'): any => ({ involvedObject: { uid }, type: 'Normal', reason: 'R', message });

function takeAll(log: EventLog, now: number) {
  log.resume();
  const taken: [string, number][] = [];
  for (let series; (series = log.take(now));) taken.push([series.notice.message, series.count]);
  return taken;
}

test('after 25 writes a topic gets one each five minutes, and loses no count', () => {
  const log = new EventLog();
  const writes = Array.from({ length: 100 }, () => (log.note(notice('a'), 0), takeAll(log, 0))).flat();
  expect(writes).toHaveLength(25);
  expect(takeAll(log, 5 * MINUTE - 1)).toEqual([]);
  expect(takeAll(log, 5 * MINUTE)).toEqual([['m', 100]]);
  expect(log.hasDeferred).toBe(false);
});

test('failed writes use up no tokens', () => {
  const log = new EventLog();
  log.note(notice('a'), 0);
  for (let failures = 0; failures < 100; failures++) {
    log.defer(log.take(0)!);
    expect(log.take(0)).toBeUndefined();
    log.resume();
  }
  expect(takeAll(log, 0)).toEqual([['m', 1]]);
});

test('messages that have been quiet for ten minutes make room for new ones', () => {
  const log = new EventLog();
  for (let n = 0; n < 12; n++) log.note(notice('a', `m${n}`), 0);
  expect(takeAll(log, 0).slice(9)).toEqual([
    ['m9', 1],
    ['(combined from similar events): m11', 2],
  ]);
  log.note(notice('a', 'new'), 11 * MINUTE);
  expect(takeAll(log, 11 * MINUTE)).toEqual([['new', 1]]);
});

test('a backlog is bounded, and keeps the newest', () => {
  const log = new EventLog();
  for (let n = 0; n < MAX_SERIES * 3; n++) log.note(notice(n, `m${n}`), 0);
  const taken = takeAll(log, 0);
  expect(taken.length).toBeLessThanOrEqual(MAX_SERIES);
  expect(taken.at(-MAX_SERIES * 0.9)).toEqual([`m${MAX_SERIES * 3 - MAX_SERIES * 0.9}`, 1]);
});
