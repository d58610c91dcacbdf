export interface Delayed {
  dueAt: number;
  /** Its place in the heap, or -1. */
  heapIndex: number;
}

/** A binary min-heap whose entries know their place, so that a delay can be moved or cancelled and leave nothing behind. */
export class DelayHeap<T extends Delayed> {
  readonly #entries: T[] = [];

  get first(): T | undefined {
    return this.#entries.length === 0 ? undefined : this.#entries[0];
  }

  set(entry: T, dueAt: number): void {
    entry.dueAt = dueAt;
    this.#settle(entry, entry.heapIndex < 0 ? this.#entries.length : entry.heapIndex);
  }

  delete(entry: T): void {
    if (entry.heapIndex < 0) return;
    const last = this.#entries.pop()!;
    if (last !== entry) this.#settle(last, entry.heapIndex);
    entry.heapIndex = -1;
  }

  #settle(entry: T, index: number): void {
    const entries = this.#entries;
    for (let parent; index > 0 && entries[(parent = (index - 1) >> 1)].dueAt > entry.dueAt; index = parent) {
      this.#place(entries[parent], index);
    }
    for (let child; (child = index * 2 + 1) < entries.length; index = child) {
      if (child + 1 < entries.length && entries[child + 1].dueAt < entries[child].dueAt) child++;
      if (entries[child].dueAt >= entry.dueAt) break;
      this.#place(entries[child], index);
    }
    this.#place(entry, index);
  }

  #place(entry: T, index: number): void {
    this.#entries[index] = entry;
    entry.heapIndex = index;
  }
}
