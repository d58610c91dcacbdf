import { cloneJson, descend, getKey, isMap, jsonEqual, setKey, type JsonMap } from './json.ts';
import { DELETE_FROM_LIST, PATCH, RETAIN_KEYS, SET_ORDER } from './strategy.ts';
import { strategyOfField, strategyOfKind, type Strategy, type TypeMeta } from './strategy.ts';

/**
 * The strategic merge patch that turns one object into another; `{}` if they are equal. A null in `to` counts as an
 * absent field. `kind` is needed only if `from` does not name its own.
 */
export function createStrategicMergePatch(from: object, to: object, kind: TypeMeta = from): Record<string, unknown> {
  const patch = diffMaps(from as JsonMap, to as JsonMap, strategyOfKind(kind), 0);
  return patch === INEXPRESSIBLE ? replacement(to as JsonMap) : (patch ?? {});
}

/**
 * Merging finds an item by its key and brings items with one key together, so no patch of a list can give ports
 * 53/TCP, 80, 53/UDP. What holds such a list is sent whole.
 */
const INEXPRESSIBLE = Symbol();
type Diff = JsonMap | undefined | typeof INEXPRESSIBLE;

const replacement = (map: JsonMap): JsonMap => ({ [PATCH]: 'replace', ...cloneJson(map) });

function diffMaps(from: JsonMap, to: JsonMap, strategy: Strategy, depth: number): Diff {
  const patch: JsonMap = {};
  const present = Object.keys(to).filter((key) => to[key] != null);
  for (const key of present) {
    const before = getKey(from, key);
    const after = to[key];
    if (before === after) continue;
    const field = strategyOfField(strategy, key);
    if (isMap(before) && isMap(after) && !field.replace) {
      const nested = diffMaps(before, after, field, descend(depth));
      if (nested !== undefined) setKey(patch, key, nested === INEXPRESSIBLE ? replacement(after) : nested);
    } else if (jsonEqual(before, after, depth)) continue;
    else if (field.merge && Array.isArray(before) && Array.isArray(after)) {
      const parts = diffLists(key, before, after, field, descend(depth));
      if (parts === INEXPRESSIBLE) return parts;
      Object.assign(patch, parts);
    } else setKey(patch, key, cloneJson(after, undefined, depth));
  }
  for (const key of Object.keys(from)) if (from[key] != null && getKey(to, key) == null) setKey(patch, key, null);
  if (Object.keys(patch).length === 0) return undefined;
  if (strategy.retainKeys && present.length > 0) patch[RETAIN_KEYS] = present.sort();
  return patch;
}

/** The entries that the enclosing patch needs for a merged list that has changed. */
function diffLists(field: string, from: unknown[], to: unknown[], strategy: Strategy, depth: number): Diff {
  const { key } = strategy;
  const identityOf = (item: unknown): unknown => (key === undefined ? item : (item as JsonMap | null)?.[key]);
  const index = (items: unknown[]): Map<unknown, unknown> => new Map(items.map((item) => [identityOf(item), item]));
  const [before, after] = [index(from), index(to)];
  if (after.has(undefined)) return INEXPRESSIBLE;
  if (before.size < from.length || after.size < to.length || before.has(undefined)) {
    const runs = to.filter((item, i) => i === 0 || identityOf(item) !== identityOf(to[i - 1])).length;
    if (key === undefined || runs > after.size) return INEXPRESSIBLE;
    return { [field]: [...cloneJson(to), { [PATCH]: 'replace' }] };
  }

  const changes: unknown[] = [];
  const removed = [...before.keys()].filter((identity) => !after.has(identity));
  for (const [identity, item] of after) {
    if (!before.has(identity)) changes.push(cloneJson(item));
    else if (key !== undefined) {
      const nested = diffMaps(before.get(identity) as JsonMap, item as JsonMap, strategy, descend(depth));
      if (nested === INEXPRESSIBLE) {
        // In a list, `$patch: replace` would replace the list. Deletions come first, so this replaces the item.
        removed.push(identity);
        changes.push(cloneJson(item));
      } else if (nested !== undefined) changes.push({ [key]: identity, ...nested });
    }
  }
  const parts: JsonMap = {};
  if (key !== undefined) for (const identity of removed) changes.push({ [key]: identity, [PATCH]: 'delete' });
  else if (removed.length > 0) parts[DELETE_FROM_LIST + field] = removed;
  if (changes.length > 0) parts[field] = changes;
  if (to.length > 0) parts[SET_ORDER + field] = [...after.keys()].map((id) => (key === undefined ? id : { [key]: id }));
  return parts;
}
