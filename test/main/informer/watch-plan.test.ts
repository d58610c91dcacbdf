import { expect, test } from 'vitest';
import { WatchPlan } from '../../../src/main/informer/watch-plan.ts';

function planner(random = 1) {
  const plan = new WatchPlan({ initial: 1000, max: 30_000 }, true, 0, () => random);
  let now = 0;
  const next = (result, { lasted = 1, resumable = true, retryAfter = 0 } = {}) => {
    const delay = plan.advance({ result, resumable, retryAfter }, (now += lasted));
    now += delay;
    return [plan.step, delay];
  };
  return { plan, next };
}

test('a server with no streaming lists gets paged ones from then on', () => {
  const { next } = planner();
  expect(next('cannot-stream', { resumable: false })).toEqual(['paged-list', 0]);
  expect(next('done')).toEqual(['watch', 0]);
  expect(next('expired')).toEqual(['paged-list', 0]);
});

test('watches that are accepted and closed at once back off up to the limit, until one lasts', () => {
  const { next } = planner();
  const delays = Array.from({ length: 8 }, () => {
    const [, delay] = next('closed');
    next('done');
    return delay;
  });
  expect(delays).toEqual([0, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]);
  expect(next('closed', { lasted: 300_000 })).toEqual(['check', 0]);
});

test('pauses are jittered, and never shorter than Retry-After', () => {
  const { next } = planner(0);
  expect(next('failed', { retryAfter: 3000 })[1]).toBe(3000);
  expect(next('failed')[1]).toBe(500);
});

test('a slow list that keeps failing still backs off', () => {
  const { next } = planner();
  const slow = { lasted: 60_000, resumable: false };
  expect([next('failed', slow), next('failed', slow)]).toEqual([
    ['stream-list', 0],
    ['stream-list', 1000],
  ]);
});

test('a silent watch is resumed at once, and now and then the server is asked whether it went back', () => {
  const { next } = planner();
  const steps = Array.from({ length: 5 }, () => next('silent', { lasted: 50_000 }).join());
  expect(steps).toEqual(['watch,0', 'watch,0', 'watch,0', 'watch,0', 'check,0']);
});
