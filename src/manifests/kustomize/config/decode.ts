// Reads settings as Go's JSON decoder fills a struct: field names in any case, and null as absent.
import { describeNode, EMPTY_MAPPING, isNull, type Mapping, type Node, Scalar } from '../../yaml/node.ts';
import { parseDocuments } from '../../yaml/parser.ts';
import { formatFloat } from '../../yaml/resolve.ts';
import { NodeError, Source } from '../../yaml/source.ts';
import { keysOf, scalarValue, toValue } from '../../yaml/value.ts';

/**
 * `strict` refuses unknown fields and numbers in place of strings, as for a kustomization file. `known` refuses only
 * the first, and `lenient` neither.
 */
type Strictness = 'strict' | 'known' | 'lenient';
export type Decoder<T> = (node: Node, strictness: Strictness, field: string) => T;
export type Decoded<D> = D extends Decoder<infer T> ? T : never;

const wrongType = (node: Node, field: string, wanted: string): NodeError =>
  new NodeError(`${field || 'the file'} must be ${wanted}, not ${describeNode(node)}`, node);

export const text: Decoder<string> = (node, strictness, field) => {
  if (node.shape !== 'scalar') throw wrongType(node, field, 'a string');
  const value = scalarValue(node, 'kubectl') ?? '';
  if (typeof value === 'string') return value;
  if (strictness === 'strict') throw new NodeError(`${field} must be a string; put quotes around it`, node);
  return typeof value === 'number' && node.tag === 'float' ? formatFloat(shortestFloat32(value)) : String(value);
};

/** A float that stands in for a string goes through 32 bits. */
function shortestFloat32(value: number): number {
  const single = Math.fround(value);
  for (let digits = 1; ; digits++) {
    const rounded = Number(single.toPrecision(digits));
    if (Math.fround(rounded) === single) return rounded;
  }
}

export const boolean: Decoder<boolean> = (node, _, field) => {
  const value = node.shape === 'scalar' ? scalarValue(node, 'kubectl') : undefined;
  if (typeof value !== 'boolean') throw new NodeError(`${field} must be true or false`, node);
  return value;
};

export const integer: Decoder<number | bigint> = (node, _, field) => {
  const value = node.shape === 'scalar' ? scalarValue(node, 'kubectl') : undefined;
  if (typeof value !== 'bigint' && !Number.isSafeInteger(value))
    throw new NodeError(`${field} must be an integer`, node);
  return value as number | bigint;
};

function mapping(node: Node, field: string): Mapping {
  if (node.shape === 'mapping') return node;
  if (isNull(node)) return EMPTY_MAPPING;
  throw wrongType(node, field, 'a mapping');
}

export const anyObject: Decoder<Record<string, unknown>> = (node, _, field) =>
  toValue(mapping(node, field), 'kubectl') as Record<string, unknown>;

export const list =
  <T>(item: Decoder<T>): Decoder<T[]> =>
  (node, strictness, field) => {
    if (node.shape !== 'sequence') throw wrongType(node, field, 'a list');
    return node.items.map((child, index) => item(child, strictness, `${field}[${index}]`));
  };

export const texts = list(text);

export const textMap: Decoder<ReadonlyMap<string, string>> = (node, strictness, field) => {
  const map = mapping(node, field);
  return new Map(
    keysOf(map, 'kubectl').map((key, index) => [key, text(map.values[index], strictness, `${field}.${key}`)]),
  );
};

export function struct<Fields extends Record<string, Decoder<unknown>>>(
  fields: Fields,
): Decoder<{ [Name in keyof Fields]?: Decoded<Fields[Name]> }> {
  const nameOf = (key: string): string | undefined =>
    Object.hasOwn(fields, key) ? key : Object.keys(fields).find((name) => name.toLowerCase() === key.toLowerCase());
  return (node, strictness, field) => {
    const map = mapping(node, field);
    const prefix = field === '' ? '' : `${field}.`;
    const chosen = new Map<string, number>();
    map.keys.forEach((key, index) => {
      const name = nameOf(key);
      if (name === undefined && strictness !== 'lenient')
        throw new NodeError(`unknown field ${prefix}${key}`, map.values[index]);
      // Of two spellings, Go keeps the one that sorts last.
      if (name !== undefined && key >= map.keys[chosen.get(name) ?? index]) chosen.set(name, index);
    });
    const result: Record<string, unknown> = {};
    for (const [name, index] of chosen) {
      if (!isNull(map.values[index])) result[name] = fields[name](map.values[index], strictness, prefix + name);
    }
    return result as { [Name in keyof Fields]?: Decoded<Fields[Name]> };
  };
}

/** Decodes the first document of a file of settings; kustomize reads no others. */
export function decodeFile<T>(
  content: string | Uint8Array,
  name: string,
  decode: (root: Node, source: Source) => T,
): T {
  const source = new Source(content, name);
  const [root = new Scalar('', 'null')] = parseDocuments(source, 'first');
  return source.reading(() => decode(root, source));
}

/** Reads a file that kustomize takes as JSON if it starts with a brace, and otherwise as YAML. */
export function readJsonOrYaml(content: string | Uint8Array, name: string): Record<string, unknown> {
  if (content[0] !== '{' && content[0] !== 123)
    return decodeFile(content, name, (root) => anyObject(root, 'lenient', ''));
  try {
    return JSON.parse(Buffer.from(content).toString()) as Record<string, unknown>;
  } catch {
    throw new NodeError(`${name} starts with "{" but is not valid JSON`);
  }
}
