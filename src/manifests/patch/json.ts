// JSON values as the patch functions see them. A key whose value is undefined is absent, as it is on the wire.
import { KubeloomError } from '../../api/errors.ts';

export type JsonMap = Record<string, unknown>;

const MAX_DEPTH = 1000;

export const patchError = (message: string): KubeloomError => new KubeloomError('INVALID_PATCH', message);

/** Gives the depth of a value's children. */
export function descend(depth: number): number {
  if (depth < MAX_DEPTH) return depth + 1;
  throw patchError(`A value is nested more than ${MAX_DEPTH} deep, or contains itself.`);
}

/** A value that serialises itself, such as a Date, is a scalar. */
export const isMap = (value: unknown): value is JsonMap =>
  typeof value === 'object' &&
  value !== null &&
  !Array.isArray(value) &&
  typeof (value as JsonMap).toJSON !== 'function';

export const getKey = (map: JsonMap, key: string): unknown => (Object.hasOwn(map, key) ? map[key] : undefined);

export function setKey(map: JsonMap, key: string, value: unknown): void {
  if (key !== '__proto__') map[key] = value;
  else Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}

/** A deep copy, of the entries that `keep` accepts. */
export function cloneJson<T>(value: T, keep?: (value: unknown, key: string) => boolean, depth: number = 0): T {
  if (Array.isArray(value)) return value.map((item: unknown) => cloneJson(item ?? null, keep, descend(depth))) as T;
  if (!isMap(value)) return value;
  const copy: JsonMap = {};
  for (const key of Object.keys(value)) {
    const child = value[key];
    if (child !== undefined && (!keep || keep(child, key))) setKey(copy, key, cloneJson(child, keep, descend(depth)));
  }
  return copy as T;
}

export function jsonEqual(a: unknown, b: unknown, depth: number = 0): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, i) => jsonEqual(item, b[i], descend(depth)));
  }
  if (typeof a === 'bigint' && Number.isInteger(b)) return a === BigInt(b as number);
  if (typeof b === 'bigint' && Number.isInteger(a)) return b === BigInt(a as number);
  if (!isMap(a) || !isMap(b)) return false;
  for (const key of Object.keys(a)) if (!jsonEqual(a[key], getKey(b, key), descend(depth))) return false;
  return Object.keys(b).every((key) => Object.hasOwn(a, key) || b[key] === undefined);
}
