import { cloneJson, getKey, isMap, patchError, setKey, type JsonMap } from './json.ts';
import { DELETE_FROM_LIST, PATCH, RETAIN_KEYS, SET_ORDER } from './strategy.ts';
import { strategyOfField, strategyOfKind, type Strategy, type TypeMeta } from './strategy.ts';

/**
 * Applies a strategic merge patch as the API server does, and returns a new object. The server then also fills in
 * defaults and drops empty lists. `kind` is needed only if the object does not name its own.
 */
export function applyStrategicMergePatch<T extends object>(object: T, patch: object, kind: TypeMeta = object): T {
  if (!isMap(object) || !isMap(patch)) throw patchError('A strategic merge patch and its target must be objects.');
  // Both copies are consumed. Making them also bounds the depth of the recursion.
  return mergeMaps(cloneJson(object), cloneJson(patch), strategyOfKind(kind), '') as T;
}

function fail(path: string, problem: string): never {
  throw patchError(`The strategic merge patch is invalid at ${path || 'the top'}: ${problem}.`);
}

const isDirective = (key: string): boolean =>
  key[0] === '$' &&
  (key === PATCH || key === RETAIN_KEYS || key.startsWith(SET_ORDER) || key.startsWith(DELETE_FROM_LIST));

const hasDirective = (value: unknown): value is JsonMap => isMap(value) && value[PATCH] !== undefined;

/** Part of a patch as data. The server loses its nulls and directives when it decodes the result into a Go type. */
const asData = <T>(value: T): T => cloneJson(value, (child, key) => child !== null && !isDirective(key));

/** Part of a patch that has nothing to merge with. Whatever carries `$patch` there is left out. */
function asNewValue(value: unknown): unknown {
  if (Array.isArray(value)) return value.filter((item) => !hasDirective(item)).map(asNewValue);
  if (!isMap(value)) return value;
  for (const key of Object.keys(value)) {
    if (value[key] === null || isDirective(key) || hasDirective(value[key])) delete value[key];
    else setKey(value, key, asNewValue(value[key]));
  }
  return value;
}

function mergeMaps(target: JsonMap, patch: JsonMap, strategy: Strategy, path: string): JsonMap {
  if (patch[PATCH] === 'replace') return asData(patch);
  if (patch[PATCH] === 'delete') return {};
  if (patch[PATCH] !== undefined) fail(path, `${PATCH} must be replace or delete`);
  if (patch[RETAIN_KEYS] !== undefined) retainKeys(target, patch, path);

  const keys = Object.keys(patch);
  for (const key of keys) {
    if (!key.startsWith(SET_ORDER)) continue;
    const field = key.slice(SET_ORDER.length);
    const [current, change] = [getKey(target, field), getKey(patch, field)];
    if (current === undefined && change === undefined && Array.isArray(patch[key])) continue;
    setKey(
      target,
      field,
      mergeInOrder(current, change, patch[key], strategyOfField(strategy, field), `${path}.${field}`),
    );
    delete patch[field];
  }
  for (const key of keys) {
    const change = getKey(patch, key);
    if (change === undefined || isDirective(key)) continue;
    const merged = mergeValues(getKey(target, key), change, strategyOfField(strategy, key), `${path}.${key}`);
    if (merged === undefined) delete target[key];
    else setKey(target, key, merged);
  }
  for (const key of keys) {
    if (!key.startsWith(DELETE_FROM_LIST)) continue;
    const field = key.slice(DELETE_FROM_LIST.length);
    const current = getKey(target, field);
    const unwanted = patch[key];
    if (unwanted === null) delete target[field];
    else if (Array.isArray(current) && Array.isArray(unwanted)) {
      const ranks = ranksOf(unwanted, undefined, `${path}.${key}`);
      const kept = current.filter((item) => !ranks.has(identityOf(item, undefined, `${path}.${field}`)));
      setKey(target, field, kept);
    }
  }
  return target;
}

function mergeValues(current: unknown, change: unknown, strategy: Strategy, path: string): unknown {
  if (isMap(current) && isMap(change)) {
    return strategy.replace ? asData(change) : mergeMaps(current, change, strategy, path);
  }
  if (Array.isArray(current) && Array.isArray(change)) return mergeLists(current, change, strategy, path).items;
  return change === null || hasDirective(change) ? undefined : asNewValue(change);
}

function retainKeys(target: JsonMap, patch: JsonMap, path: string): void {
  if (!Array.isArray(patch[RETAIN_KEYS])) fail(path, `${RETAIN_KEYS} must be a list`);
  const retained = new Set<unknown>(patch[RETAIN_KEYS]);
  for (const key of Object.keys(patch)) {
    if (patch[key] !== null && !isDirective(key) && !retained.has(key)) fail(path, `${RETAIN_KEYS} lacks '${key}'`);
  }
  for (const key of Object.keys(target)) if (!retained.has(key)) delete target[key];
}

