// What built-in types and the schemas of CRDs check and report alike.
import { isInt64, isNumeric, isObject, own } from './json-value.ts';
import { nearest } from './nearest.ts';
import type { Report } from './report.ts';

function describe(value: unknown): string {
  if (value == null) return 'null';
  if (Array.isArray(value)) return 'a list';
  if (typeof value === 'object') return 'an object';
  if (typeof value === 'number' && !Number.isFinite(value)) return 'infinite or NaN';
  if (isNumeric(value))
    return isInt64(value) || !Number.isInteger(Number(value)) ? 'a number' : 'a number past 64 bits';
  return `a ${typeof value}`;
}

export function reportType(report: Report, expected: string, value: unknown): void {
  const found =
    expected.includes('integer') && Number.isFinite(value) && !Number.isInteger(value) ? 'a fraction' : describe(value);
  let hint = '';
  if (expected === 'a string' && typeof value === 'boolean')
    hint = ' (quote it: YAML reads yes, no, on and off as booleans too)';
  else if (expected === 'a string' && isNumeric(value)) hint = ' (quote it)';
  report.add('TYPE', `must be ${expected}, not ${found}${hint}`);
}

export function reportEnum(report: Report, allowed: readonly unknown[], value: unknown): void {
  const shown = allowed.slice(0, 20).map((entry) => (typeof entry === 'bigint' ? entry : JSON.stringify(entry)));
  const words = allowed.filter((entry) => typeof entry === 'string');
  const message = `must be one of ${shown.join(', ')}${allowed.length > shown.length ? ', ...' : ''}`;
  report.add('ENUM', message, [], typeof value === 'string' ? nearest(value, words) : undefined);
}

export function reportUnknown(report: Report, key: string, known: Iterable<string>): void {
  report.add('UNKNOWN_FIELD', 'is an unknown field', [key], nearest(key, known));
}

/** Text that is the same for equal values, whatever the order of their keys. The report bounds the depth. */
export function identity(value: unknown, report: Report): string {
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value !== 'object' || value === null) return String(value);
  report.enter(0);
  const parts = Object.entries(value)
    .filter(([, item]) => item !== undefined)
    .map(([key, item]) => `${JSON.stringify(key)}:${identity(item, report)}`);
  report.leave();
  return Array.isArray(value) ? `[${parts.join()}]` : `{${parts.sort().join()}}`;
}

/** Reports each item that repeats an earlier one in all of `keys`, or as a whole when there are none. */
export function checkUnique(items: readonly unknown[], keys: readonly string[], report: Report): void {
  if (items.length < 2) return;
  const seen = new Map<string, number>();
  for (const [index, item] of items.entries()) {
    const id = keys.length
      ? keys.map((key) => identity(isObject(item) ? own(item, key) : undefined, report)).join()
      : identity(item, report);
    const first = seen.get(id);
    if (first === undefined) seen.set(id, index);
    else if (keys.length) report.add('DUPLICATE', `has the same ${keys.join(' and ')} as item ${first}`, [index]);
    else report.add('DUPLICATE', `repeats item ${first}`, [index]);
  }
}
