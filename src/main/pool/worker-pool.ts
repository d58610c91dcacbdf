import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigError, KubeloomError, messageOf } from '../../api/errors.ts';
import type { Logger } from '../../api/logger.ts';
import type { Bells } from '../../shared/bells.ts';
import type { HeapWriter } from '../../shared/heap-writer.ts';
import { monotonicNow } from '../../shared/gate.ts';
import { reclaimOnce } from '../../shared/once.ts';
import type { ControllerSpec, EventNotice, MainApi, Notice, PoolSettings, Report } from '../../shared/pool-messages.ts';
import { isThreadGone } from '../../shared/rpc.ts';
import { within } from '../../shared/within.ts';
import { pauseAfter } from '../informer/watch-plan.ts';
import { Strain } from './strain.ts';
import { type Host, Worker } from './worker.ts';

/** One controller, as the pool sees it. */
export interface PoolClient {
  readonly spec: ControllerSpec;
  /** The main thread's bell rang, or a worker became able to take work. */
  pump(): void;
  /** Keys that wait or run. */
  pending(): number;
  /** Whether a key lacks only a free thread. */
  starved(): boolean;
  onReport(report: Report): void;
  runsOn(worker: Worker): number;
  /** The worker's thread has exited, with `runs` of all controllers on it. */
  onWorkerDeath(worker: Worker, cause: unknown, runs: number): void;
}

export interface PoolOptions {
  createHost: () => Host;
  /** How many places get a worker from the start. The rest get one when the load calls for it. */
  firstSize: number;
  settings: PoolSettings;
  heap: HeapWriter;
  bells: Bells;
  api: Omit<MainApi, 'hello'>;
  log: Logger;
  writeLog: (line: string) => void;
  recordEvent: (event: EventNotice) => void;
}

interface Place {
  /** Undefined until the pool has grown this far, and between a death and the replacement. */
  worker: Worker | undefined;
  /** Called when a worker starts here, or the pool stops. */
  waiting: (() => void)[];
  reconciles: number;
  restarts: number;
  /** Over all the workers that it has had, and the part of that which is its present one's. */
  busyMs: number;
  ownBusyMs: number;
}

const RESTART_BACKOFF = { initial: 50, max: 1000 };
const SETUP_BACKOFF = { initial: 200, max: 30_000 };
const SHORT_LIFE_MS = 1000;
/** A worker may die for reasons of its own while a controller starts, but not this often. */
const DEATHS_PER_START = 3;
const MIN_SIZE_AFTER_A_DEATH = 4;

/** Keeps a worker alive in each place in use, with every controller started on it. It starts with its first controller. */
export class WorkerPool {
  readonly places: readonly Place[];
  readonly bells: Bells;
  /** Workers that run a key which was on a dead worker. Such keys are kept apart until each has had its turn. */
  readonly trying: Set<Worker> = new Set();
  readonly #options: PoolOptions;
  readonly #clients = new Map<number, PoolClient>();
  /** Controllers that have started everywhere once, and so must start on each replacement. */
  readonly #established = new Set<PoolClient>();
  readonly #stopping = new AbortController();
  #host: Host | undefined;
  /** One for each place in use. */
  readonly #supervisors: Promise<void>[] = [];
  readonly #strain = new Strain();
  #lastId = 0;

  constructor(options: PoolOptions) {
    this.#options = options;
    this.bells = options.bells;
    this.places = Array.from({ length: this.bells.main }, () => ({
      worker: undefined,
      waiting: [],
      reconciles: 0,
      restarts: 0,
      busyMs: 0,
      ownBusyMs: 0,
    }));
  }

  /** The places in use, which are the first ones. It never goes down. */
  get size(): number {
    return this.#supervisors.length;
  }

  get workers(): Worker[] {
    return this.places.flatMap(({ worker }) => worker ?? []);
  }

  /** A worker's id tells its place. */
  placeOf(workerId: number): Place {
    return this.places[workerId % this.places.length];
  }

  worker(id: number): Worker | undefined {
    const { worker } = this.placeOf(id);
    return worker?.id === id ? worker : undefined;
  }

