import { ConfigError } from './errors.ts';

/** Milliseconds, or a string such as `'500ms'`, `'30s'` or `'1h30m'`. */
export type Duration = number | `${number}${'ms' | 's' | 'm' | 'h'}${string}`;

/** Node runs a timer with a longer delay at once. */
export const MAX_TIMER_MS: number = 2 ** 31 - 1;

const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const DURATION = /^(?:\d+(?:\.\d+)?(?:ms|s|m|h))+$/;
const UNIT = /(ms|s|m|h)/;

/** `what` names the option in the error. */
export function toMilliseconds(duration: Duration, what: string): number {
  if (typeof duration === 'number' && duration >= 0) return duration;
  if (typeof duration === 'string' && DURATION.test(duration)) {
    const parts = duration.split(UNIT);
    let ms = 0;
    for (let at = 1; at < parts.length; at += 2) ms += Number(parts[at - 1]) * UNIT_MS[parts[at]];
    return ms;
  }
  throw new ConfigError(`${what} must be milliseconds or a duration such as '30s', not '${String(duration)}'`);
}
