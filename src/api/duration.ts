import { ConfigError } from './errors.ts';

/** Milliseconds, or a string such as `'500ms'`, `'30s'` or `'1h30m'`. */
export type Duration = number | `${number}${'ms' | 's' | 'm' | 'h'}${string}`;

/** Node runs a timer with a longer delay at once. */
export const MAX_TIMER_MS: number = 2 ** 31 - 1;

const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const PART = /(\d+(?:\.\d+)?)(ms|s|m|h)/gy;

/** `what` names the option in the error. */
export function toMilliseconds(duration: Duration, what: string): number {
  if (typeof duration === 'number' && duration >= 0) return duration;
  if (typeof duration === 'string' && duration.length > 0 && duration.replace(PART, '') === '') {
    return [...duration.matchAll(PART)].reduce((sum, [, amount, unit]) => sum + Number(amount) * UNIT_MS[unit], 0);
  }
  throw new ConfigError(`${what} must be milliseconds or a duration such as '30s', not '${String(duration)}'`);
}
