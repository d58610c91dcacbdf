/** Reads that follow each other more closely than this belong to one burst. */
const GAP_MS = 0.4;

/**
 * Runs the work that events leave behind, such as waking workers, once for each burst of them. An event that comes
 * alone has it run at once, which saves a turn of the event loop. A microtask would run after each TLS record.
 */
export class Burst {
  #due: (() => void)[] = [];
  #alone = false;
  #scheduled = false;
  #lastRead = -Infinity;

  /** Tasks run in order, and must not throw. */
  after(task: () => void): void {
    this.#due.push(task);
    if (this.#alone || this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(this.#run);
  }

  beginRead(now: number): void {
    this.#alone = !this.#scheduled && now - this.#lastRead > GAP_MS;
    this.#lastRead = now;
  }

  endRead(): void {
    if (!this.#alone) return;
    this.#alone = false;
    this.#run();
  }

  readonly #run = (): void => {
    const due = this.#due;
    this.#due = [];
    this.#scheduled = false;
    for (const task of due) task();
  };
}
