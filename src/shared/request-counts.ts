const METHODS = ['GET', 'POST', 'PUT', 'PATCH', 'DELETE'];
/** HTTP status codes have three digits, and 0 stands for no answer. */
const STATUSES = 1000;
/** The pool's places follow these. */
const NAMED = ['main', 'admission'] as const;
const ROW = METHODS.length * STATUSES;

/**
 * Counts API requests by method and status. Each thread writes a row of its own, which its replacement takes over. So
 * the counts outlive a worker, and can be read while it spins.
 */
export class RequestCounts {
  readonly buffer: SharedArrayBuffer;
  /** The API server that this thread last heard from. */
  host: string = '';
  readonly #cells: Float64Array;
  readonly #row: number;

  /** For the main thread. */
  static create(places: number): RequestCounts {
    const bytes = (NAMED.length + places) * ROW * Float64Array.BYTES_PER_ELEMENT;
    return new RequestCounts(new SharedArrayBuffer(bytes), 'main');
  }

  constructor(buffer: SharedArrayBuffer, thread: number | (typeof NAMED)[number]) {
    this.buffer = buffer;
    this.#cells = new Float64Array(buffer);
    this.#row = (typeof thread === 'number' ? NAMED.length + thread : NAMED.indexOf(thread)) * ROW;
  }

  readonly count = (method: string, status: number, host: string): void => {
    this.host = host;
    this.#cells[this.#row + METHODS.indexOf(method) * STATUSES + status]++;
  };

  /** Over all threads. */
  totals(): { method: string; status: number; count: number }[] {
    const totals = [];
    for (let column = 0; column < ROW; column++) {
      let count = 0;
      for (let at = column; at < this.#cells.length; at += ROW) count += this.#cells[at];
      if (count > 0) totals.push({ method: METHODS[Math.floor(column / STATUSES)], status: column % STATUSES, count });
    }
    return totals;
  }
}
