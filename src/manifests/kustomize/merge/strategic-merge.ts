// kustomize's strategic merge, which is not the API server's: it knows only `$patch`, puts the patch's items first, and
// tidies the whole object on the way, dropping empty values and items with a repeated key.
import {
  childrenOf,
  describeNode,
  isEmpty,
  isNull,
  Mapping,
  type Node,
  type Sequence,
  stringOf,
  textOf,
} from '../../yaml/node.ts';

import { NodeError } from '../../yaml/source.ts';
import { asMapping, asScalar, guarded, overwrite, untyped, withFlow } from '../fields/edit.ts';
import type { MergeType } from '../schema/openapi.ts';
import type { MergeSchema } from '../schema/schema.ts';
import { type Item, KeyedList, keyText } from './keyed-list.ts';

const DIRECTIVE = '$patch';
const DIRECTIVES = new Set(['delete', 'replace', 'merge']);

/** Items that their first merge key does not tell apart are compared in pairs. */
const MAX_AMBIGUOUS_ITEMS = 2000;

/** The values of an item's merge keys, with '' for those that it lacks. */
type Tuple = readonly string[];

/** Merges `patch` into `target`. Undefined means that the result is to be removed. */
export function merge(
  target: Node | undefined,
  patch: Node | undefined,
  type: MergeType | undefined,
  schema: MergeSchema,
): Node | undefined {
  if (isNull(patch)) return undefined;
  // A null that was spelt out stays, and one that was left blank goes.
  if (isNull(target) && patch === undefined) return textOf(target) === '' ? undefined : target;
  const old = isNull(target) ? undefined : target;
  const node = old ?? patch;
  if (patch !== undefined && describeNode(node!) !== describeNode(patch)) {
    throw new NodeError(`the patch has ${describeNode(patch)} where the object has ${describeNode(node!)}`, node);
  }
  if (node?.shape === 'mapping')
    return mergeMappings(
      old as Mapping | undefined,
      patch as Mapping | undefined,
      type ?? typeOf(old, schema) ?? typeOf(patch, schema),
      schema,
    );
  if (node?.shape === 'sequence' && type?.mergeKeys)
    return mergeLists(old as Sequence | undefined, patch as Sequence | undefined, type, schema);
  return patch ?? old;
}

/** A whole object inside a field of unknown type is merged by its own kind. */
function typeOf(node: Node | undefined, schema: MergeSchema): MergeType | undefined {
  const kind = node?.shape === 'mapping' ? stringOf(node.get('kind')) : '';
  return kind === '' ? undefined : schema.forKind(stringOf((node as Mapping).get('apiVersion')), kind);
}

function checked(directive: Node): string {
  if (!DIRECTIVES.has(textOf(directive)))
    throw new NodeError(`${DIRECTIVE} must be delete, replace or merge, not '${textOf(directive)}'`);
  return textOf(directive);
}

const directiveOf = (node: Node | undefined): string => (node?.shape === 'mapping' ? textOf(node.get(DIRECTIVE)) : '');

function mergeMappings(
  old: Mapping | undefined,
  given: Mapping | undefined,
  type: MergeType | undefined,
  schema: MergeSchema,
): Node | undefined {
  const marker = given?.get(DIRECTIVE);
  const directive = marker && (old ? checked(marker) : textOf(marker));
  if (directive === 'delete') return undefined;
  const patch = directive && DIRECTIVES.has(directive) ? given!.without(DIRECTIVE) : given;
  // New content is merged with itself, which tidies it.
  const target = old === undefined || old === given || directive === 'replace' ? patch! : old;

  const patchIndexes =
    patch && patch !== target && patch.keys.length > 8
      ? new Map(patch.keys.map((key, index) => [key, index] as const).reverse())
      : undefined;
  let values: (Node | undefined)[] | undefined;
  let shared = 0;
  for (let index = 0; index < target.keys.length; index++) {
    const key = target.keys[index];
    const before = target.values[index];
    const change =
      patch === target ? before : patchIndexes ? patch!.values[patchIndexes.get(key) ?? -1] : patch?.get(key);
    if (change !== undefined) shared++;
    const after = mergeField(key, before, change, type, schema);
    if (after !== before) (values ??= target.values.slice())[index] = after;
  }
  let { keys, bareKeys } = target;
  if (patch && shared < patch.keys.length) {
    const known = new Set(keys);
    const added: string[] = [];
    values ??= target.values.slice();
    for (const [index, key] of patch.keys.entries()) {
      if (known.has(key)) continue;
      known.add(key);
      added.push(key);
      values.push(mergeField(key, undefined, patch.values[index], type, schema));
    }
    keys = keys.concat(added);
    if (patch.bareKeys) bareKeys = [...(bareKeys ?? []), ...among(patch.bareKeys, added)];
  }
  if (values === undefined) return target;
  if (values.includes(undefined)) {
    const kept = values;
    keys = keys.filter((_, index) => kept[index] !== undefined);
    values = kept.filter((value) => value !== undefined);
    bareKeys &&= among(bareKeys, keys);
  }
  return new Mapping(
    keys,
    values as Node[],
    target.keys.length === 0 && patch ? patch.flow : target.flow,
    target.offset,
    bareKeys,
  );
}

function among(keys: readonly string[], allowed: readonly string[]): string[] {
  const set = new Set(allowed);
  return keys.filter((key) => set.has(key));
}

