import { monotonicNow } from './gate.ts';

/** Keys that may wait in a lane beyond the controller's concurrency. */
export const MAX_LOOKAHEAD: number = 512;
/** While tickets are out, the main thread looks at them this often, rung or not. */
export const WATCHDOG_MS: number = 50;

// The header, a cache line for each word.
const HEAD = 0;
const TAIL = 16;
const LOW_WATER = 32;
const SEATS = 48;

// A ticket. STATE is one of the values below, or the id of the worker that runs it.
const STATE = 0;
const PAYLOAD = 1;
const KEY_LENGTH = 2;
const REASONS = 3;
const FAILURES = 4;
const SLOT = 5;
const EPOCH = 6;
const ABORT = 7;
const WORKER = 8;
const REPORT_LENGTH = 9;
const STARTED_AT = 10;
const ENDED_AT = 12;
const TICKET_WORDS = 16;
/** Each ticket has this much room for its report, after the last ticket. Pages that no report touches take no memory. */
const REPORT_BYTES = 1024;

const IDLE = 0;
export const WAITING: number = -1;
/** The run succeeded and has nothing more to say. */
export const FINISHED: number = -2;
/** The run's report was put in the lane, or posted, before this was set. */
export const REPORTED: number = -3;

const ABORTS = [undefined, 'timeout', 'leadership', 'shutdown'] as const;
export type AbortCause = NonNullable<(typeof ABORTS)[number]>;

export interface Order {
  /** A text in the heap: the key, then what the main thread keeps for it. */
  payload: number;
  keyLength: number;
  reasons: number;
  failures: number;
  /** The write gate's slot, and its epoch. */
  slot: number;
  epoch: number;
}

/**
 * One controller's work ring. The main thread posts tickets, and workers take them in order.
 *
 * A run needs a seat and a ticket. There are as many seats as the controller's concurrency, so tickets can wait in the
 * ring and a worker can go from one to the next without a round trip. Each is claimed by one compare-and-swap that
 * records the worker, so whatever a dead worker held can be found. HEAD is only a hint, which anyone may advance.
 */
export class Lane {
  readonly buffer: SharedArrayBuffer;
  readonly concurrency: number;
  readonly tickets: number;
  readonly #words: Int32Array;
  readonly #times: Float64Array;
  readonly #bytes: Buffer;
  readonly #ring: number;
  readonly #mask: number;
  readonly #firstTicket: number;
  #lastSeat = 0;

