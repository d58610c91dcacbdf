import { MAX_TIMER_MS } from '../api/duration.ts';

/** Whether `work` resolved within `ms`. It leaves no timer behind. */
export function within(ms: number, work: Promise<unknown>): Promise<boolean> {
  let timer: NodeJS.Timeout;
  const expired = new Promise<boolean>((resolve) => (timer = setTimeout(resolve, Math.min(ms, MAX_TIMER_MS), false)));
  return Promise.race([work.then(() => true), expired]).finally(() => clearTimeout(timer));
}