function mergeField(
  key: string,
  before: Node | undefined,
  change: Node | undefined,
  parent: MergeType | undefined,
  schema: MergeSchema,
): Node | undefined {
  const isScalar = (before ?? change)?.shape === 'scalar' && !isNull(before);
  const after = merge(before, change, isScalar ? undefined : schema.field(parent, key), schema);
  if (after === undefined) return undefined;
  if (before === undefined || after === before) return guarded(after);
  // An empty collection takes the style of the patch.
  if (after.shape !== 'scalar' && before.shape !== 'scalar' && isEmpty(before) && change && change.shape !== 'scalar')
    return withFlow(after, change.flow);
  return overwrite(before, after);
}

function mergeLists(
  old: Sequence | undefined,
  given: Sequence | undefined,
  type: MergeType,
  schema: MergeSchema,
): Node | undefined {
  let patch = given;
  let target = old ?? given!;
  const marker = old && given?.items.find((item) => item.shape === 'mapping' && item.keys.includes(DIRECTIVE));
  if (marker && childrenOf(marker).length === 1) {
    const directive = checked(childrenOf(marker)[0]);
    if (directive === 'delete') return undefined;
    patch = given!.withItems(given!.items.filter((item) => directiveOf(item) !== directive && !isEmpty(item)));
    if (directive === 'replace' || old === given) target = patch;
  }

  const allKeys = type.mergeKeys!.length > 0 ? type.mergeKeys! : [''];
  const tuples = tuplesOf(patch && patch !== target ? [...patch.items, ...target.items] : target.items, allKeys);
  if (tuples.length === 0) return target;
  // A key that no item has is left out.
  const used = allKeys.map((_, index) => tuples.some((tuple) => tuple[index] !== ''));
  const inUse = (_: string, index: number): boolean => used[index] || !used.includes(true);
  const keys = allKeys.filter(inUse);

  const existing = new KeyedList(target.items, keys[0]);
  const patches = patch === target ? existing : patch && new KeyedList(patch.items, keys[0]);
  const result = new KeyedList([], keys[0]);
  const itemType = schema.resolve(type.items);
  for (const tuple of tuples) {
    const values = keys.length === allKeys.length ? tuple : tuple.filter(inUse);
    const item = mergeItem(existing, patches, keys, values, itemType, schema);
    if (item) result.set(keys, values, item);
    else existing.set(keys, values, undefined);
  }

  // The object's own items are then set again, so of two with one key the later wins, unpatched.
  for (const item of existing.items()) {
    const values: string[] = [];
    for (const key of keys) {
      const text = keyText(key === '' ? asScalar(item.node) : asMapping(item.node), key);
      if (text === undefined) result.append(item);
      else values.push(text);
    }
    if (keys.length > 1) result.set(keys, values, undefined);
    result.set(keys, values, item);
  }
  const items = result.items().map(({ node }) => node);
  return items.length === target.items.length && items.every((item, index) => item === target.items[index])
    ? target
    : target.withItems(items);
}

function mergeItem(
  existing: KeyedList,
  patches: KeyedList | undefined,
  keys: Tuple,
  values: Tuple,
  type: MergeType | undefined,
  schema: MergeSchema,
): Item | undefined {
  const partial = values.includes('') && values.some((value) => value !== '');
  const [knownKeys, knownValues] = partial
    ? [keys.filter((_, index) => values[index] !== ''), values.filter((value) => value !== '')]
    : [keys, values];
  const before = existing.find(knownKeys, knownValues);
  const change = patches?.find(knownKeys, knownValues);
  const directive = directiveOf(change?.node);
  let node = merge(before?.node, change?.node, type, schema);
  // A directive is used up, should the item be met again under another key.
  if (DIRECTIVES.has(directive)) change!.node = asMapping(change!.node).without(DIRECTIVE);
  if (node === undefined || (isEmpty(node) && node.shape !== 'sequence')) return undefined;
  for (const [index, key] of keys.entries()) {
    if (node.shape === 'mapping' && values[index] !== '' && !node.keys.includes(key))
      node = node.with(key, guarded(untyped(values[index])));
  }
  const holder = before && directive !== 'replace' && node.shape === 'mapping' ? before : (change ?? before!);
  holder.node = node;
  return holder;
}

/** The distinct keys of the items, in order. Tuples that agree wherever both have a value are made the same. */
function tuplesOf(items: readonly Node[], keys: readonly string[]): Tuple[] {
  const distinct = new Map<string, Tuple>();
  for (const item of items) {
    const tuple = keys.map((key) => stringOf(key === '' ? item : item.shape === 'mapping' ? item.get(key) : undefined));
    distinct.set(tuple.length === 1 ? tuple[0] : tuple.join('\0'), tuple);
  }
  const tuples = [...distinct.values()];
  if (keys.length === 1 || !tuples.some((tuple) => tuple.includes(''))) return tuples;

  const groups = new Map<string, number[]>();
  const grouped = tuples.every((tuple) => tuple[0] !== '');
  tuples.forEach((tuple, index) => {
    const name = grouped ? tuple[0] : '';
    if (!groups.get(name)?.push(index)) groups.set(name, [index]);
  });
  for (const group of groups.values()) {
    if (group.length > MAX_AMBIGUOUS_ITEMS)
      throw new NodeError(`more than ${MAX_AMBIGUOUS_ITEMS} items of a list lack or share their ${keys[0]}`);
    for (const first of group) {
      const left = tuples[first];
      for (const second of group) {
        const right = tuples[second];
        if (
          left.some((value, index) => value === right[index]) &&
          left.every((value, index) => value === right[index] || !value || !right[index])
        ) {
          tuples[first] = tuples[second] = left.map((value, index) => value || right[index]);
        }
      }
    }
  }
  return tuples;
}
