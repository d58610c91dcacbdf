/** The plain queue that a user of the informer writes: one entry for each key, and no key twice at once. */
export class Queue {
  readonly #waiting = new Set<string>();
  readonly #running = new Set<string>();
  readonly #again = new Set<string>();
  /** Kept open, since a new iterator would pass over every deleted entry again. */
  readonly #order = this.#waiting.values();
  readonly #concurrency: number;
  readonly #reconcile: (key: string) => Promise<void>;

  constructor(concurrency: number, reconcile: (key: string) => Promise<void>) {
    this.#concurrency = concurrency;
    this.#reconcile = reconcile;
  }

  add(key: string): void {
    (this.#running.has(key) ? this.#again : this.#waiting).add(key);
    this.#fill();
  }

  #fill(): void {
    while (this.#running.size < this.#concurrency && this.#waiting.size > 0) {
      const key = this.#order.next().value!;
      this.#waiting.delete(key);
      this.#running.add(key);
      void this.#reconcile(key).then(() => {
        this.#running.delete(key);
        if (this.#again.delete(key)) this.#waiting.add(key);
        this.#fill();
      });
    }
  }
}
