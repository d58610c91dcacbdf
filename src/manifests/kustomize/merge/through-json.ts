import { Mapping, type Node, Scalar, Sequence } from '../../yaml/node.ts';
import { formatFloat, mayBeTyped, tagOf } from '../../yaml/resolve.ts';
import { type Dialect, dialectInside, duplicateKey, keysOf, scalarOf, scalarValue } from '../../yaml/value.ts';
import { compareText } from '../config/gvk.ts';
import { LinkedScalar } from '../fields/edit.ts';

/**
 * A node as it is after kustomize has made JSON of it and read that back, directly (`json`) or by way of YAML. Types are
 * then settled and the old quoting is gone, which later edits can tell. Parts that would not change are shared.
 */
export function throughJson(node: Node, form: 'json' | 'yaml', outer: Dialect = 'kustomize'): Node {
  if (node.shape === 'scalar') return form === 'json' ? jsonScalar(node) : yamlScalar(node, outer);
  const dialect = dialectInside(node, outer);
  const convert = (child: Node): Node => throughJson(child, form, dialect);
  if (node.shape === 'sequence') {
    const list = node.map(convert);
    const flow = form === 'json' || list.items.length === 0;
    return list.flow === flow ? list : new Sequence(list.items, flow, list.offset);
  }
  const keys = keysOf(node, dialect);
  const repeated = firstRepeat(keys);
  if (repeated !== undefined) throw duplicateKey(node, repeated);
  const mapping = node.map(convert);
  const flow = form === 'json' || keys.length === 0;
  return mapping.flow === flow && !mapping.bareKeys ? mapping : new Mapping(keys, mapping.values, flow, mapping.offset);
}

function firstRepeat(keys: readonly string[]): string | undefined {
  if (keys.length <= 16) return keys.find((key, index) => keys.indexOf(key) < index);
  const seen = new Set<string>();
  return keys.find((key) => seen.size === seen.add(key).size);
}

const jsonText = (value: unknown): string => (Object.is(value, -0) ? '-0' : String(value));

function jsonScalar(node: Scalar): Scalar {
  const value = node.tag === 'str' ? node.text : scalarValue(node, 'kustomize');
  return typeof value === 'string'
    ? new Scalar(value, 'str', 'double', node.offset)
    : new Scalar(jsonText(value), tagOf(jsonText(value)), 'plain', node.offset);
}

function yamlScalar(node: Scalar, dialect: Dialect): Scalar {
  const { text, tag, style } = node;
  if (tag === 'str' && !(node instanceof LinkedScalar)) {
    // Multi-line text is a string in any style.
    if (style === 'plain' ? !mayBeTyped(text) : style === 'literal' && text.includes('\n')) return node;
  }
  const value = scalarValue(node, dialect);
  // Every number is a float on the way. Those that a float cannot hold are left exact, where kustomize rounds them.
  if (typeof value === 'number' && Math.abs(value) >= 1e6)
    return new Scalar(formatFloat(value), 'float', 'plain', node.offset);
  const next = Object.is(value, -0) ? jsonScalar(node) : scalarOf(value, node.offset);
  return next.text === text && next.tag === tag && next.style === style && !(node instanceof LinkedScalar)
    ? node
    : next;
}

/** JSON as Go writes it: keys in order, and characters that matter to HTML escaped. */
export function goJson(value: unknown, indent = ''): string {
  const write = (value: unknown, margin: string): string => {
    if (typeof value !== 'object' || value === null)
      return typeof value === 'string' ? JSON.stringify(value) : jsonText(value);
    const inner = margin + indent;
    const parts = Array.isArray(value)
      ? value.map((item) => write(item, inner))
      : Object.entries(value)
          .sort(([a], [b]) => compareText(a, b))
          .map(([key, item]) => `${JSON.stringify(key)}:${indent && ' '}${write(item, inner)}`);
    const body = parts.length === 0 ? '' : inner + parts.join(`,${inner}`) + margin;
    return Array.isArray(value) ? `[${body}]` : `{${body}}`;
  };
  return write(value, indent && '\n').replace(
    /[<>&\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
