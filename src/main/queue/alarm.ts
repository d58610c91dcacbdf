import { MAX_TIMER_MS } from '../../api/duration.ts';
import { monotonicNow } from '../../shared/gate.ts';

/** One timer for the earliest of many times. It may go off early, so its owner looks and sets it again. */
export class Alarm {
  readonly #onDue: () => void;
  #timer: NodeJS.Timeout | undefined;
  #at = Infinity;

  constructor(onDue: () => void) {
    this.#onDue = onDue;
  }

  /** Has no effect if it is set for an earlier time. */
  setBy(time: number): void {
    if (time >= this.#at) return;
    clearTimeout(this.#timer);
    this.#at = time;
    this.#timer = setTimeout(this.#ring, Math.min(Math.max(0, Math.ceil(time - monotonicNow())), MAX_TIMER_MS));
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  readonly #ring = (): void => {
    this.#at = Infinity;
    this.#onDue();
  };
}
