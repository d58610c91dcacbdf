import { setMaxListeners } from 'node:events';
import { MAX_TIMER_MS } from '../api/duration.ts';

/** Calls that are cancelled together. A reconcile that writes has one, and an AbortSignal costs far more to make and to listen to. */
export class CallGroup {
  readonly calls: Set<Call> = new Set();
  cancelled: { reason: unknown } | undefined;

  cancel(reason: unknown): void {
    this.cancelled ??= { reason };
    for (const call of this.calls) call.cancel(reason);
  }
}

export type Canceller = AbortSignal | CallGroup | undefined;

/**
 * The lifetime of one call across its waits and tries. It does the work of `AbortSignal.any` and
 * `AbortSignal.timeout`, which cost more than the rest of a request.
 */
export class Call {
  readonly #signals: readonly Canceller[];
  #interrupt: ((reason: unknown) => void) | undefined;
  #cancelled: { reason: unknown } | undefined;
  #timer: NodeJS.Timeout | undefined;
  #deadline = Infinity;

  constructor(signals: readonly Canceller[]) {
    this.#signals = signals;
    for (const signal of signals) {
      if (signal instanceof CallGroup) {
        this.#cancelled ??= signal.cancelled;
        signal.calls.add(this);
      } else if (signal) {
        if (signal.aborted) this.cancel(signal.reason);
        // Many calls may share a signal, and each removes its listener: Node's leak warning would be wrong.
        setMaxListeners(0, signal);
        signal.addEventListener('abort', this.#onAbort);
      }
    }
  }

  readonly #onAbort = (event: Event): void => this.cancel((event.target as AbortSignal).reason);

  get remaining(): number {
    return this.#deadline - performance.now();
  }

  /** Only the first use has an effect. */
  limit(ms: number, timedOut: () => Error): void {
    if (this.#timer || ms > MAX_TIMER_MS) return;
    this.#deadline = performance.now() + ms;
    this.#timer = setTimeout(() => this.cancel(timedOut()), ms);
  }

  /**
   * Sets how the step in progress is ended. This is no plain property, because V8 puts a function literal that is
   * assigned to one in the old generation, where it would keep each finished request alive until a full collection.
   */
  onCancel(interrupt: (reason: unknown) => void): void {
    this.#interrupt = interrupt;
  }

  cancel(reason: unknown): void {
    if (this.#cancelled) return;
    this.#cancelled = { reason };
    this.#interrupt?.(reason);
  }

  throwIfCancelled(): void {
    if (this.#cancelled) throw this.#cancelled.reason;
  }

  /** Runs one step. `start` may return a function that undoes it, for when the call is cancelled first. */
  step<T = void>(start: (done: (value: T) => void, fail: (error: unknown) => void) => (() => void) | void): Promise<T> {
    return new Promise((resolve, reject) => {
      this.throwIfCancelled();
      const undo = start(resolve, reject);
      this.onCancel((reason) => {
        undo?.();
        reject(reason);
      });
    });
  }

  /** Waits for work that is shared with other calls, and so goes on if this one is cancelled. */
  join<T>(start: () => Promise<T>): Promise<T> {
    return this.step((done, fail) => void start().then(done, fail));
  }

  sleep(ms: number): Promise<void> {
    return this.step((done) => {
      const timer = setTimeout(done, Math.min(ms, MAX_TIMER_MS));
      return () => clearTimeout(timer);
    });
  }

  end(): void {
    clearTimeout(this.#timer);
    // A Set's discarded tables point at this call until a full collection, and would keep its request alive with it.
    this.#interrupt = this.#timer = undefined;
    for (const signal of this.#signals) {
      if (signal instanceof CallGroup) signal.calls.delete(this);
      else signal?.removeEventListener('abort', this.#onAbort);
    }
  }
}