/** What tells the items of a merged list apart: a map's merge key, or the scalar itself. */
function identityOf(item: unknown, key: string | undefined, path: string): unknown {
  const identity = key === undefined ? item : isMap(item) ? item[key] : undefined;
  if (identity !== undefined && (typeof identity !== 'object' || identity === null)) return identity;
  return fail(path, key === undefined ? 'its items must be scalars' : `each item needs the merge key '${key}'`);
}

/** Where each identity first occurs. */
function ranksOf(items: unknown[], key: string | undefined, path: string): Map<unknown, number> {
  const ranks = new Map<unknown, number>();
  for (let i = items.length - 1; i >= 0; i--) ranks.set(identityOf(items[i], key, path), i);
  return ranks;
}

interface MergedList {
  items: unknown[];
  /** The order that `$setElementOrder` takes for the server's own. */
  baseline: unknown[];
}

function mergeLists(current: unknown[], change: unknown[], strategy: Strategy, path: string): MergedList {
  const { merge, key } = strategy;
  if (!merge) return { items: asData(change), baseline: current };
  if (key === undefined) {
    return { items: arrange([...new Set([...current, ...change])], change, current, key, path), baseline: current };
  }

  const deleted = new Set<unknown>();
  let replace = false;
  for (const item of change.filter(hasDirective)) {
    if (item[PATCH] === 'delete') deleted.add(identityOf(item, key, path));
    else if (item[PATCH] === 'replace') replace = true;
    else fail(path, `${PATCH} must be replace or delete`);
  }
  const changes = change.filter((item) => !hasDirective(item));
  const survivors = current.filter((item) => !isMap(item) || !deleted.has(item[key]));
  if (replace) return { items: arrange(asData(changes), [], changes, key, path), baseline: survivors };

  const items = [...survivors] as JsonMap[];
  const positions = ranksOf(items, key, path);
  for (const item of changes as JsonMap[]) {
    const identity = identityOf(item, key, path);
    const at = positions.get(identity);
    if (at === undefined) positions.set(identity, items.push(asData(item)) - 1);
    else items[at] = mergeMaps(items[at], item, strategy, `${path}[${key}=${String(identity)}]`);
  }
  // The server deletes and appends within one Go slice, so new items that fill the gaps count as having been there.
  return { items: arrange(items, changes, survivors, key, path), baseline: items.slice(0, current.length) };
}

function mergeInOrder(current: unknown, change: unknown, order: unknown, strategy: Strategy, path: string): unknown[] {
  if (!Array.isArray(order) || ![current, change].every((list) => list === undefined || Array.isArray(list))) {
    fail(path, `${SET_ORDER} needs lists`);
  }
  const [before, changes] = [current, change] as (unknown[] | undefined)[];
  if (!before?.length && !changes?.length) fail(path, `${SET_ORDER} needs an item to order`);
  const { key } = strategy;
  if (changes && order.length > 0) {
    let next = 0;
    for (const item of changes) {
      if (hasDirective(item) && (next < order.length || item[PATCH] === 'delete')) continue;
      const identity = identityOf(item, key, path);
      while (next < order.length && identityOf(order[next], key, path) !== identity) next++;
      if (next++ === order.length) fail(path, `its items must be in the order that ${SET_ORDER} gives`);
    }
  }
  const { items, baseline } =
    before && changes
      ? mergeLists(before, changes, strategy, path)
      : { items: before ?? (asNewValue(changes) as unknown[]), baseline: before ?? [] };
  return arrange(items, order, baseline, key, path);
}

/**
 * Puts the items that `order` names in that order. Each of the others keeps its place in `baseline`: it goes before
 * the next named item only if it was before it there.
 */
function arrange(
  items: unknown[],
  order: unknown[],
  baseline: unknown[],
  key: string | undefined,
  path: string,
): unknown[] {
  const wanted = ranksOf(order, key, path);
  const previous = ranksOf(baseline, key, path);
  const ranked = items.map((item) => {
    const identity = identityOf(item, key, path);
    return { item, wanted: wanted.get(identity) ?? -1, previous: previous.get(identity) ?? -1 };
  });
  const named = ranked.filter((each) => each.wanted >= 0).sort((a, b) => a.wanted - b.wanted);
  const others = ranked.filter((each) => each.wanted < 0).sort((a, b) => a.previous - b.previous);
  const result: unknown[] = [];
  let next = 0;
  for (const each of named) {
    while (next < others.length && others[next].previous >= 0 && others[next].previous < each.previous) {
      result.push(others[next++].item);
    }
    result.push(each.item);
  }
  while (next < others.length) result.push(others[next++].item);
  return result;
}
