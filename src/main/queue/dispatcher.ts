import { KubeloomError, messageOf } from '../../api/errors.ts';
import type { Logger } from '../../api/logger.ts';
import { type Gate, monotonicNow } from '../../shared/gate.ts';
import type { HeapWriter } from '../../shared/heap-writer.ts';
import { type AbortCause, FINISHED, Lane, REPORTED, WAITING, WATCHDOG_MS } from '../../shared/lane.ts';
import { lostMemory, type Report, type RunResult } from '../../shared/pool-messages.ts';
import { isGateOpen } from '../../shared/write-check.ts';
import type { Burst } from '../informer/burst.ts';
import type { WorkerPool } from '../pool/worker-pool.ts';
import type { Worker } from '../pool/worker.ts';
import { Alarm } from './alarm.ts';
import { KeyMemory } from './key-memory.ts';
import { lookaheadFor, meanWith, UNKNOWN_RUN_MS } from './lookahead.ts';
import { Suspects } from './suspects.ts';
import { type Ticket, Tickets } from './tickets.ts';
import { DONE, type Entry, type Verdict, type WorkQueue } from './work-queue.ts';

export interface DispatcherOptions {
  id: number;
  name: string;
  concurrency: number;
  reconcileTimeout: number;
  reconcileGracePeriod: number;
  recoverPanic: boolean;
  queue: WorkQueue;
  /** The gate slot that a key's work depends on. */
  slotOf: (key: string) => number;
  /** The kinds that `.ownsAny()` has met, which a new worker does not know. */
  kindsMet: () => string[];
  pool: WorkerPool;
  heap: HeapWriter;
  burst: Burst;
  gate: Gate;
  log: Logger;
  fail: (error: unknown) => void;
}

/** `panic`: the run's worker died. */
export type Outcome = RunResult | 'panic';

const RELEASES_PER_PUMP = 10_000;
const FAILED: Verdict = { type: 'failed' };
const UNDONE: Verdict = { type: 'undone' };

/** Drives one controller's queue: it moves keys into the lane, takes outcomes back, and owns the timers. */
export class Dispatcher {
  readonly lane: Lane;
  readonly queue: WorkQueue;
  readonly outcomes: Record<Outcome, number> = {
    success: 0,
    requeue: 0,
    error: 0,
    terminal: 0,
    timeout: 0,
    panic: 0,
    skipped: 0,
    undone: 0,
  };
  /** Gets how long each run that reached the user's code waited and ran, in milliseconds. */
  onRun: ((waited: number, ran: number) => void) | undefined;
  readonly #options: DispatcherOptions;
  readonly #memory = new KeyMemory();
  /** The slots whose keys are taken, with the gate's epoch for each. */
  readonly #epochs = new Map<number, number>();
  readonly #tickets: Tickets;
  readonly #suspects = new Suspects(() => this.pump());
  #drains: { slot: number; resolve: () => void }[] = [];
  #meanRunMs = UNKNOWN_RUN_MS;
  #scheduled = false;
  #stopped = false;
  readonly #watchdog = new Alarm(() => this.#inspect());
  readonly #delays = new Alarm(() => this.pump());

  constructor(options: DispatcherOptions) {
    this.#options = options;
    this.queue = options.queue;
    this.lane = new Lane(options.concurrency);
    this.#tickets = new Tickets(this.lane, options.heap);
  }

  /** Keys that have left the queue and not come back. */
  get inFlight(): number {
    return this.#tickets.out.length + this.#suspects.held.length;
  }

  /** Runs that failed in any way. */
  get errors(): number {
    const { error, terminal, timeout, panic } = this.outcomes;
    return error + terminal + timeout + panic;
  }

  /** Keys that wait or run. */
  get pending(): number {
    return this.queue.depth + this.inFlight;
  }

  /** When each run in progress began. */
  get runStarts(): number[] {
    return this.#tickets.out
      .filter(({ index }) => this.lane.state(index) > 0)
      .map(({ index }) => this.lane.startedAt(index) || monotonicNow());
  }

  get active(): boolean {
    return this.#epochs.size > 0;
  }

