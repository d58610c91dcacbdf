// How kustomize writes a field. A new value takes over the quoting of the old one, which can decide its type.
import {
  describeNode,
  fieldOf,
  isNull,
  Mapping,
  type Node,
  Scalar,
  Sequence,
  textOf,
  EMPTY_MAPPING,
} from '../../yaml/node.ts';
import { OLD_BOOLEANS, tagOf } from '../../yaml/resolve.ts';
import { NodeError } from '../../yaml/source.ts';

/**
 * The one node that changes. kustomize puts the same node in each place where it adds a label or annotation to an
 * object, so a later write to one of them shows in all. These belong to one object of one build.
 */
export class LinkedScalar extends Scalar {}

/** Puts `next` in the place of `old`, as it is. */
export function rewrite(old: Node, next: Node): Node {
  if (!(old instanceof LinkedScalar && next.shape === 'scalar')) return next;
  return Object.assign(old, { text: next.text, tag: next.tag, style: next.style });
}

/** A copy that later writes do not reach, and that belongs to no file. */
export function detached(node: Node): Node {
  if (node.shape === 'scalar') return new Scalar(node.text, node.tag, node.style);
  if (node.shape === 'sequence') return new Sequence(node.items.map(detached), node.flow);
  return new Mapping(node.keys, node.values.map(detached), node.flow, -1, node.bareKeys);
}

/** Puts `next` in the place of `old`, in the style of `old`. */
export function overwrite(old: Node, next: Node): Node {
  if (next.shape === 'scalar') {
    const style = old.shape === 'scalar' ? old.style : 'plain';
    return rewrite(old, next.style === style ? next : new Scalar(next.text, next.tag, style, next.offset));
  }
  return withFlow(next, old.shape !== 'scalar' && old.flow);
}

export function withFlow(node: Mapping | Sequence, flow: boolean): Mapping | Sequence {
  if (node.flow === flow) return node;
  return node.shape === 'mapping'
    ? new Mapping(node.keys, node.values, flow, node.offset, node.bareKeys)
    : new Sequence(node.items, flow, node.offset);
}

export const isString = (node: Node): node is Scalar =>
  node.shape === 'scalar' && (node.tag === 'str' || node.tag === 'none');

/** Quotes a string that YAML 1.1 would read as something else. */
export function guarded(node: Node): Node {
  if (!isString(node) || node.style !== 'plain' || node.text === '') return node;
  const tag = tagOf(node.text);
  const ambiguous = tag === 'str' ? node.text.length <= 3 && OLD_BOOLEANS.has(node.text) : tag !== 'timestamp';
  return ambiguous ? rewrite(node, new Scalar(node.text, node.tag, 'double', node.offset)) : node;
}

export function setField(mapping: Mapping, key: string, value: Node): Mapping {
  const index = mapping.indexOf(key);
  return index < 0
    ? mapping.with(key, guarded(value))
    : mapping.withValueAt(index, overwrite(mapping.values[index], value));
}

/** Text whose type follows from where it is put. */
export const untyped = (text: string): Scalar => new Scalar(text, 'none');

export const stringNode = (text: string): Scalar => new Scalar(text, 'str', text.includes('\n') ? 'literal' : 'plain');

export const wrongKind = (node: Node, wanted: string): NodeError =>
  new NodeError(`expected ${wanted} but found ${describeNode(node)}`, node);

export function asScalar(node: Node): Scalar {
  if (node.shape === 'scalar') return node;
  throw wrongKind(node, 'a scalar');
}

/** Null counts as empty. */
export function asMapping(node: Node | undefined): Mapping {
  if (node?.shape === 'mapping') return node;
  if (node === undefined || isNull(node)) return EMPTY_MAPPING;
  throw wrongKind(node, 'a mapping');
}

/** Null counts as empty. */
export function itemsOf(node: Node): readonly Node[] {
  if (node.shape === 'sequence') return node.items;
  if (isNull(node)) return [];
  throw wrongKind(node, 'a list');
}

export const setScalar = (old: Node, next: Scalar): Node => overwrite(asScalar(old), next);

/** Sets `metadata.name` or `metadata.namespace`; nothing removes the field. */
export function setMetadata(object: Mapping, key: string, text: string): Mapping {
  const metadata = asMapping(object.get('metadata'));
  return object.with('metadata', text === '' ? metadata.without(key) : setField(metadata, key, untyped(text)));
}

/** An object's labels or annotations, each as the text it was written with. */
export function metadataMap(object: Mapping, field: 'labels' | 'annotations'): Map<string, string> {
  const map = new Map<string, string>();
  const node = fieldOf(object.get('metadata'), field);
  if (node?.shape === 'mapping') node.keys.forEach((key, index) => map.set(key, textOf(node.values[index])));
  return map;
}

export const stringMapping = (map: ReadonlyMap<string, string>): Mapping =>
  Mapping.of(Array.from(map, ([key, text]) => [key, guarded(stringNode(text))]));

/** Replaces an object's labels or annotations with strings, or removes the field if there are none. */
export function withMetadataMap(
  object: Mapping,
  field: 'labels' | 'annotations',
  map: ReadonlyMap<string, string>,
): Mapping {
  const metadata = asMapping(object.get('metadata'));
  return object.with('metadata', map.size === 0 ? metadata.without(field) : metadata.with(field, stringMapping(map)));
}
