// Between nodes and plain values.
import { setKey } from '../patch/json.ts';
import { Mapping, type Node, Scalar, Sequence } from './node.ts';
import { MAX_DEPTH } from './parser.ts';
import { floatOf, formatFloat, integerOf, mayBeTyped, OLD_BOOLEANS, type Tag, tagOf, timestampOf } from './resolve.ts';
import { isBlank } from './scanner.ts';
import { fitsBlock, naturalStyle } from './scalar-text.ts';
import { NodeError } from './source.ts';

type Primitive = string | number | bigint | boolean | null;

/**
 * Whose reading of YAML to follow.
 *
 * - `kubectl`, also kustomize's for its own files: `yes` is a boolean, keys become strings and the last duplicate wins.
 * - `kustomize`, for resources: `yes` is a string, timestamps are rewritten, and duplicate or non-string keys are
 *   errors. kustomize prints a resource and reads it back, which changes some scalars, and differently inside brackets:
 *   there the dialect is `kustomize-flow`.
 */
export type Dialect = 'kubectl' | 'kustomize' | 'kustomize-flow';

export const dialectInside = (node: Mapping | Sequence, dialect: Dialect): Dialect =>
  node.flow && dialect === 'kustomize' ? 'kustomize-flow' : dialect;

export function scalarValue(node: Scalar, dialect: Dialect): Primitive {
  const { text, tag, style } = node;
  if (dialect === 'kubectl') {
    if (tag === 'str') return style === 'plain' && text.length <= 3 ? (OLD_BOOLEANS.get(text) ?? text) : text;
    return tag === 'timestamp' ? text : typedValue(node, tag);
  }
  if (tag === 'str') return style === 'folded' && dialect === 'kustomize' ? refolded(text) : text;
  const implied = tagOf(text);
  if (style === 'tagged' || (tag !== implied && tag !== 'none'))
    return typedValue(node, tag === 'none' ? implied : tag);
  // The tag goes unprinted, so quotes make a string: the scalar's own, or those that brackets force on it.
  if (style !== 'plain' || (dialect === 'kustomize-flow' && (text === '' || text.includes(':')))) return text;
  return typedValue(node, implied);
}

function typedValue(node: Scalar, tag: Tag): Primitive {
  const { text } = node;
  let value: Primitive | undefined;
  switch (tag) {
    case 'int':
      value = integerOf(text);
      break;
    case 'float': {
      const float = Number(integerOf(text) ?? floatOf(text));
      // JSON writes a whole float as an integer, and an integer it then stays.
      if (Number.isFinite(float))
        value = (Number.isInteger(float) && float !== 0 ? integerOf(String(float)) : undefined) ?? float;
      else if (tagOf(text) === 'float') throw new NodeError(`JSON cannot hold the number ${text}`, node);
      break;
    }
    case 'bool':
      if (tagOf(text) === 'bool') value = text[0] === 't' || text[0] === 'T';
      break;
    case 'null':
      if (tagOf(text) === 'null') value = null;
      break;
    case 'timestamp':
      value = timestampOf(text);
      break;
    case 'binary':
      if (/^[A-Za-z\d+/\n]*(?:=\n*){0,2}$/.test(text) && text.replaceAll('\n', '').length % 4 === 0)
        value = Buffer.from(text, 'base64').toString();
      break;
    default:
      value = text;
  }
  if (value === undefined) throw new NodeError(`a field of type !!${tag} holds text that is not of that type`, node);
  return value;
}

/** go-yaml decides whether to double a line break in a `>` scalar by the first line, where it should by the next. */
function refolded(text: string): string {
  if (!text.includes('\n') || !fitsBlock(text, true)) return text;
  const doubled = !isBlank(text.charCodeAt(text.search(/[^\n]/)));
  return text.replace(
    /(?<![^\n])([^ \t\n][^\n]*)(\n+)(?=([^]?))/g,
    (match, line: string, breaks: string, next: string) => {
      const foldsOnReading = next !== '' && next !== ' ' && next !== '\t';
      if (doubled) return foldsOnReading || (next === '' && breaks.length === 1) ? match : `${match}\n`;
      return foldsOnReading ? line + (breaks.slice(1) || ' ') : match;
    },
  );
}

/** A mapping's keys as JSON has them. */
export function keysOf(node: Mapping, dialect: Dialect): readonly string[] {
  if (node.bareKeys === undefined) return node.keys;
  if (dialect !== 'kubectl') {
    const typed = node.bareKeys.find((key) => tagOf(key) !== 'str');
    if (typed === undefined) return node.keys;
    throw new NodeError(
      `the key ${typed} is not a string (kustomize drops the quotes of keys that it writes)`,
      node.get(typed),
    );
  }
  const bare = new Set(node.bareKeys);
  return node.keys.map((key, index) => {
    const value = bare.has(key)
      ? scalarValue(new Scalar(key, tagOf(key), 'plain', node.values[index].offset), dialect)
      : key;
    if (value === null) throw new NodeError('a key cannot be null', node.values[index]);
    return String(value);
  });
}

export const duplicateKey = (node: Mapping, key: string): NodeError =>
  new NodeError(`the key "${key}" appears twice`, node.values[node.keys.lastIndexOf(key)]);

export function toValue(node: Node, outer: Dialect): unknown {
  if (node.shape === 'scalar') return scalarValue(node, outer);
  const dialect = dialectInside(node, outer);
  if (node.shape === 'sequence') return node.items.map((item) => toValue(item, dialect));
  const object: Record<string, unknown> = {};
  const keys = keysOf(node, dialect);
  for (let index = 0; index < keys.length; index++) {
    const key = keys[index];
    if (dialect !== 'kubectl' && (keys.length > 8 ? Object.hasOwn(object, key) : node.indexOf(key) < index))
      throw duplicateKey(node, key);
    setKey(object, key, toValue(node.values[index], dialect));
  }
  return object;
}

/** The scalar that go-yaml would write for a value and read back. */
export function scalarOf(value: Primitive, offset = -1): Scalar {
  if (typeof value === 'string') return new Scalar(value, 'str', naturalStyle(value, mayBeTyped(value)), offset);
  const text = typeof value === 'number' && !Number.isSafeInteger(value) ? formatFloat(value) : String(value);
  return new Scalar(text, tagOf(text), 'plain', offset);
}

const isData = (value: unknown): boolean =>
  value !== undefined && typeof value !== 'function' && typeof value !== 'symbol';

/** Takes what `JSON.stringify` does, and bigints. Nodes inside the value are kept as they are. */
export function fromValue(value: unknown, depth = 0): Node {
  if (typeof value !== 'object' || value === null) return scalarOf((value ?? null) as Primitive);
  if (value instanceof Scalar || value instanceof Mapping || value instanceof Sequence) return value;
  if (depth > MAX_DEPTH) throw new NodeError(`nested more than ${MAX_DEPTH} levels deep, or circular`);
  if ('toJSON' in value && typeof value.toJSON === 'function') return fromValue(value.toJSON(), depth + 1);
  if (Array.isArray(value))
    return new Sequence(
      Array.from(value, (item) => fromValue(isData(item) ? item : null, depth + 1)),
      value.length === 0,
    );
  const record = value as Record<string, unknown>;
  const keys = Object.keys(record).filter((key) => isData(record[key]));
  return new Mapping(
    keys,
    keys.map((key) => fromValue(record[key], depth + 1)),
    keys.length === 0,
  );
}
