/** What the pool's workers have done and have yet to do. Totals count from the start of the present size. */
export interface Load {
  workers: number;
  /** Over all workers. */
  busyMs: number;
  finished: number;
  /** Keys that wait or run. */
  pending: number;
  /** How many of them may run at once. */
  parallel: number;
  /** Some key lacks only a free thread. */
  starved: boolean;
}

const MIN_SAMPLE_MS = 40;
/** After a longer pause the pool had no work, and its totals say nothing about now. */
const MAX_SAMPLE_MS = 1000;
const BUSY_SHARE = 0.8;
/** Longer than a worker is kept busy by code that is still cold. */
const LONG_MS = 1500;
/** Enough where keys starve behind a backlog that is worth a thread. */
const SHORT_MS = 140;
/** A thread takes about half of this to start and to compile its hot code. */
const WORTHWHILE_BACKLOG_MS = 600;

/** Decides when a pool needs more threads. It is handed the time, and does no I/O. */
export class Strain {
  #last: Load | undefined;
  #lastAt = -Infinity;
  #strainedMs = 0;
  #starvedMs = 0;
  /** Runs that ended, and the time that passed, since the strain began. */
  #finished = 0;
  #elapsedMs = 0;

  wantsSample(now: number): boolean {
    return now - this.#lastAt >= MIN_SAMPLE_MS;
  }

  /** Whether to grow. Threads that wait for the API server are not busy, so such work never needs more. */
  sample(load: Load, now: number): boolean {
    const [last, ms] = [this.#last, now - this.#lastAt];
    [this.#last, this.#lastAt] = [load, now];
    const comparable = last?.workers === load.workers && ms <= MAX_SAMPLE_MS;
    const strained =
      comparable && load.parallel > load.workers && load.busyMs - last.busyMs >= BUSY_SHARE * ms * load.workers;
    this.#strainedMs = strained ? this.#strainedMs + ms : this.#strainedMs - ms;
    this.#starvedMs = strained && load.starved ? this.#starvedMs + ms : 0;
    if (!comparable || this.#strainedMs <= 0) {
      this.#strainedMs = this.#finished = this.#elapsedMs = 0;
      return false;
    }
    this.#finished += load.finished - last.finished;
    this.#elapsedMs += ms;
    const backlogMs = (load.pending * this.#elapsedMs) / this.#finished;
    return this.#strainedMs >= LONG_MS || (this.#starvedMs >= SHORT_MS && backlogMs >= WORTHWHILE_BACKLOG_MS);
  }
}
