import { cloneJson, descend, getKey, isMap, jsonEqual, patchError, setKey } from './json.ts';

export type JsonPatchOperation =
  | { op: 'add' | 'replace' | 'test'; path: string; value: unknown }
  | { op: 'remove'; path: string }
  | { op: 'move' | 'copy'; path: string; from: string };

/** How a tree holds its maps and scalars. Its lists are arrays, and its null is null. */
export interface JsonModel<M> {
  isMap(value: unknown): value is M;
  /** Undefined for an absent key. */
  get(map: M, key: string): unknown;
  set(map: M, key: string, value: unknown): void;
  remove(map: M, key: string): void;
  values(map: M): Iterable<unknown>;
  clone(value: unknown): unknown;
  equal(a: unknown, b: unknown): boolean;
}

const PLAIN: JsonModel<Record<string, unknown>> = {
  isMap,
  get: getKey,
  set: setKey,
  remove: (map, key) => delete map[key],
  values: Object.values,
  clone: cloneJson,
  equal: jsonEqual,
};

/** Each `copy` can double a document. */
const MAX_COPIED_VALUES = 1_000_000;

/**
 * Applies a JSON patch (RFC 6902) and returns a new value. It is as lenient as the API server: an absent key can be
 * replaced, and is null to `test` and `copy`, and a negative index counts from the end.
 */
export function applyJsonPatch<T>(document: T, patch: readonly JsonPatchOperation[]): T {
  return patchInPlace(cloneJson(document), patch, PLAIN) as T;
}

/** Changes `root`, even if it then throws, and returns it or its replacement. Values in `patch` are of the model. */
export function patchInPlace<M>(root: unknown, patch: readonly JsonPatchOperation[], model: JsonModel<M>): unknown {
  if (!Array.isArray(patch)) throw patchError('A JSON patch must be a list of operations.');
  const editor = new Editor(root, model);
  for (const operation of patch as readonly JsonPatchOperation[]) editor.perform(operation);
  return editor.root;
}

/** The place that a pointer names. */
type Place<M> = { list: unknown[]; key: string } | { list?: undefined; map: M; key: string };

class Editor<M> {
  root: unknown;
  readonly #model: JsonModel<M>;
  #count = 0;
  #copied = 0;
  #operation: Partial<JsonPatchOperation> = {};

  constructor(root: unknown, model: JsonModel<M>) {
    this.root = root;
    this.#model = model;
  }

