/** `check` asks for the server's current version, since a watch from a version that a restore undid is just silent. */
export type Step = 'stream-list' | 'paged-list' | 'check' | 'watch';

export type StepResult =
  /** A paged list or a check succeeded. */
  | 'done'
  /** The server closed a stream whose list, if it had one, was complete. */
  | 'closed'
  /** Nothing came for too long. The kind may merely be quiet. */
  | 'silent'
  /** Our version is no use any more, or a list cannot be trusted. */
  | 'expired'
  | 'cannot-stream'
  | 'failed';

export interface StepReport {
  result: StepResult;
  /** Whether the store has a version to resume from. */
  resumable: boolean;
  retryAfter?: number;
}

export interface Backoff {
  initial: number;
  max: number;
}

/** A step that lasts this long was healthy, whatever ended it. */
const HEALTHY_MS = 10_000;
const SILENCES_PER_CHECK = 5;

/** Decides what a reflector does next, and when. It does no I/O. */
export class WatchPlan {
  step: Step;
  readonly #backoff: Backoff;
  readonly #random: () => number;
  #list: Step;
  #startedAt: number;
  /** Steps in a row that ended early. Success alone does not clear it: a server may accept each watch and close it at once. */
  #setbacks = 0;
  #silences = 0;

  constructor(backoff: Backoff, streaming: boolean, now: number, random: () => number = Math.random) {
    this.#backoff = backoff;
    this.step = this.#list = streaming ? 'stream-list' : 'paged-list';
    this.#startedAt = now;
    this.#random = random;
  }

  relist(now: number): void {
    this.step = this.#list;
    this.#startedAt = now;
  }

  /** Moves to the next step, and returns how long to wait before it. */
  advance({ result, resumable, retryAfter = 0 }: StepReport, now: number): number {
    const streamed = this.step === 'watch' || this.step === 'stream-list';
    if (streamed && resumable && now - this.#startedAt >= HEALTHY_MS) this.#setbacks = 0;
    if (result === 'cannot-stream') this.#list = 'paged-list';

    if (result === 'done') this.step = 'watch';
    else if (!resumable || result === 'expired') this.step = this.#list;
    else if (result === 'silent') this.step = ++this.#silences % SILENCES_PER_CHECK === 0 ? 'check' : 'watch';
    else this.step = 'check';

    const setback = result === 'closed' || result === 'expired' || result === 'failed';
    const delay = setback ? Math.max(retryAfter, pauseAfter(this.#setbacks++, this.#backoff, this.#random())) : 0;
    this.#startedAt = now + delay;
    return delay;
  }
}

/** The first setback is retried at once. */
export function pauseAfter(setbacks: number, { initial, max }: Backoff, random: number): number {
  return setbacks === 0 ? 0 : (Math.min(max, initial * 2 ** (setbacks - 1)) * (1 + random)) / 2;
}