  constructor(concurrency: number, buffer?: SharedArrayBuffer) {
    this.concurrency = concurrency;
    this.tickets = concurrency + MAX_LOOKAHEAD;
    this.#ring = SEATS + Math.ceil(concurrency / 16) * 16;
    this.#mask = 2 ** Math.ceil(Math.log2(this.tickets)) - 1;
    this.#firstTicket = this.#ring + this.#mask + 1;
    this.buffer = buffer ?? new SharedArrayBuffer(this.#reportAt(this.tickets));
    this.#bytes = Buffer.from(this.buffer);
    this.#words = new Int32Array(this.buffer);
    this.#times = new Float64Array(this.buffer);
  }

  /** May count tickets that were just claimed or withdrawn. */
  get waiting(): number {
    const head = Atomics.load(this.#words, HEAD);
    return (Atomics.load(this.#words, TAIL) - head) | 0;
  }

  // The main thread's side.

  fill(ticket: number, order: Order): void {
    const words = this.#words;
    const at = this.#at(ticket);
    words[at + PAYLOAD] = order.payload;
    words[at + KEY_LENGTH] = order.keyLength;
    words[at + REASONS] = order.reasons;
    words[at + FAILURES] = order.failures;
    words[at + SLOT] = order.slot;
    words[at + EPOCH] = order.epoch;
    words[at + ABORT] = words[at + REPORT_LENGTH] = 0;
    this.#times[(at + STARTED_AT) / 2] = NaN;
  }

  /** Withdrawn tickets leave spent places behind, so the ring can be full while tickets are free. */
  get full(): boolean {
    return this.waiting > this.#mask;
  }

  post(ticket: number): void {
    const words = this.#words;
    const tail = words[TAIL];
    Atomics.store(words, this.#at(ticket) + STATE, WAITING);
    words[this.#ring + (tail & this.#mask)] = ticket;
    Atomics.store(words, TAIL, tail + 1);
  }

  /** Gives a ticket to a chosen worker, which must be told. The seat must be that worker's. */
  assign(ticket: number, worker: number): void {
    Atomics.store(this.#words, this.#at(ticket) + STATE, worker);
  }

  /** False if a worker has claimed it. */
  withdraw(ticket: number): boolean {
    const withdrawn = Atomics.compareExchange(this.#words, this.#at(ticket) + STATE, WAITING, IDLE) === WAITING;
    this.#front();
    return withdrawn;
  }

  state(ticket: number): number {
    return Atomics.load(this.#words, this.#at(ticket) + STATE);
  }

  /** Workers wake the main thread after a run that leaves this many tickets or fewer waiting; -1 for never. */
  wakeAt(lowWater: number): void {
    Atomics.store(this.#words, LOW_WATER, lowWater + 1);
  }

  abort(ticket: number, cause: AbortCause): void {
    Atomics.compareExchange(this.#words, this.#at(ticket) + ABORT, 0, ABORTS.indexOf(cause));
  }

  /** Only after the worker's thread has exited. */
  freeSeats(worker: number): void {
    for (let seat = 0; seat < this.concurrency; seat++) Atomics.compareExchange(this.#words, SEATS + seat, worker, 0);
  }

  /** NaN until the worker has noted it. */
  startedAt(ticket: number): number {
    return this.#times[(this.#at(ticket) + STARTED_AT) / 2];
  }

  endedAt(ticket: number): number {
    return this.#times[(this.#at(ticket) + ENDED_AT) / 2];
  }

  finishedBy(ticket: number): number {
    return this.#words[this.#at(ticket) + WORKER];
  }

  /** Empty if the report was too long for the lane. */
  report(ticket: number): string {
    const start = this.#reportAt(ticket);
    return this.#bytes.toString('utf8', start, start + this.#words[this.#at(ticket) + REPORT_LENGTH]);
  }

  // A worker's side.

  get claimable(): boolean {
    return this.waiting > 0 && this.#freeSeat() >= 0;
  }

  /** -1 if there is none. */
  takeSeat(worker: number): number {
    for (let seat; (seat = this.#freeSeat()) >= 0;) {
      if (Atomics.compareExchange(this.#words, SEATS + seat, 0, worker) === 0) return (this.#lastSeat = seat);
    }
    return -1;
  }

  leaveSeat(seat: number): void {
    Atomics.store(this.#words, SEATS + seat, 0);
    this.#lastSeat = seat;
  }

  /** -1 if there is none. */
  claim(worker: number): number {
    for (let ticket; (ticket = this.#front()) >= 0;) {
      if (Atomics.compareExchange(this.#words, this.#at(ticket) + STATE, WAITING, worker) !== WAITING) continue;
      this.#front();
      return ticket;
    }
    return -1;
  }

  begin(ticket: number): Order {
    const words = this.#words;
    const at = this.#at(ticket);
    this.#times[(at + STARTED_AT) / 2] = monotonicNow();
    return {
      payload: words[at + PAYLOAD],
      keyLength: words[at + KEY_LENGTH],
      reasons: words[at + REASONS],
      failures: words[at + FAILURES],
      slot: words[at + SLOT],
      epoch: words[at + EPOCH],
    };
  }

  abortCause(ticket: number): AbortCause | undefined {
    return ABORTS[Atomics.load(this.#words, this.#at(ticket) + ABORT)];
  }

  /** False if it does not fit. */
  putReport(ticket: number, text: string): boolean {
    if (Buffer.byteLength(text) > REPORT_BYTES) return false;
    this.#words[this.#at(ticket) + REPORT_LENGTH] = this.#bytes.write(text, this.#reportAt(ticket), REPORT_BYTES);
    return true;
  }

  /** Returns whether the main thread asked to be woken. */
  finish(ticket: number, worker: number, state: number, now: number): boolean {
    const at = this.#at(ticket);
    this.#words[at + WORKER] = worker;
    this.#times[(at + ENDED_AT) / 2] = now;
    Atomics.store(this.#words, at + STATE, state);
    return this.waiting < Atomics.load(this.#words, LOW_WATER);
  }

  /** The first ticket that still waits, or -1. Moves HEAD up to it. */
  #front(): number {
    const words = this.#words;
    for (;;) {
      const head = Atomics.load(words, HEAD);
      if (head === Atomics.load(words, TAIL)) return -1;
      const ticket = words[this.#ring + (head & this.#mask)];
      if (this.state(ticket) === WAITING) return ticket;
      Atomics.compareExchange(words, HEAD, head, head + 1);
    }
  }

  #freeSeat(): number {
    for (let tried = 0, seat = this.#lastSeat; tried < this.concurrency; tried++, seat++) {
      if (seat === this.concurrency) seat = 0;
      if (Atomics.load(this.#words, SEATS + seat) === 0) return seat;
    }
    return -1;
  }

  #reportAt(ticket: number): number {
    return this.#at(this.tickets) * 4 + ticket * REPORT_BYTES;
  }

  #at(ticket: number): number {
    return this.#firstTicket + ticket * TICKET_WORDS;
  }
}