  /** Drops the key unless its slot is active. */
  enqueue(key: string, reason: number): void {
    if (!this.#takes(key)) return;
    try {
      this.queue.add(key, reason, monotonicNow());
    } catch (error) {
      this.#options.fail(error);
    }
    if (!this.#scheduled) this.#options.burst.after(this.pump);
    this.#scheduled = true;
  }

  noteDeletion(key: string, uid: string): void {
    if (this.#takes(key)) this.#memory.noteDeletion(key, uid);
  }

  activate(slot: number, epoch: number): void {
    this.#epochs.set(slot, epoch);
  }

  /** Starts no more of the slot's keys, and resolves when its runs have ended. With a cause, they are aborted. */
  deactivate(slot: number, cause?: AbortCause): Promise<void> {
    this.#epochs.delete(slot);
    if (this.#stopped) return Promise.resolve();
    this.#tickets.retain((ticket) => {
      if (ticket.slot !== slot) return true;
      if (this.lane.withdraw(ticket.index)) return this.#close(ticket, DONE, monotonicNow());
      if (cause) this.#abort(ticket, cause);
      return true;
    });
    return new Promise((resolve) => {
      this.#drains.push({ slot, resolve });
      this.pump();
    });
  }

  abortAll(cause: AbortCause): void {
    for (const ticket of this.#tickets.out) this.#abort(ticket, cause);
  }

  /** For good. Runs that are still out are abandoned. */
  stop(): void {
    this.#stopped = true;
    for (const { resolve } of this.#drains.splice(0)) resolve();
    this.#watchdog.stop();
    this.#delays.stop();
    this.#suspects.stop();
  }

  readonly pump = (): void => {
    this.#scheduled = false;
    if (this.#stopped) return;
    try {
      const now = monotonicNow();
      // An outcome that came before the lane knew that we want to hear of it rang no bell, so look once more.
      for (this.#collect(); this.#refill(now) && this.#collect(););
      this.#settleDrains();
      if (this.#tickets.out.length > 0) this.#watchdog.setBy(now + WATCHDOG_MS);
      this.#delays.setBy(this.queue.nextDue);
    } catch (error) {
      this.#options.fail(error);
    }
  };

  onReport(report: Report): void {
    const ticket = this.#tickets.at(report.ticket);
    if (ticket) ticket.report = report;
  }

  runsOn(worker: Worker): number {
    return this.#tickets.on(worker).length;
  }

  /** `runs` counts those of every controller that were on the worker. */
  onWorkerDeath(worker: Worker, cause: unknown, runs: number): void {
    const { name, recoverPanic, log, fail } = this.#options;
    const lost = new Set(this.#tickets.on(worker));
    this.lane.freeSeats(worker.id);
    if (lost.size === 0 || this.#stopped) return this.pump();
    const blamed = this.#suspects.accuse(
      [...lost].map(({ entry }) => entry.key),
      runs === 1,
    );
    this.#tickets.retain((ticket) => {
      if (!lost.has(ticket)) return true;
      const { key } = ticket.entry;
      if (blamed.has(key)) {
        this.outcomes[this.lane.abortCause(ticket.index) === 'timeout' ? 'timeout' : 'panic']++;
        log.error({ key }, `The key's worker died, so it backs off: ${messageOf(cause)}`);
      }
      this.#memory.remember(key, lostMemory(this.#options.kindsMet()));
      return this.#close(ticket, blamed.has(key) ? FAILED : UNDONE, monotonicNow());
    });
    if (!recoverPanic) {
      const message = `A worker died during a run of controller '${name}', which has recoverPanic off`;
      fail(new KubeloomError('WORKER_DIED', `${message}: ${messageOf(cause)}`, { cause }));
    }
    this.pump();
  }

  #takes(key: string): boolean {
    return this.#epochs.has(this.#options.slotOf(key));
  }

  /** Whether any outcome came in. */
  #collect(): boolean {
    const before = this.#tickets.out.length;
    if (before === 0) return false;
    let unclaimed = false;
    this.#tickets.retain((ticket) => {
      // Tickets are claimed in order, so after one that waits only a suspect can have run.
      if (unclaimed && !ticket.triedOn) return true;
      const state = this.lane.state(ticket.index);
      unclaimed ||= state === WAITING;
      return state === FINISHED || state === REPORTED ? this.#complete(ticket, state === REPORTED) : true;
    });
    return this.#tickets.out.length < before;
  }

  #complete(ticket: Ticket, reported: boolean): false {
    const { index, entry } = ticket;
    const place = this.#options.pool.placeOf(this.lane.finishedBy(index));
    const short = reported ? this.lane.report(index) : '';
    if (reported && !short && !ticket.report) place.worker?.readNotices();
    const report = short ? (JSON.parse(short) as Report) : ticket.report;
    const result = report?.result ?? 'success';
    this.outcomes[result]++;
    if (report?.memory !== undefined) this.#memory.remember(entry.key, report.memory);
    if (report?.deletionHandled) this.#memory.clearDeletion(entry.key, ticket.recalled);
    this.#suspects.acquit(entry.key);

    const startedAt = this.lane.startedAt(index);
    const endedAt = this.lane.endedAt(index);
    const ran = endedAt - startedAt;
    this.#meanRunMs = meanWith(this.#meanRunMs, ran);
    if (result !== 'skipped' && result !== 'undone') {
      place.reconciles++;
      this.onRun?.(startedAt - ticket.queuedAt, ran);
    }
    // A rate limiter's times must not go back, and outcomes come in any order.
    if (result === 'error' || result === 'timeout') return this.#close(ticket, FAILED, monotonicNow());
    if (result === 'undone') return this.#close(ticket, this.#isOpen(ticket.slot) ? UNDONE : DONE, endedAt);
    const after = report?.requeueAfter;
    return this.#close(ticket, after === undefined ? DONE : { type: 'requeue', after }, endedAt);
  }

  /** Gives false, for `retain`. */
  #close(ticket: Ticket, verdict: Verdict, now: number): false {
    const { pool } = this.#options;
    // Another controller may hold a suspect for that worker.
    if (ticket.triedOn && pool.trying.delete(ticket.triedOn)) pool.bells.ring(pool.bells.main);
    try {
      this.queue.finish(ticket.entry, this.#epochs.has(ticket.slot) ? verdict : DONE, now);
    } catch (error) {
      // A user's limiter or queue threw. Stopping walks the tickets too, so it must wait until this walk is over.
      queueMicrotask(() => this.#options.fail(error));
    }
    return false;
  }

  /** Returns whether workers are now asked to ring. */
  #refill(now: number): boolean {
    const { concurrency, pool, slotOf } = this.#options;
    const { lane, queue } = this;
    queue.release(now, RELEASES_PER_PUMP);
    const lookahead = lookaheadFor(concurrency, pool.size, this.#meanRunMs);
    let posted = false;
    while (this.#placeSuspects() && this.#tickets.out.length < concurrency + lookahead && !lane.full) {
      const entry = queue.take();
      if (entry === undefined) break;
      const slot = slotOf(entry.key);
      if (!this.#epochs.has(slot)) {
        queue.finish(entry, DONE, now);
      } else if (this.#suspects.has(entry.key)) {
        this.#suspects.held.push(entry);
      } else {
        lane.post(this.#open(entry, slot).index);
        posted = true;
      }
    }
    if (posted && lane.claimable) pool.bells.ringLightest();
    const urgent = this.#drains.length > 0 || this.#suspects.held.length > 0 || pool.trying.size > 0;
    const hungry = urgent || queue.depth > 0 || queue.dirty > 0;
    lane.wakeAt(urgent ? lane.tickets : hungry ? lookahead >> 1 : -1);
    return hungry;
  }

  /** False while a suspect lacks only a seat: then no other key may take one. */
  #placeSuspects(): boolean {
    const { id, pool, slotOf } = this.#options;
    while (this.#suspects.held.length > 0) {
      const slot = slotOf(this.#suspects.held[0].key);
      if (!this.#epochs.has(slot)) {
        this.queue.finish(this.#suspects.held.shift()!, DONE, monotonicNow());
        continue;
      }
      const worker = this.#suspects.workerFor(id, pool);
      if (!worker) return true;
      const seat = this.#tickets.exhausted ? -1 : this.lane.takeSeat(worker.id);
      if (seat < 0) return false;
      const ticket = this.#open(this.#suspects.held.shift()!, slot);
      pool.trying.add((ticket.triedOn = worker));
      this.lane.assign(ticket.index, worker.id);
      // If the worker dies first, its ticket and seat are found like any others.
      worker.call('runAssigned', id, ticket.index, seat).catch(() => {});
    }
    return true;
  }

  #open(entry: Entry, slot: number): Ticket {
    return this.#tickets.open(entry, this.#memory.recall(entry.key), slot, this.#epochs.get(slot)!);
  }

  /** A gate shuts by itself at its deadline, before anyone has said that the Lease is lost. */
  #isOpen(slot: number): boolean {
    return isGateOpen(this.#options.gate, slot, this.#epochs.get(slot) ?? 0);
  }

  #abort({ index }: Ticket, cause: AbortCause): void {
    const state = this.lane.state(index);
    if (state <= 0 || this.lane.abortCause(index)) return;
    this.lane.abort(index, cause);
    this.#options.pool
      .worker(state)
      ?.call('abort', this.#options.id, index)
      .catch(() => {});
  }

  #settleDrains(): void {
    if (this.#drains.length === 0) return;
    const busy = new Set(this.#tickets.out.map(({ slot }) => slot));
    const ended = this.#drains.filter(({ slot }) => !busy.has(slot));
    if (ended.length === 0) return;
    this.#drains = this.#drains.filter(({ slot }) => busy.has(slot));
    // Another replica may write for these keys now, so what we remember of them would mislead.
    const isInactive = (key: string): boolean => !this.active || !this.#takes(key);
    this.#memory.forget(isInactive);
    this.#suspects.forget(isInactive);
    for (const { resolve } of ended) resolve();
  }

  /** Picks up outcomes that rang no bell, and ends runs that take too long. */
  #inspect(): void {
    const { name, pool, reconcileTimeout, reconcileGracePeriod } = this.#options;
    this.pump();
    // The worker that was rung may be busy with something that is no run, such as a timer of the user's.
    if (this.lane.claimable) pool.bells.ringAll();
    const now = monotonicNow();
    pool.adapt(now);
    for (const ticket of this.#tickets.out) {
      const state = this.lane.state(ticket.index);
      const overdue = now - this.lane.startedAt(ticket.index) - reconcileTimeout;
      if (state <= 0 || !(overdue > 0)) continue;
      this.#abort(ticket, 'timeout');
      if (overdue <= reconcileGracePeriod) continue;
      const message = `The run of ${ticket.entry.key} in controller '${name}' did not end after its timeout`;
      pool.worker(state)?.kill(new KubeloomError('RECONCILE_TIMEOUT', message));
    }
  }
}
