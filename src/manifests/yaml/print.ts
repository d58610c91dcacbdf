// Prints as kubectl and kustomize do: sorted keys, block style, and lines broken past column 80.
import { KubeloomError } from '../../api/errors.ts';
import { compareKeys } from './key-order.ts';
import { Output } from './output.ts';
import { childrenOf, type Mapping, type Node, type Scalar, type Sequence } from './node.ts';
import { formatFloat, mayBeTyped } from './resolve.ts';
import { naturalStyle, scalarText } from './scalar-text.ts';
import { NodeError } from './source.ts';
import { type Dialect, dialectInside, duplicateKey, fromValue, keysOf, scalarValue } from './value.ts';

const WIDTH = 80;
const MAX_SIMPLE_KEY_BYTES = 128;
/** A line feed and each common indentation. */
const MARGINS = Array.from({ length: 64 }, (_, indent) => '\n'.padEnd(1 + indent));
const [NEWLINE, DASH, COLON, QUESTION] = Buffer.from('\n-:?');

/** Prints values as YAML documents, byte for byte as `kubectl -o yaml` and kustomize print them. */
export function printYaml(values: readonly unknown[]): string {
  try {
    const printer = new Printer();
    for (const value of values) printer.document(fromValue(value));
    return printer.toBytes().toString();
  } catch (error) {
    throw error instanceof NodeError ? new KubeloomError('INVALID_YAML', `Cannot print YAML: ${error.message}`) : error;
  }
}

export function printNode(node: Node): string {
  const printer = new Printer();
  printer.document(node);
  return printer.toBytes().toString();
}

/** Each method starts where its first character goes, and leaves its last line unended. */
export class Printer {
  readonly #out = new Output();
  #started = false;
  /** After a block scalar that ends in a Unicode line separator, no line feed is printed. */
  #lineEnded = false;

  toBytes(): Buffer {
    return this.#out.toBytes();
  }

  document(node: Node): void {
    if (this.#started) this.#out.text('---\n');
    this.#started = true;
    if (node.shape === 'scalar') this.#scalar(node, 'kustomize', 0, 2);
    else this.#collection(node, 'kustomize', 0);
    this.#newLine(0);
  }

  #newLine(indent: number): void {
    if (this.#lineEnded) this.#out.text(' '.repeat(indent));
    else this.#out.put(NEWLINE, indent);
    this.#lineEnded = false;
  }

  #collection(node: Mapping | Sequence, outer: Dialect, indent: number): void {
    const dialect = dialectInside(node, outer);
    const { length } = childrenOf(node);
    if (length === 0) return this.#out.text(node.shape === 'mapping' ? '{}' : '[]');
    if (node.shape === 'mapping') {
      const keys = keysOf(node, dialect);
      const order = sortedIndexes(node);
      for (let position = 0; position < length; position++) {
        const index = order === undefined ? position : order[position];
        if (position > 0) this.#newLine(indent);
        this.#entry(keys[index], node.values[index], dialect, indent);
      }
    } else {
      for (let index = 0; index < length; index++) {
        if (index > 0) this.#newLine(indent);
        this.#after(DASH, node.items[index], dialect, indent);
      }
    }
  }

  /** A node after `- `, or after the `: ` of a long key. */
  #after(indicator: number, node: Node, dialect: Dialect, indent: number): void {
    this.#out.put(indicator, 1);
    if (node.shape === 'scalar') this.#scalar(node, dialect, indent + 2, indent + 2);
    else this.#collection(node, dialect, indent + 2);
  }

  #entry(key: string, value: Node, dialect: Dialect, indent: number): void {
    const out = this.#out;
    let width = key.length;
    if (width > MAX_SIMPLE_KEY_BYTES || mayBeTyped(key) || !out.word(key)) {
      if (/[\n\r\u2028\u2029]/.test(key) || Buffer.byteLength(key) > MAX_SIMPLE_KEY_BYTES) {
        out.put(QUESTION, 1);
        this.#string(key, indent + 2, indent + 2, WIDTH);
        this.#newLine(indent);
        return this.#after(COLON, value, dialect, indent);
      }
      width = this.#string(key, 0, 0, Infinity);
    }
    if (value.shape === 'scalar') {
      out.put(COLON, 1);
      return this.#scalar(value, dialect, indent + width + 2, indent + 2);
    }
    const inner = value.shape === 'mapping' ? indent + 2 : indent;
    const empty = childrenOf(value).length === 0;
    out.put(COLON, empty ? 1 : 0);
    if (!empty) out.put(NEWLINE, inner);
    this.#collection(value, dialect, inner);
  }

  #scalar(node: Scalar, dialect: Dialect, column: number, indent: number): void {
    const value = scalarValue(node, dialect);
    if (typeof value !== 'string')
      this.#out.text(typeof value === 'number' && !Number.isSafeInteger(value) ? formatFloat(value) : String(value));
    else if (mayBeTyped(value) || !this.#out.word(value)) this.#string(value, column, indent, WIDTH);
  }

  /** Gives the number of characters written. */
  #string(value: string, column: number, indent: number, width: number): number {
    const style = naturalStyle(value, mayBeTyped(value));
    if (style === 'double' && value.includes('\x85')) {
      // On its way to YAML the text is JSON that is read as YAML, where U+0085 is a line break and so is folded.
      const folded = value.replace(/(?<! ) *\x85[ \x85]*/g, (run) => '\n'.repeat(run.split('\x85').length - 2) || ' ');
      return this.#string(folded, column, indent, width);
    }
    const text = scalarText(value, style, column, MARGINS[indent] ?? '\n'.padEnd(1 + indent), width);
    this.#out.text(text);
    this.#lineEnded = style === 'literal' && (value.charCodeAt(value.length - 1) | 1) === 0x2029;
    return text.length;
  }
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
