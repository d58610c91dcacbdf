import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError, ConfigError, hasStatus, isNotFound, KubeloomError, messageOf } from '../../api/errors.ts';
import type { Logger } from '../../api/logger.ts';
import type { ConnectionSource } from '../../client/connection.ts';
import type { TransportOptions } from '../../client/transport.ts';
import { LEADER_SLOT, monotonicNow, type Gate } from '../../shared/gate.ts';
import { Candidate } from './candidate.ts';
import type { Action, LeaseWrite, WriteResult } from './claim.ts';
import { LeaseApi } from './lease-api.ts';
import { leaseNameOf } from './lease.ts';
import { leaseRule, type ElectionSettings } from './options.ts';

/** The work that the Leases guard. */
export interface Holder {
  /** The slot's gate is open. */
  acquired(slot: number): void;
  /** Start no new work, and resolve once the slot's runs have ended. A rejection leaves the Lease to expire. */
  drain(slot: number): Promise<void>;
  /** The slot's gate is closed, and its runs must be aborted. It may come during a `drain`, or after one that failed. */
  lost(slot: number): void;
}

export interface ElectionContext {
  credentials: ConnectionSource & { namespace: string };
  log: Logger;
  holder: Holder;
  onResponse?: TransportOptions['onResponse'];
}

/** Answers that say that the request is wrong, not that the server is unwell. */
const REFUSALS = [400, 401, 403, 404, 405, 422];

/** Drives a Candidate: it owns the sockets, the timer and the gate, and decides nothing about the Leases. */
export class Campaign {
  readonly #settings: ElectionSettings;
  readonly #gate: Gate;
  readonly #holder: Holder;
  readonly #log: Logger;
  readonly #namespace: string;
  readonly #api: LeaseApi;
  readonly #candidate: Candidate;
  readonly #onFirstAttempt: () => void;
  /** Its reason is the error that ends the run, or null. */
  readonly #ended = new AbortController();
  /** For each verb that is failing: when it was first refused, and when it was last logged. */
  readonly #failing = new Map<string, { refusedAt?: number; loggedAt?: number }>();
  #watch = new AbortController();
  #watched = false;
  #attempted = false;
  #timer: NodeJS.Timeout | undefined;
  #stepQueued = false;

