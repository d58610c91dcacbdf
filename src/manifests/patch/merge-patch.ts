import { cloneJson, descend, getKey, isMap, jsonEqual, setKey, type JsonMap } from './json.ts';

const notNull = (value: unknown): boolean => value !== null;

/**
 * Applies a JSON merge patch (RFC 7386) and returns a new value. Like the API server, and unlike the RFC, it also drops
 * the null fields of objects inside a list that the patch sets.
 */
export function applyMergePatch<T>(document: T, patch: unknown): T {
  return merge(cloneJson(document), patch, 0) as T;
}

function merge(target: unknown, patch: unknown, depth: number): unknown {
  if (!isMap(target)) return cloneJson(patch, notNull, depth);
  if (!isMap(patch)) return cloneJson(patch, undefined, depth);
  for (const key of Object.keys(patch)) {
    const value = patch[key];
    if (value === null) delete target[key];
    else if (value !== undefined) setKey(target, key, merge(getKey(target, key), value, descend(depth)));
  }
  return target;
}

/**
 * The JSON merge patch that turns one object into another; `{}` if they are equal. The format cannot set a field to
 * null, so a null in `to` counts as an absent field.
 */
export function createMergePatch(from: object, to: object): Record<string, unknown> {
  return diff(from as JsonMap, to as JsonMap, 0) ?? {};
}

function diff(from: JsonMap, to: JsonMap, depth: number): JsonMap | undefined {
  let patch: JsonMap | undefined;
  for (const key of Object.keys(to)) {
    const before = getKey(from, key);
    const after = to[key];
    if (before === after || after === undefined || (after === null && before === undefined)) continue;
    if (isMap(before) && isMap(after)) {
      const nested = diff(before, after, descend(depth));
      if (nested) setKey((patch ??= {}), key, nested);
    } else if (!jsonEqual(before, after, depth)) setKey((patch ??= {}), key, cloneJson(after, undefined, depth));
  }
  for (const key of Object.keys(from)) {
    if (from[key] !== undefined && getKey(to, key) === undefined) setKey((patch ??= {}), key, null);
  }
  return patch;
}
