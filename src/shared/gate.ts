/** The slot of the `id` Lease. Shard n has slot n + 1. */
export const LEADER_SLOT = 0;

const BYTES_PER_SLOT = 16;
const NEVER = 2n ** 63n - 1n;

/** Milliseconds on a clock that all threads share and nobody can set. `performance.now()` need not be shared. */
export const monotonicNow = (): number => Number(process.hrtime.bigint()) / 1e6;

const toNanoseconds = (time: number): bigint => (time === Infinity ? NEVER : BigInt(Math.floor(time * 1e6)));

/**
 * Says on any thread whether a write may be sent. A slot shuts by itself at its deadline, so a frozen main thread cannot
 * leave it open. Each opening has a new epoch, so work from an earlier one stays refused. Only the main thread writes.
 */
export class Gate {
  readonly buffer: SharedArrayBuffer;
  /** For each slot: the current epoch or 0, then the last epoch given out. */
  readonly #epochs: Int32Array;
  readonly #deadlines: BigInt64Array;

  static create(slots: number): Gate {
    return new Gate(new SharedArrayBuffer(slots * BYTES_PER_SLOT));
  }

  constructor(buffer: SharedArrayBuffer) {
    const slots = buffer.byteLength / BYTES_PER_SLOT;
    this.buffer = buffer;
    this.#deadlines = new BigInt64Array(buffer, 0, slots);
    this.#epochs = new Int32Array(buffer, this.#deadlines.byteLength);
  }

  /** 0 while the slot is not held. */
  epoch(slot: number): number {
    return Atomics.load(this.#epochs, 2 * slot);
  }

  isOpen(slot: number, epoch: number): boolean {
    // Read first: if the epoch still matches afterwards, this deadline is that epoch's.
    const deadline = Atomics.load(this.#deadlines, slot);
    return epoch !== 0 && this.epoch(slot) === epoch && process.hrtime.bigint() < deadline;
  }

  /** `deadline` is on the clock of `monotonicNow`. */
  open(slot: number, deadline: number = Infinity): void {
    this.close(slot);
    Atomics.store(this.#deadlines, slot, toNanoseconds(deadline));
    Atomics.store(this.#epochs, 2 * slot, ++this.#epochs[2 * slot + 1]);
  }

  /** Has no effect once the deadline has passed: an epoch that has refused a write never allows another. */
  extend(slot: number, deadline: number): void {
    if (this.isOpen(slot, this.epoch(slot))) Atomics.store(this.#deadlines, slot, toNanoseconds(deadline));
  }

  close(slot: number): void {
    Atomics.store(this.#epochs, 2 * slot, 0);
  }
}