  perform(operation: JsonPatchOperation): void {
    const model = this.#model;
    this.#count++;
    this.#operation = operation ?? {};
    const { op, path, from, value = null } = this.#operation as Record<string, unknown>;
    switch (op) {
      case 'add':
        return this.#add(this.#locate(path), model.clone(value));
      case 'remove':
        return void this.#remove(this.#locate(path));
      case 'replace':
        if (path !== '') return this.#replace(this.#locate(path), model.clone(value));
        this.root = model.clone(value);
        return;
      case 'move': {
        const moved = this.#remove(this.#locate(from));
        return this.#add(this.#locate(path), moved);
      }
      case 'copy': {
        const source = this.#get(this.#locate(from)) ?? null;
        this.#charge(source, 0);
        return this.#add(this.#locate(path), model.clone(source));
      }
      case 'test':
        if (model.equal(path === '' ? this.root : (this.#get(this.#locate(path)) ?? null), value)) return;
        return this.#fail('the value is different');
      default:
        this.#fail('op must be add, remove, replace, move, copy or test');
    }
  }

  #locate(pointer: unknown): Place<M> {
    if (typeof pointer !== 'string') this.#fail('its path or from is missing');
    // The API server ignores whatever precedes the first slash.
    const parts = pointer.split('/');
    if (parts.length < 2) this.#fail('a path must start with /');
    for (let i = 1, node = this.root; ; i++) {
      const key = parts[i].includes('~') ? parts[i].replaceAll('~1', '/').replaceAll('~0', '~') : parts[i];
      let place: Place<M>;
      if (Array.isArray(node)) place = { list: node, key };
      else if (this.#model.isMap(node)) place = { map: node, key };
      else this.#fail(`${parts.slice(0, i).join('/') || 'the root'} is ${node == null ? 'missing' : 'a scalar'}`);
      if (i === parts.length - 1) return place;
      node = this.#get(place);
    }
  }

  #index(key: string, size: number): number {
    if (!/^[+-]?\d+$/.test(key)) this.#fail(`'${key}' is not an index into a list`);
    const index = Number(key);
    if (index >= size || index < -size) this.#fail(`index ${key} is out of range`);
    return index < 0 ? index + size : index;
  }

  #get(place: Place<M>): unknown {
    const { list, key } = place;
    return list ? list[this.#index(key, list.length)] : this.#model.get(place.map, key);
  }

  #add(place: Place<M>, value: unknown): void {
    const { list, key } = place;
    if (list) list.splice(key === '-' ? list.length : this.#index(key, list.length + 1), 0, value);
    else this.#model.set(place.map, key, value);
  }

  #replace(place: Place<M>, value: unknown): void {
    const { list, key } = place;
    if (list) list[this.#index(key, list.length)] = value;
    else this.#model.set(place.map, key, value);
  }

  #remove(place: Place<M>): unknown {
    const { list, key } = place;
    if (list) return list.splice(this.#index(key, list.length), 1)[0];
    const value = this.#model.get(place.map, key);
    if (value === undefined) this.#fail(`there is no key '${key}'`);
    this.#model.remove(place.map, key);
    return value;
  }

  #charge(value: unknown, depth: number): void {
    if (++this.#copied > MAX_COPIED_VALUES) this.#fail(`the patch copies more than ${MAX_COPIED_VALUES} values`);
    const children = Array.isArray(value) ? value : this.#model.isMap(value) ? this.#model.values(value) : [];
    for (const child of children) this.#charge(child, descend(depth));
  }

  /** The message holds no value, which may be a secret. */
  #fail(reason: string): never {
    const summary = [this.#operation.op, this.#operation.path].filter((part) => typeof part === 'string').join(' ');
    throw patchError(`JSON patch operation ${this.#count} (${summary}) failed: ${reason}.`);
  }
}

/** The JSON patch that turns one value into another; `[]` if they are equal. It needs none of the leniency above. */
export function createJsonPatch(from: unknown, to: unknown): JsonPatchOperation[] {
  const patch: JsonPatchOperation[] = [];
  diff(from, to, '', patch, 0);
  return patch;
}

const childPath = (path: string, key: string): string => `${path}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;

function diff(from: unknown, to: unknown, path: string, patch: JsonPatchOperation[], depth: number): void {
  if (Array.isArray(from) && Array.isArray(to)) return diffLists(from, to, path, patch, descend(depth));
  if (!isMap(from) || !isMap(to)) {
    if (!jsonEqual(from, to)) patch.push({ op: 'replace', path, value: cloneJson(to) });
    return;
  }
  for (const key of Object.keys(from)) {
    const before = from[key];
    const after = getKey(to, key);
    if (before === after || before === undefined) continue;
    if (after === undefined) patch.push({ op: 'remove', path: childPath(path, key) });
    else diff(before, after, childPath(path, key), patch, descend(depth));
  }
  for (const key of Object.keys(to)) {
    if (to[key] === undefined || getKey(from, key) !== undefined) continue;
    patch.push({ op: 'add', path: childPath(path, key), value: cloneJson(to[key]) });
  }
}

/** Linear, not minimal: one run of inserted or removed items is found, and the other items pair up by position. */
function diffLists(from: unknown[], to: unknown[], path: string, patch: JsonPatchOperation[], depth: number): void {
  let fromEnd = from.length;
  let toEnd = to.length;
  while (fromEnd !== toEnd && fromEnd > 0 && toEnd > 0 && jsonEqual(from[fromEnd - 1], to[toEnd - 1])) {
    fromEnd--;
    toEnd--;
  }
  const paired = Math.min(fromEnd, toEnd);
  for (let i = 0; i < paired; i++) if (from[i] !== to[i]) diff(from[i], to[i] ?? null, `${path}/${i}`, patch, depth);
  for (let i = fromEnd - 1; i >= paired; i--) patch.push({ op: 'remove', path: `${path}/${i}` });
  for (let i = paired; i < toEnd; i++) patch.push({ op: 'add', path: `${path}/${i}`, value: cloneJson(to[i] ?? null) });
}
