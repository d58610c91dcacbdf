/** A small seeded generator (a Weyl sequence through an integer hash): the same seed gives the same input everywhere. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed + 1, 0x2c1b3c6d);
  }

  /** From 0 up to, but not including, `limit`. */
  below(limit: number): number {
    let bits = (this.#state = (this.#state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x7feb352d);
    bits = Math.imul(bits ^ (bits >>> 15), 0x846ca68b);
    return ((bits ^ (bits >>> 16)) >>> 0) % limit;
  }

  /** Both ends included. */
  between(low: number, high: number): number {
    return low + this.below(high - low + 1);
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)];
  }

  hex(digits: number): string {
    let text = '';
    while (text.length < digits) text += (0x10000 + this.below(0x10000)).toString(16).slice(1);
    return text.slice(0, digits);
  }

  list<T>(low: number, high: number, item: (index: number) => T): T[] {
    const items: T[] = [];
    const count = this.between(low, high);
    while (items.length < count) items.push(item(items.length));
    return items;
  }
}
