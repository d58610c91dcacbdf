import type { Heap } from './heap.ts';

// A block starts with a tag: its size in words, a multiple of 4, and two flags.
// A free block also holds its neighbours in its bin, and repeats its size in its last word.
const FREE = 1;
const PREVIOUS_FREE = 2;
const FLAGS = 3;
const NEXT = 1;
const PREVIOUS = 2;
const BINS = 256;

/** Eight bins for each power of two, so any block of a higher bin fits and wastes little. */
function binOf(size: number): number {
  const units = size >>> 2;
  if (units < 8) return units;
  const shift = 28 - Math.clz32(units);
  return (shift << 3) + (units >>> shift);
}

/**
 * Hands out a heap's blocks in constant time. Free neighbours merge, so objects that drift in size leave nothing behind.
 * No two free blocks are adjacent, and none touches `top`.
 */
export class FreeSpace {
  /** Words handed out, tags included. */
  used: number = 0;
  /** Nothing from here on is in use. */
  top: number;
  readonly #heap: Heap;
  readonly #reserve: (words: number) => void;
  readonly #heads = new Int32Array(BINS);
  readonly #filled = new Int32Array(BINS / 32);

  /** `reserve` makes the heap at least that many words long, or throws. */
  constructor(heap: Heap, start: number, reserve: (words: number) => void) {
    this.#heap = heap;
    this.top = start;
    this.#reserve = reserve;
  }

  allocate(length: number): number {
    const size = (length + 4) & ~3;
    let block = this.#fitting(size);
    if (block === 0) {
      this.#reserve(this.top + size);
      block = this.top;
      this.top += size;
    } else {
      const found = this.#unlink(block);
      if (found > size) this.#link(block + size, found - size);
      else this.#heap.words[block + size] &= ~PREVIOUS_FREE;
    }
    this.#heap.words[block] = size;
    this.used += size;
    return block + 1;
  }

  free(address: number): void {
    const { words } = this.#heap;
    let start = address - 1;
    let end = start + (words[start] & ~FLAGS);
    this.used -= end - start;
    if (words[start] & PREVIOUS_FREE) start -= this.#unlink(start - words[start - 1]);
    if (end === this.top) {
      this.top = start;
      return;
    }
    if (words[end] & FREE) end += this.#unlink(end);
    words[end] |= PREVIOUS_FREE;
    this.#link(start, end - start);
  }

  #fitting(size: number): number {
    const bin = binOf(size);
    const head = this.#heads[bin];
    if (head !== 0 && this.#heap.words[head] > size) return head;
    let mask = -1 << ((bin + 1) & 31);
    for (let group = (bin + 1) >> 5; group < this.#filled.length; group++, mask = -1) {
      const bits = this.#filled[group] & mask;
      if (bits !== 0) return this.#heads[(group << 5) + 31 - Math.clz32(bits & -bits)];
    }
    return 0;
  }

  #link(block: number, size: number): void {
    const { words } = this.#heap;
    const bin = binOf(size);
    const next = this.#heads[bin];
    words[block] = size | FREE;
    words[block + NEXT] = next;
    words[block + PREVIOUS] = 0;
    words[block + size - 1] = size;
    if (next !== 0) words[next + PREVIOUS] = block;
    this.#heads[bin] = block;
    this.#filled[bin >> 5] |= 1 << (bin & 31);
  }

  /** Returns the block's size. */
  #unlink(block: number): number {
    const { words } = this.#heap;
    const size = words[block] & ~FLAGS;
    const next = words[block + NEXT];
    const previous = words[block + PREVIOUS];
    if (next !== 0) words[next + PREVIOUS] = previous;
    if (previous !== 0) {
      words[previous + NEXT] = next;
    } else {
      const bin = binOf(size);
      this.#heads[bin] = next;
      if (next === 0) this.#filled[bin >> 5] &= ~(1 << (bin & 31));
    }
    return size;
  }
}
