import { MAX_TIMER_MS } from '../api/duration.ts';
import { ConfigError } from '../api/errors.ts';

export interface RateLimitOptions {
  /** Requests a second, over all threads together. */
  qps: number;
  /** How many requests may go at once after a quiet time. Default: one second's worth. */
  burst?: number;
}

// Nanoseconds. The bucket is one number, the time at which it is full again, so one compare-and-swap takes a token.
const FULL_AT = 0;
const INTERVAL = 1;
const CAPACITY = 2;

/**
 * A token bucket that threads share. Each thread queues its own callers and reserves a token only for the first,
 * so callers that give up, and threads that die, leave no debt behind.
 */
export class SharedRateLimit {
  readonly buffer: SharedArrayBuffer;
  readonly #cells: BigInt64Array;
  readonly #waiting = new Set<() => void>();
  #timer: NodeJS.Timeout | undefined;

  static create({ qps, burst = Math.ceil(qps) }: RateLimitOptions): SharedRateLimit {
    if (!Number.isFinite(qps) || qps < 0.001) {
      throw new ConfigError(`rateLimit.qps must be a number of at least 0.001, not ${qps}`);
    }
    if (!Number.isInteger(burst) || burst < 1 || burst / qps > 1e9) {
      throw new ConfigError(`rateLimit.burst must be a positive integer within reach of qps, not ${burst}`);
    }
    const limit = new SharedRateLimit(new SharedArrayBuffer(3 * BigInt64Array.BYTES_PER_ELEMENT));
    limit.#cells[INTERVAL] = BigInt(Math.ceil(1e9 / qps));
    limit.#cells[CAPACITY] = limit.#cells[INTERVAL] * BigInt(burst);
    return limit;
  }

  constructor(buffer: SharedArrayBuffer) {
    this.buffer = buffer;
    this.#cells = new BigInt64Array(buffer);
  }

  /** Calls `proceed` when it has a token: at once, or after this thread's earlier callers. */
  enqueue(proceed: () => void): void {
    this.#waiting.add(proceed);
    if (!this.#timer) this.#serve();
  }

  withdraw(proceed: () => void): void {
    this.#waiting.delete(proceed);
    if (this.#waiting.size > 0) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #serve(): void {
    while (this.#waiting.size > 0 && !this.#timer) {
      const wait = this.#reserve();
      if (wait <= 0) this.#releaseFirst();
      else this.#timer = setTimeout(() => this.#onToken(), Math.min(Math.ceil(wait), MAX_TIMER_MS));
    }
  }

  #onToken(): void {
    this.#timer = undefined;
    this.#releaseFirst();
    this.#serve();
  }

  #releaseFirst(): void {
    const [first] = this.#waiting;
    this.#waiting.delete(first);
    first();
  }

  /** Takes a token, and returns the milliseconds until it may be used. */
  #reserve(): number {
    const cells = this.#cells;
    for (;;) {
      const now = process.hrtime.bigint();
      const fullAt = Atomics.load(cells, FULL_AT);
      const next = (fullAt > now ? fullAt : now) + cells[INTERVAL];
      if (Atomics.compareExchange(cells, FULL_AT, fullAt, next) === fullAt) {
        return Number(next - cells[CAPACITY] - now) / 1e6;
      }
    }
  }
}