  /** Resolves once every worker has run the controller's setup. After a failure, call `remove`. */
  async add(client: PoolClient): Promise<void> {
    if (this.#stopping.signal.aborted) return;
    this.#clients.set(client.spec.id, client);
    if (!this.#host) {
      this.#host = this.#options.createHost();
      this.#growTo(this.#options.firstSize);
      this.#listen();
    }
    await Promise.all(this.places.slice(0, this.size).map((place) => this.#startFirst(place, client)));
    if (!this.#clients.has(client.spec.id)) return;
    this.#established.add(client);
    for (const worker of this.workers) void this.#keepStarting(worker, client);
  }

  /** Resolves once no worker will touch the controller's memory again. */
  async remove(client: PoolClient): Promise<void> {
    const { id } = client.spec;
    this.#clients.delete(id);
    this.#established.delete(client);
    const stops = this.workers.map(async (worker) => {
      worker.serving.delete(id);
      if (worker.starts.delete(id)) await worker.call('stop', id).catch(() => worker.ended);
    });
    await Promise.all(stops);
  }

  pump(): void {
    for (const client of this.#clients.values()) client.pump();
  }

  /** How long the place's workers have been at work. */
  busyMs(at: number): number {
    const place = this.places[at];
    // The event loop counts a nap as work. A thread that has exited reads as 0.
    const active = place.worker?.thread?.performance.eventLoopUtilization().active ?? 0;
    const more = Math.max(0, active - this.bells.nappedMs(at) - place.ownBusyMs);
    place.ownBusyMs += more;
    return (place.busyMs += more);
  }

  /** Call it often while there is work. It doubles the pool if the workers cannot keep up. */
  adapt(now: number): void {
    const { size } = this;
    if (size === this.places.length || !this.#strain.wantsSample(now)) return;
    const load = { workers: 0, busyMs: 0, finished: 0, pending: 0, running: 0, starved: false };
    for (let at = 0; at < size; at++) {
      if (this.places[at].worker?.serving.size) load.workers++;
      load.running += this.bells.loadOf(at);
      load.busyMs += this.busyMs(at);
      load.finished += this.places[at].reconciles;
    }
    for (const client of this.#clients.values()) {
      load.pending += client.pending();
      load.starved ||= client.starved();
    }
    if (this.#strain.sample(load, now) && load.workers === size) this.#growTo(size * 2);
  }

  /** Takes what the workers have posted, without waiting for the event loop. */
  readNotices(): void {
    for (const worker of this.workers) worker.readNotices();
  }

  /** Lets the workers dispose of what their setups made, for `patience` ms at most, then ends them. */
  async stop(patience: number): Promise<void> {
    this.#stopping.abort();
    this.bells.hangUp(this.bells.main);
    for (const place of this.places) announce(place);
    const workers = this.workers;
    for (const worker of workers) worker.call('close').catch(() => {});
    await within(patience, Promise.all(this.#supervisors));
    await this.#host?.destroy();
    // With `workers: 0` there is no thread to end, and a run that never returns must not hold the process.
    for (const worker of workers) worker.release();
  }

  #growTo(size: number): void {
    while (this.size < Math.min(size, this.places.length) && !this.#stopping.signal.aborted) {
      this.#supervisors.push(this.#supervise(this.#host!, this.size));
    }
  }

  #listen(): void {
    if (this.#stopping.signal.aborted) return;
    this.bells.sleep(this.bells.main, () => this.#listen());
    this.pump();
  }

  async #supervise(host: Host, at: number): Promise<void> {
    const { settings, api, heap, log, writeLog, recordEvent } = this.#options;
    const { signal } = this.#stopping;
    const place = this.places[at];
    const onNotice = (notice: Notice): void => {
      if (typeof notice === 'string') writeLog(notice);
      else if ('ticket' in notice) this.#clients.get(notice.controller)?.onReport(notice);
      else recordEvent(notice);
    };
    for (let shortLives = 0; !signal.aborted; place.restarts++) {
      const bornAt = monotonicNow();
      const id = ++this.#lastId * this.places.length + at;
      const worker = (place.worker = new Worker(host, { ...settings, id, place: at }, api, onNotice));
      for (const client of this.#established) void this.#keepStarting(worker, client);
      announce(place);

      const cause = await worker.ended;
      place.worker = undefined;
      if (signal.aborted) return;
      log.error({ err: cause, worker: at }, 'A worker died, and is being replaced');
      heap.forgetReader(at);
      this.bells.reset(at);
      place.ownBusyMs = 0;
      this.trying.delete(worker);
      if (worker.threadId !== undefined) reclaimOnce(settings.once, worker.threadId);
      const clients = [...this.#clients.values()];
      const runs = clients.reduce((sum, client) => sum + client.runsOn(worker), 0);
      for (const client of clients) client.onWorkerDeath(worker, cause, runs);
      this.bells.ringAll();
      // Its keys are tried apart, and one that crashes every worker which takes it must not hold up all the others.
      if (runs > 0) this.#growTo(Math.max(runs, MIN_SIZE_AFTER_A_DEATH));

      shortLives = monotonicNow() - bornAt < SHORT_LIFE_MS ? shortLives + 1 : 0;
      await sleep(pauseAfter(shortLives, RESTART_BACKOFF, Math.random()), undefined, { signal }).catch(() => {});
    }
  }

  #start(worker: Worker, client: PoolClient): Promise<void> {
    const { spec } = client;
    let start = worker.starts.get(spec.id);
    if (!start) {
      start = worker.call('start', spec).then(() => {
        if (!worker.starts.has(spec.id)) return;
        worker.serving.add(spec.id);
        client.pump();
      });
      worker.starts.set(spec.id, start);
    }
    return start;
  }

  async #startFirst(place: Place, client: PoolClient): Promise<void> {
    for (let deaths = 0; !this.#stopping.signal.aborted && this.#clients.has(client.spec.id);) {
      const { worker } = place;
      if (!worker) {
        await new Promise<void>((resolve) => place.waiting.push(resolve));
        continue;
      }
      try {
        return await this.#start(worker, client);
      } catch (error) {
        if (!isThreadGone(error)) throw error;
      }
      const cause = await worker.ended;
      if (++deaths < DEATHS_PER_START) continue;
      const message = `Workers keep dying while they load ${this.#options.settings.url} and run its setup`;
      throw new KubeloomError('WORKER_DIED', `${message}: ${messageOf(cause)}`, { cause });
    }
  }

  /** A setup that worked before may fail for a while, and the other workers go on meanwhile. */
  async #keepStarting(worker: Worker, client: PoolClient): Promise<void> {
    const { signal } = this.#stopping;
    for (let failures = 1; this.#established.has(client) && !signal.aborted; failures++) {
      try {
        return await this.#start(worker, client);
      } catch (error) {
        if (isThreadGone(error)) return;
        // A thread remembers that a module failed to load, so only another thread can try again.
        if (error instanceof ConfigError && worker.serving.size === 0) return worker.kill(error);
        this.#options.log.error({ err: error, worker: worker.place }, 'A new worker could not start a controller');
        worker.starts.delete(client.spec.id);
      }
      await sleep(pauseAfter(failures, SETUP_BACKOFF, Math.random()), undefined, { signal }).catch(() => {});
    }
  }
}

function announce(place: Place): void {
  for (const resolve of place.waiting.splice(0)) resolve();
}
