import { monotonicNow } from './gate.ts';

const LINE = 16;
const STATE = 0;
const LOAD = 1;
/** A double. */
const NAPPED = 2;

/** Working, starting or dead: in no need of a ring. */
const AWAKE = 0;
const ASLEEP = 1;

/**
 * How threads wake each other. Each worker has a bell at its place in the pool, and the main thread has the last.
 * A thread sleeps without blocking: its timers and sockets go on.
 */
export class Bells {
  readonly buffer: SharedArrayBuffer;
  /** The main thread's place. */
  readonly main: number;
  readonly #words: Int32Array;
  readonly #times: Float64Array;
  #listening = false;

  static create(workers: number): Bells {
    return new Bells(new SharedArrayBuffer((workers + 1) * LINE * 4));
  }

  constructor(buffer: SharedArrayBuffer) {
    this.buffer = buffer;
    this.#words = new Int32Array(buffer);
    this.#times = new Float64Array(buffer);
    this.main = this.#words.length / LINE - 1;
  }

  /** Look for work once more after this call: a ring just before it found the thread awake. */
  sleep(place: number, onRing: () => void): void {
    Atomics.store(this.#words, place * LINE + STATE, ASLEEP);
    if (this.#listening) return;
    this.#listening = true;
    const wait = Atomics.waitAsync(this.#words, place * LINE + STATE, ASLEEP);
    void Promise.resolve(wait.value).then(() => {
      this.#listening = false;
      onRing();
    });
  }

  /** Blocks the thread until a ring, which is much cheaper to wake from than `sleep`. False if none came in time. */
  nap(place: number, now: number, ms: number, hasWork: () => boolean): boolean {
    Atomics.store(this.#words, place * LINE + STATE, ASLEEP);
    if (hasWork()) return true;
    const rung = Atomics.wait(this.#words, place * LINE + STATE, ASLEEP, ms) !== 'timed-out';
    this.#times[(place * LINE + NAPPED) / 2] += monotonicNow() - now;
    return rung;
  }

  nappedMs(place: number): number {
    return this.#times[(place * LINE + NAPPED) / 2];
  }

  markAwake(place: number): void {
    Atomics.store(this.#words, place * LINE + STATE, AWAKE);
  }

  /** The worker's runs in flight. */
  setLoad(place: number, load: number): void {
    Atomics.store(this.#words, place * LINE + LOAD, load);
  }

  loadOf(place: number): number {
    return Atomics.load(this.#words, place * LINE + LOAD);
  }

  ring(place: number): boolean {
    if (Atomics.compareExchange(this.#words, place * LINE + STATE, ASLEEP, AWAKE) !== ASLEEP) return false;
    Atomics.notify(this.#words, place * LINE + STATE);
    return true;
  }

  /** Ends a thread's own wait for good. */
  hangUp(place: number): void {
    this.markAwake(place);
    Atomics.notify(this.#words, place * LINE + STATE);
  }

  /** Only after the worker's thread has exited. */
  reset(place: number): void {
    this.hangUp(place);
    this.setLoad(place, 0);
    this.#times[(place * LINE + NAPPED) / 2] = 0;
  }

  /**
   * Rings the sleeping worker with the fewest runs in flight, if that is fewer than `below`. One with none is sure to
   * answer. Another may be deep in a run, and then the dispatcher's watchdog rings the rest.
   */
  ringLightest(below: number = Infinity): boolean {
    for (;;) {
      let lightest = -1;
      for (let place = 0, least = below; place < this.main && least > 0; place++) {
        if (Atomics.load(this.#words, place * LINE + STATE) !== ASLEEP) continue;
        const load = Atomics.load(this.#words, place * LINE + LOAD);
        if (load < least) [lightest, least] = [place, load];
      }
      if (lightest < 0) return false;
      if (this.ring(lightest)) return true;
    }
  }

  ringAll(): void {
    for (let place = 0; place < this.main; place++) this.ring(place);
  }
}
