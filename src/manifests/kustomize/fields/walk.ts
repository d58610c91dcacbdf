import {
  EMPTY_MAPPING,
  EMPTY_SEQUENCE,
  isNull,
  type Mapping,
  type Node,
  Scalar,
  type Sequence,
  textOf,
} from '../../yaml/node.ts';
import type { Tag } from '../../yaml/resolve.ts';
import { NodeError } from '../../yaml/source.ts';
import type { FieldSpec, FieldSpecs, Step } from '../config/field-specs.ts';
import { selects } from '../config/gvk.ts';
import { perType } from '../resources/resource.ts';
import type { ResourceType } from '../schema/schema.ts';

/** What a missing field starts as, where the spec asks to create it: a mapping, or a scalar of this type. */
type Blank = 'mapping' | Tag;

export type Change = (field: Node) => Node;

/** Changes each field that the spec names, through any lists on the way. */
export function editFields(object: Mapping, spec: FieldSpec, change: Change, blank?: Blank): Mapping {
  try {
    return descend(object, spec.steps, 0, change, spec.create ? blank : undefined) as Mapping;
  } catch (error) {
    throw error instanceof NodeError ? new NodeError(`${spec.path}: ${error.message}`, error.node) : error;
  }
}

function descend(node: Node, steps: readonly Step[], depth: number, change: Change, blank: Blank | undefined): Node {
  if (depth === steps.length) return change(node);
  if (node.shape === 'sequence') return descendEach(node, steps, depth, change, blank);
  if (node.shape === 'scalar') {
    if (node.tag === 'null') return node;
    throw new NodeError(`expected a mapping or a list above ${steps[depth].key} but found a scalar`, node);
  }
  const { key, isList, valid } = steps[depth];
  if (!valid) throw new NodeError(`a field spec cannot have the step '${key}'`, node);
  const index = node.indexOf(key);
  if (index < 0 && (isList || blank === undefined)) return node;

  let child = index < 0 ? undefined : node.values[index];
  if (child === undefined || isNull(child)) {
    if (isList) child = EMPTY_SEQUENCE;
    else if (blank === 'mapping' || (blank !== undefined && depth < steps.length - 1)) child = EMPTY_MAPPING;
    else if (blank !== undefined) child = new Scalar(textOf(child), child ? blank : 'none');
  }
  const changed = descend(child!, steps, depth + 1, change, blank);
  return index < 0 ? node.with(key, changed) : node.withValueAt(index, changed);
}

// A closure inside `descend` would cost an allocation on every call, list or not.
const descendEach = (
  list: Sequence,
  steps: readonly Step[],
  depth: number,
  change: Change,
  blank: Blank | undefined,
): Node => list.map((item) => descend(item, steps, depth, change, blank));

/** The specs that apply to each kind. */
export const specsByType = (specs: FieldSpecs): ((type: ResourceType) => FieldSpecs) =>
  perType((type) => specs.filter((spec) => selects(spec, type)));

/** Changes the fields that any of the specs name. */
export function editAll(object: Mapping, specs: FieldSpecs, change: Change, blank?: Blank): Mapping {
  let edited = object;
  for (let index = 0; index < specs.length; index++) edited = editFields(edited, specs[index], change, blank);
  return edited;
}
