import { mayBeTyped, type Tag } from './resolve.ts';

/**
 * YAML as a tree. Nodes never change, so parsed files are shared between builds and an edit copies only the path to
 * it. `offset` is where the node, or the key that holds it, starts in its file. Tell nodes apart by `shape`: `instanceof`
 * is slow until V8 has optimised the code, and then slow to compile, which is most of a thread's first hundred builds.
 */
export type Node = Scalar | Mapping | Sequence;

/** How a scalar was written. `tagged` is any style after an explicit tag, which then decides the type. */
export type Style = 'plain' | 'single' | 'double' | 'literal' | 'folded' | 'tagged';

export class Scalar {
  declare readonly shape: 'scalar';
  declare readonly text: string;
  declare readonly tag: Tag;
  declare readonly style: Style;
  declare readonly offset: number;

  constructor(text: string, tag: Tag, style: Style = 'plain', offset = -1) {
    this.text = text;
    this.tag = tag;
    this.style = style;
    this.offset = offset;
  }
}

export class Sequence {
  declare readonly shape: 'sequence';
  declare readonly items: readonly Node[];
  declare readonly flow: boolean;
  declare readonly offset: number;

  constructor(items: readonly Node[], flow = false, offset = -1) {
    this.items = items;
    this.flow = flow;
    this.offset = offset;
  }

  withItems(items: readonly Node[]): Sequence {
    return items === this.items ? this : new Sequence(items, this.flow, this.offset);
  }

  map(change: (item: Node) => Node): Sequence {
    return this.withItems(mapNodes(this.items, change));
  }
}

/** Keys keep their order, and may repeat: whether that is an error depends on who reads the mapping. */
export class Mapping {
  declare readonly shape: 'mapping';
  declare readonly keys: readonly string[];
  declare readonly values: readonly Node[];
  declare readonly flow: boolean;
  declare readonly offset: number;
  /** The unquoted keys that some YAML version reads as other than a string. */
  declare readonly bareKeys: readonly string[] | undefined;

  constructor(
    keys: readonly string[],
    values: readonly Node[],
    flow = false,
    offset = -1,
    bareKeys?: readonly string[],
  ) {
    this.keys = keys;
    this.values = values;
    this.flow = flow;
    this.offset = offset;
    this.bareKeys = bareKeys;
  }

  /** A mapping with unquoted keys. */
  static of(entries: Iterable<readonly [string, Node]>): Mapping {
    const keys: string[] = [];
    const values: Node[] = [];
    for (const [key, value] of entries) {
      keys.push(key);
      values.push(value);
    }
    return new Mapping(keys, values, false, -1, keys.some(mayBeTyped) ? keys.filter(mayBeTyped) : undefined);
  }

  /** A loop, since the built-in search costs more to call than most mappings do to read. */
  indexOf(key: string): number {
    const { keys } = this;
    for (let index = 0; index < keys.length; index++) if (keys[index] === key) return index;
    return -1;
  }

  get(key: string): Node | undefined {
    const index = this.indexOf(key);
    return index < 0 ? undefined : this.values[index];
  }

  /** Sets a value. A new key is unquoted. */
  with(key: string, value: Node): Mapping {
    const index = this.indexOf(key);
    if (index >= 0) return this.withValueAt(index, value);
    const bareKeys = mayBeTyped(key) ? [...(this.bareKeys ?? []), key] : this.bareKeys;
    return new Mapping(appended(this.keys, key), appended(this.values, value), this.flow, this.offset, bareKeys);
  }

  withValueAt(index: number, value: Node): Mapping {
    if (this.values[index] === value) return this;
    const values = this.values.slice();
    values[index] = value;
    return this.withValues(values);
  }

  withValues(values: readonly Node[]): Mapping {
    return values === this.values ? this : new Mapping(this.keys, values, this.flow, this.offset, this.bareKeys);
  }

  without(key: string): Mapping {
    const index = this.indexOf(key);
    if (index < 0) return this;
    const bareKeys = this.bareKeys?.filter((bare) => bare !== key);
    return new Mapping(
      this.keys.toSpliced(index, 1),
      this.values.toSpliced(index, 1),
      this.flow,
      this.offset,
      bareKeys,
    );
  }

  map(change: (value: Node, index: number) => Node): Mapping {
    return this.withValues(mapNodes(this.values, change));
  }
}

// On the prototypes, `shape` takes no memory in a node.
Object.assign(Scalar.prototype, { shape: 'scalar' });
Object.assign(Sequence.prototype, { shape: 'sequence' });
Object.assign(Mapping.prototype, { shape: 'mapping' });

/** A copy with one more item and no spare room. On short lists the built-in ways cost several times as much. */
export function appended<T>(list: readonly T[], item: T): T[] {
  // oxlint-disable-next-line unicorn/no-new-array
  const copy = new Array<T>(list.length + 1);
  for (let index = 0; index < list.length; index++) copy[index] = list[index];
  copy[list.length] = item;
  return copy;
}

/** Gives back the same array when nothing changed. */
function mapNodes(nodes: readonly Node[], change: (node: Node, index: number) => Node): readonly Node[] {
  let copy: Node[] | undefined;
  for (let index = 0; index < nodes.length; index++) {
    const changed = change(nodes[index], index);
    if (changed !== nodes[index]) (copy ??= nodes.slice())[index] = changed;
  }
  return copy ?? nodes;
}

export const EMPTY_MAPPING = new Mapping([], []);
export const EMPTY_SEQUENCE = new Sequence([]);

export const isNull = (node: Node | undefined): boolean => node?.shape === 'scalar' && node.tag === 'null';

/** Whether a node is missing, null or a collection with nothing in it. */
export const isEmpty = (node: Node | undefined): boolean =>
  node === undefined || (node.shape === 'scalar' ? node.tag === 'null' : childrenOf(node).length === 0);

export const childrenOf = (node: Node): readonly Node[] =>
  node.shape === 'mapping' ? node.values : node.shape === 'sequence' ? node.items : [];

/** The value of a key, if `node` is a mapping that has it. */
export const fieldOf = (node: Node | undefined, key: string): Node | undefined =>
  node?.shape === 'mapping' ? node.get(key) : undefined;

/** A scalar's text as written, `null` included; nothing for other nodes. */
export const textOf = (node: Node | undefined): string => (node?.shape === 'scalar' ? node.text : '');

/** A scalar's text, where null counts as nothing. */
export const stringOf = (node: Node | undefined): string =>
  node?.shape === 'scalar' && node.tag !== 'null' ? node.text : '';

export const describeNode = (node: Node): string =>
  node.shape === 'mapping' ? 'a mapping' : node.shape === 'sequence' ? 'a list' : isNull(node) ? 'null' : 'a scalar';
