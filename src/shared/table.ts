// A hash table of named nodes in the heap: one writer, any number of readers.
// A table is known by its holder, the word that points to it. Entries never move within a table: it is copied to be
// resized, so a reader always finds a node that is present throughout its read.
import type { HeapWriter } from './heap-writer.ts';
import { type Heap, SEED } from './heap.ts';

// A node. Its first word is its value, so its own address is the holder of what it points to.
const HASH = 1;
/** Two words for the writer's own use. */
export const MARK: number = 2;
export const EXTRA: number = 3;
const LENGTH = 4;
const NAME = 5;

// A table: three counts, then a node and its hash for each slot.
const CAPACITY = 0;
const LIVE = 1;
const USED = 2;
const SLOTS = 3;
const REMOVED = -1;

function hashOf(heap: Heap, name: string): number {
  let hash = heap.words[SEED];
  for (let i = 0; i < name.length; i++) {
    hash = Math.imul(hash ^ name.charCodeAt(i), 0x5bd1e995);
    hash ^= hash >>> 15;
  }
  return hash;
}

function isNamed({ words, chars }: Heap, node: number, name: string): boolean {
  if (words[node + LENGTH] !== name.length) return false;
  const start = (node + NAME) * 2;
  for (let i = 0; i < name.length; i++) if (chars[start + i] !== name.charCodeAt(i)) return false;
  return true;
}

/** The node with this name, or 0. */
export function find(heap: Heap, holder: number, name: string): number {
  const table = heap.load(holder);
  if (table === 0) return 0;
  const hash = hashOf(heap, name);
  const mask = heap.words[table + CAPACITY] - 1;
  for (let slot = hash & mask; ; slot = (slot + 1) & mask) {
    const at = table + SLOTS + slot * 2;
    const node = heap.load(at);
    if (node === 0) return 0;
    if (node !== REMOVED && heap.words[at + 1] === hash && isNamed(heap, node, name)) return node;
  }
}

/** A node that is removed and added again during the call may appear twice. */
export function nodesOf(heap: Heap, holder: number): number[] {
  const table = heap.load(holder);
  const nodes: number[] = [];
  const end = table === 0 ? 0 : table + SLOTS + heap.words[table + CAPACITY] * 2;
  for (let at = table + SLOTS; at < end; at += 2) {
    const node = heap.load(at);
    if (node > 0) nodes.push(node);
  }
  return nodes;
}

export function sizeOf(heap: Heap, holder: number): number {
  const table = heap.load(holder);
  return table === 0 ? 0 : heap.words[table + LIVE];
}

export function createNode(heap: HeapWriter, name: string, value: number): number {
  const node = heap.allocate(NAME + ((name.length + 1) >>> 1));
  const { words, chars } = heap;
  words[node] = value;
  words[node + HASH] = hashOf(heap, name);
  words[node + MARK] = words[node + EXTRA] = 0;
  words[node + LENGTH] = name.length;
  for (let i = 0, start = (node + NAME) * 2; i < name.length; i++) chars[start + i] = name.charCodeAt(i);
  return node;
}

/** The node must not be in this table already. It may be in others. */
export function insert(heap: HeapWriter, holder: number, node: number): void {
  let table = heap.words[holder];
  if (table === 0 || (heap.words[table + USED] + 1) * 4 > heap.words[table + CAPACITY] * 3)
    table = rebuild(heap, holder);
  heap.publish(vacancy(heap.words, table, heap.words[node + HASH]), node);
}

/** The address of the slot that holds this node, or 0. It may be asked of a block that has been freed since. */
export function slotOf({ words }: HeapWriter, holder: number, node: number): number {
  const table = words[holder];
  if (table === 0) return 0;
  const mask = words[table + CAPACITY] - 1;
  for (let slot = words[node + HASH] & mask; ; slot = (slot + 1) & mask) {
    const at = table + SLOTS + slot * 2;
    if (words[at] === node) return at;
    if (words[at] === 0) return 0;
  }
}

/** The node must be in this table. */
export function remove(heap: HeapWriter, holder: number, node: number): void {
  const { words } = heap;
  const table = words[holder];
  heap.publish(slotOf(heap, holder, node), REMOVED);
  const live = --words[table + LIVE];
  if (live === 0) {
    heap.publish(holder, 0);
    heap.retire(table);
  } else if (live * 16 < words[table + CAPACITY] - 1) {
    rebuild(heap, holder);
  }
}

/** Takes a slot for this hash and returns its address; the caller writes the node. */
function vacancy(words: Int32Array, table: number, hash: number): number {
  const mask = words[table + CAPACITY] - 1;
  let slot = hash & mask;
  while (words[table + SLOTS + slot * 2] > 0) slot = (slot + 1) & mask;
  const at = table + SLOTS + slot * 2;
  if (words[at] === 0) words[table + USED]++;
  words[table + LIVE]++;
  words[at + 1] = hash;
  return at;
}

function rebuild(heap: HeapWriter, holder: number): number {
  const old = heap.words[holder];
  let capacity = 2;
  while (capacity < (sizeOf(heap, holder) + 1) * 2) capacity *= 2;
  const table = heap.allocate(SLOTS + capacity * 2);
  const { words } = heap;
  words.fill(0, table, table + SLOTS + capacity * 2);
  words[table + CAPACITY] = capacity;
  if (old !== 0) {
    for (let at = old + SLOTS, end = at + words[old + CAPACITY] * 2; at < end; at += 2) {
      if (words[at] > 0) words[vacancy(words, table, words[at + 1])] = words[at];
    }
    heap.retire(old);
  }
  heap.publish(holder, table);
  return table;
}
