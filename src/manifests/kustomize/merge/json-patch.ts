import { type JsonModel, type JsonPatchOperation, patchInPlace } from '../../patch/json-patch.ts';
import { jsonEqual } from '../../patch/json.ts';
import { isNull, Mapping, type Node, Sequence } from '../../yaml/node.ts';
import { NodeError } from '../../yaml/source.ts';
import { fromValue, toValue } from '../../yaml/value.ts';
import { throughJson } from './through-json.ts';

/** A mapping that can be changed. Its values stay nodes until they are reached, so a patch costs only its paths. */
class Draft {
  readonly node: Mapping;
  #entries: Map<string, unknown> | undefined;

  constructor(node: Mapping) {
    this.node = node;
  }

  get entries(): Map<string, unknown> {
    return (this.#entries ??= new Map(this.node.keys.map((key, index) => [key, this.node.values[index]])));
  }

  get(key: string): unknown {
    const value = thaw(this.entries.get(key));
    if (value !== undefined) this.entries.set(key, value);
    return value;
  }

  freeze(): Mapping {
    const entries = this.#entries;
    return entries
      ? new Mapping([...entries.keys()], Array.from(entries.values(), freeze), entries.size === 0, this.node.offset)
      : this.node;
  }
}

function thaw(value: unknown): unknown {
  if (value instanceof Mapping) return new Draft(value);
  if (value instanceof Sequence) return value.items.map(thaw);
  return isNull(value as Node) ? null : value;
}

function freeze(value: unknown): Node {
  if (value instanceof Draft) return value.freeze();
  return Array.isArray(value) ? new Sequence(value.map(freeze), value.length === 0) : fromValue(value);
}

const NODES: JsonModel<Draft> = {
  isMap: (value) => value instanceof Draft,
  get: (draft, key) => draft.get(key),
  set: (draft, key, value) => draft.entries.set(key, value),
  remove: (draft, key) => draft.entries.delete(key),
  values: (draft) => Array.from(draft.entries.values(), thaw),
  clone: (value) => thaw(freeze(value)),
  equal: (a, b) => jsonEqual(toValue(freeze(a), 'kustomize'), toValue(freeze(b), 'kustomize')),
};

export type NodeOperations = readonly JsonPatchOperation[];

/** Turns the values of a patch into nodes. */
export function toOperations(patch: unknown): NodeOperations {
  if (!Array.isArray(patch) || patch.some((operation) => typeof operation !== 'object' || Array.isArray(operation))) {
    throw new NodeError('a JSON patch must be a list of operations');
  }
  return patch.map(
    (operation: Record<string, unknown> | null) =>
      ({ ...operation, value: throughJson(fromValue(operation?.value), 'yaml') }) as JsonPatchOperation,
  );
}

/** Patches an object that has been `throughJson`, and gives one that need not go through it again. */
export function applyOperations(object: Mapping, operations: NodeOperations): Mapping {
  const patched = freeze(patchInPlace(new Draft(object), operations, NODES));
  if (patched.shape !== 'mapping') throw new NodeError('a JSON patch must leave an object');
  return patched;
}
