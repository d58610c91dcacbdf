// Prints as kubectl and kustomize do: sorted keys, block style, and lines broken past column 80.
import { KubeloomError } from '../../api/errors.ts';
import { compareKeys } from './key-order.ts';
import { Mapping, type Node, Scalar, type Sequence } from './node.ts';
import { formatFloat, mayBeTyped } from './resolve.ts';
import { naturalStyle, scalarText } from './scalar-text.ts';
import { NodeError } from './source.ts';
import { type Dialect, dialectInside, duplicateKey, fromValue, keysOf, scalarValue } from './value.ts';

const WIDTH = 80;
const MAX_SIMPLE_KEY_BYTES = 128;
/** Text with nothing to quote or to break. */
const WORD = /^\w[\w./-]*$/;
/** A line feed and the indentation of each common depth. */
const MARGINS = Array.from({ length: 40 }, (_, depth) => '\n'.padEnd(1 + 2 * depth));

/** Follows a block scalar that ends in a Unicode line separator, after which no line feed is printed. */
const LINE_ENDED = '\0';

const marginAt = (depth: number): string => MARGINS[depth] ?? '\n'.padEnd(1 + 2 * depth);

/** Prints values as YAML documents, byte for byte as `kubectl -o yaml` and kustomize print them. */
export function printYaml(values: readonly unknown[]): string {
  try {
    return values.map((value) => printNode(fromValue(value))).join('---\n');
  } catch (error) {
    throw error instanceof NodeError ? new KubeloomError('INVALID_YAML', `Cannot print YAML: ${error.message}`) : error;
  }
}

export function printNode(node: Node): string {
  const text = node instanceof Scalar ? scalar(node, 'kustomize', 0, 1) : collection(node, 'kustomize', 0);
  return text.includes(LINE_ENDED) ? `${text}\n`.replaceAll(`${LINE_ENDED}\n`, '') : `${text}\n`;
}

/** Starts where the first entry goes, and leaves the last line unended. */
function collection(node: Mapping | Sequence, outer: Dialect, depth: number): string {
  const dialect = dialectInside(node, outer);
  const margin = marginAt(depth);
  let text = '';
  if (!(node instanceof Mapping)) {
    const { items } = node;
    for (let index = 0; index < items.length; index++) {
      text += (index === 0 ? '- ' : `${margin}- `) + nested(items[index], dialect, depth);
    }
    return text || '[]';
  }
  const keys = keysOf(node, dialect);
  const order = sortedIndexes(node);
  for (let position = 0; position < keys.length; position++) {
    const index = order === undefined ? position : order[position];
    if (position > 0) text += margin;
    text += entry(keys[index], node.values[index], dialect, depth);
  }
  return text || '{}';
}

/** A node after `- `, or after the `: ` of a long key. */
const nested = (node: Node, dialect: Dialect, depth: number): string =>
  node instanceof Scalar ? scalar(node, dialect, 2 * depth + 2, depth + 1) : collection(node, dialect, depth + 1);

function entry(key: string, value: Node, dialect: Dialect, depth: number): string {
  let name = key;
  if (key.length > MAX_SIMPLE_KEY_BYTES || !WORD.test(key) || mayBeTyped(key)) {
    if (/[\n\r\u2028\u2029]/.test(key) || Buffer.byteLength(key) > MAX_SIMPLE_KEY_BYTES) {
      return `? ${string(key, 2 * depth + 2, depth + 1, WIDTH)}${marginAt(depth)}: ${nested(value, dialect, depth)}`;
    }
    name = string(key, 0, 0, Infinity);
  }
  if (value instanceof Scalar) return `${name}: ${scalar(value, dialect, 2 * depth + name.length + 2, depth + 1)}`;
  if (value instanceof Mapping) {
    return value.keys.length === 0
      ? `${name}: {}`
      : `${name}:${marginAt(depth + 1)}${collection(value, dialect, depth + 1)}`;
  }
  return value.items.length === 0 ? `${name}: []` : `${name}:${marginAt(depth)}${collection(value, dialect, depth)}`;
}

/** Undefined when the keys are in order already. */
function sortedIndexes(node: Mapping): number[] | undefined {
  const { keys } = node;
  let sorted = 1;
  while (sorted < keys.length && compareKeys(keys[sorted - 1], keys[sorted]) < 0) sorted++;
  if (sorted >= keys.length) return undefined;
  const order = keys.map((_, index) => index).sort((a, b) => compareKeys(keys[a], keys[b]));
  for (let position = 1; position < order.length; position++) {
    if (keys[order[position - 1]] === keys[order[position]]) throw duplicateKey(node, keys[order[position]]);
  }
  return order;
}

function scalar(node: Scalar, dialect: Dialect, column: number, depth: number): string {
  const value = scalarValue(node, dialect);
  if (typeof value === 'string')
    return WORD.test(value) && !mayBeTyped(value) ? value : string(value, column, depth, WIDTH);
  return typeof value === 'number' && !Number.isSafeInteger(value) ? formatFloat(value) : String(value);
}

function string(value: string, column: number, depth: number, width: number): string {
  const style = naturalStyle(value, mayBeTyped(value));
  if (style === 'double' && value.includes('\x85')) {
    // On its way to YAML the text is JSON that is read as YAML, where U+0085 is a line break and so is folded.
    const folded = value.replace(/(?<! ) *\x85[ \x85]*/g, (run) => '\n'.repeat(run.split('\x85').length - 2) || ' ');
    return string(folded, column, depth, width);
  }
  const text = scalarText(value, style, column, marginAt(depth), width);
  const last = value.charCodeAt(value.length - 1);
  return style === 'literal' && (last === 0x2028 || last === 0x2029) ? text + LINE_ENDED : text;
}
