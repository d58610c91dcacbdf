export interface Delayed {
  /** Its place in the heap, or -1. */
  heapIndex: number;
}

const CHILDREN = 4;

/**
 * A min-heap whose entries know their place, so that a delay can be moved or cancelled and leave nothing behind.
 * It is wide, and keeps the times apart, because a large one spends its time waiting for memory.
 */
export class DelayHeap<T extends Delayed> {
  readonly #entries: T[] = [];
  readonly #times: number[] = [];

  get nextDue(): number {
    return this.#times.length === 0 ? Infinity : this.#times[0];
  }

  /** Takes out the earliest entry, if it is due. */
  takeDue(now: number): T | undefined {
    if (this.nextDue > now) return undefined;
    const [first] = this.#entries;
    this.delete(first);
    return first;
  }

  set(entry: T, dueAt: number): void {
    this.#settle(entry, dueAt, entry.heapIndex < 0 ? this.#entries.length : entry.heapIndex);
  }

  delete(entry: T): void {
    if (entry.heapIndex < 0) return;
    const last = this.#entries.pop()!;
    const dueAt = this.#times.pop()!;
    if (last !== entry) this.#settle(last, dueAt, entry.heapIndex);
    entry.heapIndex = -1;
  }

  #settle(entry: T, dueAt: number, index: number): void {
    const times = this.#times;
    for (let parent; index > 0 && times[(parent = Math.floor((index - 1) / CHILDREN))] > dueAt; index = parent) {
      this.#place(this.#entries[parent], times[parent], index);
    }
    for (let child; (child = index * CHILDREN + 1) < times.length; index = child) {
      const end = Math.min(times.length, child + CHILDREN);
      for (let other = child + 1; other < end; other++) if (times[other] < times[child]) child = other;
      if (times[child] >= dueAt) break;
      this.#place(this.#entries[child], times[child], index);
    }
    this.#place(entry, dueAt, index);
  }

  #place(entry: T, dueAt: number, index: number): void {
    this.#entries[index] = entry;
    this.#times[index] = dueAt;
    entry.heapIndex = index;
  }
}
