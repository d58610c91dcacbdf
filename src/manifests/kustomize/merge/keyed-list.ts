import { fieldOf, isEmpty, type Node, textOf } from '../../yaml/node.ts';

/** An item that may be in several lists, where a change to it shows in all. */
export interface Item {
  node: Node;
}

interface Slot {
  item: Item | undefined;
}

/** Shorter lists are searched faster than they are indexed. */
const INDEX_FROM = 16;

/** The text of an item's merge key; scalars, whose key is '', are their own. */
export function keyText(node: Node, key: string): string | undefined {
  const field = key === '' ? node : fieldOf(node, key);
  return field && textOf(field);
}

/** A list being merged, whose items are found by their merge keys without reading them all. */
export class KeyedList {
  readonly #slots: Slot[] = [];
  readonly #mainKey: string;
  #index: Map<string | undefined, Slot[]> | undefined;
  #blanks: Slot[] = [];

  constructor(nodes: readonly Node[], mainKey: string) {
    this.#mainKey = mainKey;
    for (const node of nodes) this.append({ node });
  }

  items(): Item[] {
    const items: Item[] = [];
    for (const { item } of this.#slots) if (item) items.push(item);
    return items;
  }

  append(item: Item): void {
    const slot = { item };
    this.#slots.push(slot);
    if (isEmpty(item.node) && item.node.shape !== 'sequence') this.#blanks.push(slot);
    if (this.#index) this.#file(slot);
  }

  #file(slot: Slot): void {
    const text = slot.item && keyText(slot.item.node, this.#mainKey);
    if (!this.#index!.get(text)?.push(slot)) this.#index!.set(text, [slot]);
  }

  #candidates(keys: readonly string[], values: readonly string[]): readonly Slot[] {
    if (this.#slots.length < INDEX_FROM || keys[0] !== this.#mainKey || !values[0]) return this.#slots;
    if (!this.#index) {
      this.#index = new Map();
      for (const slot of this.#slots) this.#file(slot);
    }
    return this.#index.get(values[0]) ?? [];
  }

  /** The first item that has exactly these values. */
  find(keys: readonly string[], values: readonly string[]): Item | undefined {
    for (const { item } of this.#candidates(keys, values)) {
      if (item && keys.every((key, index) => keyText(item.node, key) === values[index])) return item;
    }
    return undefined;
  }

  /**
   * Puts `replacement` in the place of each matching item, or at the end; without one, removes them. An empty value
   * matches any, a key with no value is not compared, and null and empty items are dropped on the way.
   */
  set(keys: readonly string[], values: readonly string[], replacement: Item | undefined): void {
    if (this.#blanks.length > 0) {
      for (const slot of this.#blanks) slot.item = undefined;
      this.#blanks = [];
    }
    let found = false;
    for (const slot of values.length === 0 ? this.#slots : this.#candidates(keys, values)) {
      const node = slot.item?.node;
      if (node === undefined) continue;
      if (values.length === 0) slot.item = undefined;
      else if (matches(node, keys, values)) {
        slot.item = replacement;
        found = true;
      }
    }
    if (!found && replacement && !(replacement.node.shape === 'scalar' && replacement.node.tag === 'null'))
      this.append(replacement);
  }
}

function matches(node: Node, keys: readonly string[], values: readonly string[]): boolean {
  if (keys[0] === '') return textOf(node) === values[0];
  return (
    node.shape === 'mapping' &&
    values.every((value, index) =>
      value === '' ? node.keys.includes(keys[index]) : keyText(node, keys[index]) === value,
    )
  );
}