  constructor(settings: ElectionSettings, gate: Gate, context: ElectionContext, onFirstAttempt: () => void) {
    const replica = randomBytes(6).toString('hex');
    const identity = `${settings.identity || hostname()}_${replica}`;
    this.#settings = settings;
    this.#gate = gate;
    this.#holder = context.holder;
    this.#log = context.log.child({ identity });
    this.#namespace = settings.namespace ?? context.credentials.namespace;
    this.#api = new LeaseApi(
      { source: context.credentials, onResponse: context.onResponse },
      this.#namespace,
      settings.renewDeadline / 2,
    );
    this.#candidate = new Candidate(settings, identity, replica);
    this.#onFirstAttempt = onFirstAttempt;
  }

  async run(signal: AbortSignal): Promise<void> {
    const stop = (): void => {
      this.#candidate.stop();
      this.#step();
    };
    signal.addEventListener('abort', stop);
    this.#log.info({ lease: this.#settings.id, namespace: this.#namespace }, 'Joining the election');
    await this.#follow();
    signal.removeEventListener('abort', stop);
    await this.#api.close();
    if (this.#ended.signal.reason) throw this.#ended.signal.reason;
  }

  /** Keeps the view fresh until the end. Holders renew all the time, so a short silence means a dead watch. */
  async #follow(): Promise<void> {
    const { retryPeriod } = this.#settings;
    const { view } = this.#candidate;
    const ended = this.#ended.signal;
    for (let failures = 0; !ended.aborted;) {
      const { signal } = (this.#watch = new AbortController());
      const startedAt = monotonicNow();
      let verb = 'list';
      try {
        const { items, metadata } = await this.#api.list(signal);
        this.#failing.delete(verb);
        view.listed(items, metadata.resourceVersion, startedAt, monotonicNow());
        this.#stepSoon();
        verb = 'watch';
        const onOpen = (): void => {
          this.#failing.delete(verb);
          this.#watched = true;
          this.#stepSoon();
        };
        const { resourceVersion } = metadata;
        await this.#api.watch({ resourceVersion, idleTimeout: 2.5 * retryPeriod, signal, onOpen }, (lease, deleted) => {
          failures = 0;
          view.changed(lease, deleted, monotonicNow());
          this.#stepSoon();
        });
      } catch (error) {
        const expected = signal.aborted || (verb === 'watch' && !(error instanceof ApiError));
        if (!expected) this.#failed(verb, error);
      }
      const gap = retryPeriod * Math.min(1, 2 ** failures++ / 8) * (0.5 + Math.random() / 2);
      await sleep(Math.max(0, startedAt + gap - monotonicNow()), undefined, { signal: ended }).catch(() => {});
    }
  }

  #stepSoon(): void {
    if (this.#stepQueued) return;
    this.#stepQueued = true;
    setImmediate(() => {
      this.#stepQueued = false;
      this.#step();
    });
  }

  #step(): void {
    if (this.#ended.signal.aborted) return;
    const { actions, wakeAt, quiet, done } = this.#candidate.step(monotonicNow(), new Date());
    clearTimeout(this.#timer);
    if (wakeAt < Infinity) this.#timer = setTimeout(() => this.#step(), Math.min(wakeAt - monotonicNow() + 1, 60_000));
    try {
      for (const action of actions) this.#perform(action);
    } catch (error) {
      return this.#end(error);
    }
    if (done) return this.#end(null);
    if (!quiet || !this.#watched) return;
    this.#attempted = true;
    this.#onFirstAttempt();
  }

  #perform(action: Action): void {
    if (action.type === 'write') return void this.#write(action.write);
    if (action.type === 'relist') return this.#watch.abort();
    const { slot } = action;
    const lease = leaseNameOf(this.#settings.id, slot);
    switch (action.type) {
      case 'extend':
        this.#gate.extend(slot, action.deadline);
        // The deadline can pass between the Candidate's decision and this line.
        if (this.#gate.isOpen(slot, this.#gate.epoch(slot))) return;
        this.#candidate.expired(slot, monotonicNow());
        return this.#stepSoon();
      case 'open':
        this.#gate.open(slot, action.deadline);
        this.#log.info({ lease }, slot === LEADER_SLOT ? 'Became the leader' : 'Took a shard');
        return this.#holder.acquired(slot);
      case 'drain':
        return void this.#drain(slot);
      case 'close':
        this.#gate.close(slot);
        return this.#log.info({ lease }, 'Drained; releasing the Lease');
      case 'lose':
        this.#gate.close(slot);
        this.#holder.lost(slot);
        if (this.#settings.shards > 0 || action.abandoned) return this.#log.warn({ lease }, `Lost: ${action.reason}`);
        throw new KubeloomError('LEADERSHIP_LOST', `Lost leadership: ${action.reason}`);
    }
  }

  async #drain(slot: number): Promise<void> {
    const epoch = this.#gate.epoch(slot);
    let succeeded = true;
    try {
      await this.#holder.drain(slot);
    } catch {
      succeeded = false;
    }
    // The slot may have been lost and taken again meanwhile.
    if (this.#gate.epoch(slot) === epoch) this.#candidate.drained(slot, succeeded, monotonicNow());
    this.#stepSoon();
  }

  async #write(write: LeaseWrite): Promise<void> {
    let result: WriteResult;
    try {
      result = await this.#api.write(write);
      this.#failing.delete(write.verb);
    } catch (error) {
      result = hasStatus(error, 409) || (write.verb !== 'create' && isNotFound(error)) ? 'conflict' : 'failed';
      if (result === 'failed') this.#failed(write.verb, error);
    }
    this.#candidate.answered(write, result, monotonicNow());
    this.#step();
  }

  /** A refusal is final at start-up. Later it must last, as an API server that is starting refuses what it will allow. */
  #failed(verb: string, error: unknown): void {
    // CLOSED only echoes the timeout of another call.
    if (this.#ended.signal.aborted || (error instanceof KubeloomError && error.code === 'CLOSED')) return;
    const { id, shards, leaseDuration } = this.#settings;
    const now = monotonicNow();
    const { refusedAt = now, loggedAt = -Infinity } = this.#failing.get(verb) ?? {};
    const refused = error instanceof ConfigError || REFUSALS.some((status) => hasStatus(error, status));
    const problem = `Cannot ${verb} Leases in the namespace ${this.#namespace} for the election ${id}`;
    if (refused && (!this.#attempted || now - refusedAt > 2 * leaseDuration)) {
      const grant = `. Grant ${leaseRule(shards > 0).verbs.join(', ')} on leases in coordination.k8s.io`;
      const advice = hasStatus(error, 403) ? grant : '';
      return this.#end(new ConfigError(`${problem}${advice}: ${messageOf(error)}`, { cause: error }));
    }
    const logs = now - loggedAt >= leaseDuration;
    if (logs) this.#log.warn({ error: messageOf(error) }, problem);
    this.#failing.set(verb, { refusedAt: refused ? refusedAt : undefined, loggedAt: logs ? now : loggedAt });
    this.#onFirstAttempt();
  }

  #end(error: unknown): void {
    clearTimeout(this.#timer);
    this.#ended.abort(error);
    this.#watch.abort();
    for (let slot = 0; slot <= this.#settings.shards; slot++) {
      if (this.#gate.epoch(slot) === 0) continue;
      this.#gate.close(slot);
      this.#holder.lost(slot);
    }
  }
}
