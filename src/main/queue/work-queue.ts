import type { KeyQueue } from '../../api/controller-options.ts';
import { KubeloomError } from '../../api/errors.ts';
import type { RateLimiter } from '../../api/rate-limiter.ts';
import { REASON } from '../../api/trigger.ts';
import { type Delayed, DelayHeap } from './delay-heap.ts';

const BACKLOG = REASON.initial | REASON.resync;
const MIN_REMOVALS = 256;

export interface Entry extends Delayed {
  readonly key: string;
  /** An entry is in the key queue exactly while it is `queued`. An `idle` one exists only while it is delayed or failing. */
  state: 'idle' | 'queued' | 'running';
  /** Why the key must run again; not 0 exactly when it is queued, or changed during its run. */
  reasons: number;
  /** Why the current run happens. */
  runReasons: number;
  /** What the pending delay is for. */
  delayReason: number;
  queuedAt: number;
  failures: number;
}

export type Verdict =
  | { type: 'done' }
  | { type: 'requeue'; after: number }
  | { type: 'failed' }
  /** The run did not happen, or was cut short through no fault of its key. */
  | { type: 'undone' };

export const DONE: Verdict = { type: 'done' };

/** One entry for each key, and never two runs of a key at once. It is handed the time and owns no timer. */
export class WorkQueue {
  /** Keys that could run now. */
  depth: number = 0;
  /** Running keys that must run again. */
  dirty: number = 0;
  adds: number = 0;
  retries: number = 0;
  #entries = new Map<string, Entry>();
  #removals = 0;
  readonly #delays = new DelayHeap<Entry>();
  readonly #order: KeyQueue;
  readonly #limiter: RateLimiter;

  constructor(order: KeyQueue, limiter: RateLimiter) {
    this.#order = order;
    this.#limiter = limiter;
  }

  /** When `release` next has something to do. */
  get nextDue(): number {
    return this.#delays.nextDue;
  }

  add(key: string, reasons: number, now: number): void {
    let entry = this.#entries.get(key);
    if (entry === undefined) {
      entry = {
        key,
        state: 'idle',
        reasons: 0,
        runReasons: 0,
        delayReason: 0,
        queuedAt: now,
        failures: 0,
        heapIndex: -1,
      };
      this.#entries.set(key, entry);
    }
    const before = entry.reasons;
    entry.reasons |= reasons;
    if (before === 0) {
      this.adds++;
      entry.queuedAt = now;
      if (entry.state === 'running') this.dirty++;
      else this.#push(entry);
    } else if (entry.state === 'queued' && !(before & ~BACKLOG) && reasons & ~BACKLOG) {
      this.#order.promote?.(key);
    }
  }

  /** Queues the keys whose delay is over, `limit` at most. */
  release(now: number, limit: number = Infinity): void {
    for (let entry; limit-- > 0 && (entry = this.#delays.takeDue(now)) !== undefined;) {
      this.add(entry.key, entry.delayReason, now);
    }
  }

  /** The entry is running until `finish`. */
  take(): Entry | undefined {
    const key = this.depth === 0 ? undefined : this.#order.pop();
    if (key === undefined) return undefined;
    const entry = this.#entries.get(key);
    if (entry?.state !== 'queued') {
      throw new KubeloomError('INVALID_QUEUE', `The queue from newQueue gave '${key}', which was not waiting in it`);
    }
    this.depth--;
    entry.state = 'running';
    entry.runReasons = entry.reasons;
    entry.reasons = 0;
    return entry;
  }

  /** The latest run's verdict replaces any delay that an earlier run asked for. */
  finish(entry: Entry, verdict: Verdict, now: number): void {
    if (entry.reasons !== 0) this.dirty--;
    if (verdict.type === 'undone') {
      entry.reasons |= entry.runReasons;
    } else if (verdict.type === 'failed') {
      this.#backOff(entry, now);
    } else {
      if (entry.failures > 0) this.#limiter.forget(entry.key);
      entry.failures = 0;
      if (verdict.type === 'requeue') this.#delay(entry, now + verdict.after, REASON.requeue);
      else this.#delays.delete(entry);
    }
    entry.state = 'idle';
    if (entry.reasons !== 0) this.#push(entry);
    else if (entry.heapIndex < 0) this.#remove(entry);
  }

  /**
   * Each table that a Map discards points to the next. Once one is in the old generation it keeps them all alive, with
   * their entries, until a full collection. A new Map breaks that chain.
   */
  #remove({ key }: Entry): void {
    this.#entries.delete(key);
    if (++this.#removals < MIN_REMOVALS + this.#entries.size * 4) return;
    this.#removals = 0;
    this.#entries = new Map(this.#entries);
  }

  /** A run that an event brought forward leaves the pending retry alone, so backoff grows with time and not with events. */
  #backOff(entry: Entry, now: number): void {
    entry.failures++;
    const retryPending = entry.heapIndex >= 0 ? entry.delayReason === REASON.retry : entry.reasons & REASON.retry;
    if (!retryPending) this.#delay(entry, now + this.#limiter.when(entry.key, now), REASON.retry);
  }

  #delay(entry: Entry, dueAt: number, reason: number): void {
    if (Number.isNaN(dueAt)) throw new KubeloomError('INVALID_QUEUE', 'rateLimiter.when must return milliseconds');
    this.retries++;
    entry.delayReason = reason;
    this.#delays.set(entry, dueAt);
  }

  #push(entry: Entry): void {
    entry.state = 'queued';
    this.depth++;
    this.#order.push(entry.key, (entry.reasons & ~BACKLOG) !== 0);
  }
}
