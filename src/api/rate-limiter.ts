import { type Duration, toMilliseconds } from './duration.ts';
import { ConfigError } from './errors.ts';

/** Decides how long a failed key waits. It runs on the main thread. */
export interface RateLimiter {
  /** Called for each failure that needs a new retry. `now` is monotonic; both are milliseconds. */
  when(key: string, now: number): number;
  /** Called when a key that was failing stops failing. */
  forget(key: string): void;
}

/** Doubles each key's delay with each failure. This is the default, from 5 ms to 1000 s. */
export function exponentialBackoff(options: { base?: Duration; max?: Duration } = {}): RateLimiter {
  const base = toMilliseconds(options.base ?? 5, 'base');
  const max = toMilliseconds(options.max ?? '1000s', 'max');
  const delays = new Map<string, number>();
  return {
    when(key) {
      const delay = Math.min(max, delays.get(key) ?? base);
      delays.set(key, delay * 2);
      return delay;
    },
    forget: (key) => void delays.delete(key),
  };
}

/** Limits the retries of all keys together. */
export function tokenBucket({ perSecond, burst }: { perSecond: number; burst: number }): RateLimiter {
  if (!(perSecond > 0 && burst >= 1))
    throw new ConfigError('tokenBucket needs perSecond above 0 and burst of 1 or more');
  const interval = 1000 / perSecond;
  let fullAt = -Infinity;
  return {
    when(_key, now) {
      fullAt = Math.max(fullAt, now) + interval;
      return Math.max(0, fullAt - now - burst * interval);
    },
    forget() {},
  };
}

export function slowestOf(...limiters: RateLimiter[]): RateLimiter {
  return {
    when: (key, now) => Math.max(0, ...limiters.map((limiter) => limiter.when(key, now))),
    forget: (key) => limiters.forEach((limiter) => limiter.forget(key)),
  };
}
