import { MAX_REQUEST_SOCKETS } from '../../client/link.ts';

/** What the pool's workers have done in all, and what they have before them now. */
export interface Load {
  workers: number;
  /** Over all workers. */
  busyMs: number;
  finished: number;
  /** Keys that wait or run. */
  pending: number;
  running: number;
  /** Some key lacks only a free thread. */
  starved: boolean;
}

const MIN_SAMPLE_MS = 40;
/** After a longer pause the pool had no work, and its totals say nothing about now. */
const MAX_SAMPLE_MS = 2000;
const BUSY_SHARE = 0.8;
/** Longer than runs that mostly wait keep a worker busy while their code is still cold. */
const LONG_MS = 1500;
/** Enough where runs do not wait at all, and a backlog starves behind them. */
const SHORT_MS = 140;
/** A thread takes about half of this to start and to compile its hot code. */
const WORTHWHILE_BACKLOG_MS = 600;

/** Decides when a pool needs more threads. It is handed the time, and does no I/O. */
export class Strain {
  #last: Load | undefined;
  #lastAt = -Infinity;
  /** Lulls count against it. */
  #strainedMs = 0;
  /** For how long without a break the workers have computed while keys starved, and the runs that ended meanwhile. */
  #computingMs = 0;
  #computed = 0;

  wantsSample(now: number): boolean {
    return now - this.#lastAt >= MIN_SAMPLE_MS;
  }

  /** Whether to grow. */
  sample(load: Load, now: number): boolean {
    const { workers, running, starved } = load;
    const [last, ms] = [this.#last, now - this.#lastAt];
    [this.#last, this.#lastAt] = [load, now];
    if (last?.workers !== workers || ms > MAX_SAMPLE_MS) {
      this.#strainedMs = this.#computingMs = this.#computed = 0;
    } else {
      const busy = load.busyMs - last.busyMs >= BUSY_SHARE * ms * workers;
      const strained = busy && (starved || running > workers);
      const computing = busy && starved && running <= workers;
      this.#strainedMs = Math.max(0, this.#strainedMs + (strained ? ms : -ms));
      this.#computingMs = computing ? this.#computingMs + ms : 0;
      this.#computed = computing ? this.#computed + load.finished - last.finished : 0;
    }
    const backlogMs = (load.pending * this.#computingMs) / this.#computed;
    return (
      running > workers * MAX_REQUEST_SOCKETS ||
      this.#strainedMs >= LONG_MS ||
      (this.#computingMs >= SHORT_MS && backlogMs >= WORTHWHILE_BACKLOG_MS)
    );
  }
}
