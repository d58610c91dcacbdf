import { setMaxListeners } from 'node:events';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { type ControllerDefinition, outlineOf, primaryOf } from '../../api/controller.ts';
import type { Declaration } from '../../api/declaration.ts';
import { MAX_TIMER_MS } from '../../api/duration.ts';
import type { Kind } from '../../api/kind.ts';
import type { Logger } from '../../api/logger.ts';
import type { ObjectRef } from '../../api/object.ts';
import { isFieldPredicate } from '../../api/predicate.ts';
import { REASON } from '../../api/trigger.ts';
import { parseJson } from '../../client/json.ts';
import { ControllerCache, type StoreAddress } from '../../shared/controller-cache.ts';
import { type Gate, LEADER_SLOT } from '../../shared/gate.ts';
import type { HeapWriter } from '../../shared/heap-writer.ts';
import type { AbortCause } from '../../shared/lane.ts';
import { type OnceScope, withOnce } from '../../shared/once.ts';
import { type ControllerOrigin, kindId, NO_SLOT } from '../../shared/pool-messages.ts';
import type { Burst } from '../informer/burst.ts';
import type { Listener } from '../informer/change.ts';
import type { Informer } from '../informer/informer.ts';
import type { InformerRegistry, Subscription } from '../informer/registry.ts';
import type { PoolClient, WorkerPool } from '../pool/worker-pool.ts';
import { Dispatcher } from '../queue/dispatcher.ts';
import { WorkQueue } from '../queue/work-queue.ts';
import { isMet, type Need, waitForSync } from './cache-sync.ts';
import type { ControllerSettings } from './controller-settings.ts';
import { isAbortOf, shuttingDown } from './runnables.ts';
import { keyFor, type Target, triggerFor } from './triggers.ts';

/** A controller that the manager has accepted. */
export interface Registration {
  readonly id: number;
  readonly definition: ControllerDefinition;
  readonly settings: ControllerSettings;
  readonly origin: ControllerOrigin;
  /** Set when a run of one shard added it: then it lives, with all its keys, on whichever replica holds that shard. */
  readonly slot?: number;
}

/** A Lease that this replica holds. */
export interface Tenure {
  readonly epoch: number;
  readonly wonAt: number;
}

export interface ControllerEnvironment {
  readonly registry: InformerRegistry;
  readonly pool: WorkerPool;
  readonly heap: HeapWriter;
  readonly burst: Burst;
  readonly gate: Gate;
  readonly once: OnceScope;
  readonly log: Logger;
  /** By gate slot. NO_SLOT is there until shutdown. */
  readonly tenures: ReadonlyMap<number, Tenure>;
  /** Undefined without an election. */
  readonly election: { sharded: boolean; slotOf(key: string): number } | undefined;
  readonly fail: (error: unknown) => void;
}

interface Watch extends Need, Subscription {
  declaration: Declaration;
  listener: Listener | undefined;
}

/** A CRD that was created a moment ago takes this long, at most, to be served. */
const ESTABLISH_MS = 3000;
const REPLAY_BACKLOG = 200;
const REPLAY_PAUSE_MS = 10;

/** One controller on the main thread. It works on a slot's keys while its caches are synced and the slot is held. */
export class RunningController {
  readonly registration: Registration;
  readonly dispatcher: Dispatcher;
  /** Its caches have synced and its setup has run on every worker. */
  ready: boolean = false;
  readonly #environment: ControllerEnvironment;
  readonly #target: Target;
  readonly #client: PoolClient;
  readonly #watches: Watch[];
  readonly #primary: Watch;
  /** The kinds that `.ownsAny()` has met. */
  readonly #met = new Map<string, Promise<StoreAddress>>();
  readonly #dynamic = new Set<Watch>();
  /** The slots that are active or about to be. */
  readonly #taken = new Map<number, Tenure>();
  readonly #draining = new Set<Promise<void>>();
  readonly #stopping = new AbortController();
  readonly #slot: number | undefined;
  #sources: { abort: AbortController; ended: Promise<unknown> } | undefined;
  #resync: NodeJS.Timeout | undefined;
  #activations = 0;
  #unreplayed = new Set<number>();
  #lastReplay = Promise.resolve();

  constructor(registration: Registration, environment: ControllerEnvironment) {
    const { id, definition, settings, origin } = registration;
    const { election, heap } = environment;
    this.registration = registration;
    this.#environment = environment;
    setMaxListeners(0, this.#stopping.signal);
    const log = environment.log.child({ controller: definition.name });
    const led = election?.sharded && settings.sharded ? undefined : LEADER_SLOT;
    const slot = (this.#slot = registration.slot ?? (election && settings.needLeaderElection ? led : NO_SLOT));
    const dispatcher = (this.dispatcher = new Dispatcher({
      ...environment,
      ...settings,
      id,
      log,
      name: definition.name,
      queue: new WorkQueue(settings.newQueue(definition.name), settings.rateLimiter),
      kindsMet: () => [...this.#met.keys()],
      slotOf: slot === undefined ? (key) => election!.slotOf(key) : () => slot,
    }));
    const primary = primaryOf(definition);
    const isNamespaced = (): boolean => this.#primary.informer.namespaced;
    this.#target = {
      kind: primary.kind,
      get namespaced() {
        return isNamespaced();
      },
      get active() {
        return dispatcher.active;
      },
      cache: new ControllerCache(definition, heap, parseJson, {
        log: () => log,
        indexLabels: (root) => environment.registry.indexLabels(root),
      }),
      log,
      enqueue: (key, reason) => dispatcher.enqueue(key, reason),
      noteDeletion: (key, uid) => definition.deleted && dispatcher.noteDeletion(key, uid),
    };
    this.#watches = definition.declarations.map((declaration) => this.#watch(declaration));
    this.#primary = this.#watches[definition.declarations.indexOf(primary)];
    for (const { declaration, address, informer } of this.#watches) {
      this.#target.cache.attach(declaration, address);
      informer.observers.add(this.refresh);
    }
    const stores = this.#watches.map(({ address }) => address);
    this.#client = {
      spec: {
        id,
        origin,
        outline: outlineOf(definition),
        concurrency: settings.concurrency,
        lane: dispatcher.lane.buffer,
        stores,
      },
      pump: dispatcher.pump,
      pending: () => dispatcher.pending,
      starved: () => dispatcher.lane.claimable,
      onReport: (report) => dispatcher.onReport(report),
      runsOn: (worker) => dispatcher.runsOn(worker),
      onWorkerDeath: (worker, cause, runs) => dispatcher.onWorkerDeath(worker, cause, runs),
    };
  }

  /** The informers without which it cannot do its work. */
  get required(): Informer[] {
    const { optional } = this.registration.settings;
    return this.#watches
      .filter((watch) => !((optional || watch.optional) && watch.informer.absent))
      .map(({ informer }) => informer);
  }

  /** It has no work queued, running or about to be queued. */
  get idle(): boolean {
    this.dispatcher.pump();
    return this.#activations === 0 && this.dispatcher.pending === 0;
  }

  /** `late` is for a controller that joins a running manager: its caller hears of a missing kind without a long wait. */
  async start(late: boolean): Promise<void> {
    const { definition, settings } = this.registration;
    const needs = this.#watches.map(({ informer, optional }) => ({
      informer,
      optional: optional || settings.optional,
    }));
    const limits = { timeout: settings.cacheSyncTimeout, absence: late ? ESTABLISH_MS : undefined };
    await Promise.all([
      waitForSync(`Controller '${definition.name}'`, needs, limits, this.#stopping.signal),
      this.#environment.pool.add(this.#client),
    ]);
    this.ready = true;
    this.refresh();
  }

  /** Brings the active slots in line with the held ones. A slot that is no longer held drains. */
  readonly refresh = (): void => {
    const { tenures } = this.#environment;
    const awake = this.ready && !this.#stopping.signal.aborted && !this.#asleep();
    for (const [slot, tenure] of this.#taken) {
      if (!awake || tenures.get(slot) !== tenure) void this.release(slot);
    }
    const usable = ([slot]: [number, Tenure]): boolean =>
      this.#slot === undefined ? slot > LEADER_SLOT : slot === this.#slot;
    const won = awake ? [...tenures].filter((held) => usable(held) && !this.#taken.has(held[0])) : [];
    for (const [slot, tenure] of won) this.#taken.set(slot, tenure);
    if (won.length > 0) this.#activate(won).catch(this.#environment.fail);
  };

  /** Resolves once the slot has no run, and no source if it was the last. `cause` aborts its runs. */
  release(slot: number, cause?: AbortCause): Promise<void> {
    this.#taken.delete(slot);
    const runs = this.dispatcher.deactivate(slot, cause);
    const sources = this.#taken.size === 0 ? this.#sources : undefined;
    sources?.abort.abort();
    if (this.#taken.size === 0) clearTimeout(this.#resync);
    const drained = Promise.all([runs, sources?.ended]).then(() => void this.#draining.delete(drained));
    this.#draining.add(drained);
    return drained;
  }

  /** Takes no more work, and resolves when its runs and sources have ended. */
  async drain(): Promise<void> {
    this.#stopping.abort();
    this.refresh();
    await Promise.all(this.#draining);
  }

  /** Call `drain` first. Frees what nothing else uses. */
  async remove(): Promise<void> {
    this.dispatcher.stop();
    await this.#environment.pool.remove(this.#client);
    await Promise.all([...this.#watches, ...this.#dynamic].map((watch) => this.#unwatch(watch)));
  }

  /** For `.ownsAny()`. After a failure the next call tries again. */
  watchKind(kind: Kind<unknown>): Promise<StoreAddress> {
    const id = kindId(kind);
    if (!this.#met.has(id)) {
      const watching = this.#watchDynamic(kind);
      this.#met.set(id, watching);
      watching.catch(() => this.#met.delete(id));
    }
    return this.#met.get(id)!;
  }

  async #watchDynamic(kind: Kind<unknown>): Promise<StoreAddress> {
    const { definition, settings } = this.registration;
    const watch = this.#watch({ ...definition.ownsAny, role: 'owns', kind });
    this.#dynamic.add(watch);
    watch.informer.start();
    try {
      const limits = { timeout: settings.cacheSyncTimeout, absence: ESTABLISH_MS, refusal: true };
      await waitForSync(
        `Controller '${definition.name}'`,
        [{ ...watch, optional: false }],
        limits,
        this.#stopping.signal,
      );
      if (!watch.informer.synced) throw shuttingDown();
      // The informer may be another controller's, and so older than this one's Lease.
      await watch.informer.freshen(Math.max(...[...this.#taken.values()].map(({ wonAt }) => wonAt)));
      return watch.address;
    } catch (error) {
      if (this.#dynamic.has(watch)) await this.#unwatch(watch);
      throw error;
    }
  }

  #watch(declaration: Declaration): Watch {
    const subscription = this.#environment.registry.subscribe(declaration, this.registration.definition.indexes);
    const { informer } = subscription;
    const listener = declaration.role === 'reads' ? undefined : triggerFor(declaration, this.#target);
    if (listener) informer.cache.listeners.add(listener);
    return { ...subscription, declaration, listener, optional: declaration.optional ?? false };
  }

  #unwatch(watch: Watch): Promise<void> {
    const { informer, listener } = watch;
    if (listener) informer.cache.listeners.delete(listener);
    if (!this.#dynamic.delete(watch)) informer.observers.delete(this.refresh);
    return watch.release();
  }

  #asleep(): boolean {
    return this.registration.settings.optional && !this.#watches.every(isMet);
  }

  async #activate(won: [number, Tenure][]): Promise<void> {
    this.#activations++;
    try {
      const since = Math.max(...won.map(([, { wonAt }]) => wonAt));
      await Promise.all([...this.#watches, ...this.#dynamic].map(({ informer }) => informer.freshen(since)));
      const kept = won.filter(([slot, tenure]) => this.#taken.get(slot) === tenure);
      if (kept.length === 0) return;
      const first = !this.dispatcher.active;
      for (const [slot, { epoch }] of kept) this.dispatcher.activate(slot, epoch);
      if (first) {
        this.#startSources();
        this.#scheduleResync();
      }
      for (const [slot] of kept) this.#unreplayed.add(slot);
      await (this.#lastReplay = this.#lastReplay.then(() => this.#replayWon()));
    } finally {
      this.#activations--;
    }
  }

  /** A pass walks the whole cache, so the shards that are won while one is under way share the next. */
  async #replayWon(): Promise<void> {
    const slots = this.#unreplayed;
    if (slots.size === 0) return;
    this.#unreplayed = new Set();
    const { election } = this.#environment;
    await this.#replay(REASON.initial, (key) => this.#slot !== undefined || slots.has(election!.slotOf(key)));
  }

  /** Children and watched objects can name keys that the controller's own predicate holds back, so those count too. */
  async #replay(reason: number, wanted: (key: string) => boolean): Promise<void> {
    const enqueue = (key: string): unknown => wanted(key) && this.dispatcher.enqueue(key, reason);
    const target = Object.create(this.#target, { enqueue: { value: enqueue } }) as Target;
    const { when } = this.#primary.declaration;
    const others = when && !isFieldPredicate(when) ? this.#watches.filter((watch) => watch !== this.#primary) : [];
    for (const { declaration, informer, listener } of [this.#primary, ...others]) {
      if (listener && !this.#stopping.signal.aborted)
        await informer.cache.replay(triggerFor(declaration, target), () => this.#letQueueDrain());
    }
  }

  /** Where workers keep up, a replay never holds more than a few slices of keys. Where they do not, it is hardly slower. */
  async #letQueueDrain(): Promise<void> {
    await setImmediate();
    for (let waited = 0; waited < REPLAY_PAUSE_MS && this.dispatcher.queue.depth > REPLAY_BACKLOG; waited += 2) {
      if (!this.#stopping.signal.aborted) await sleep(2);
    }
  }

  #scheduleResync(): void {
    const { resyncPeriod } = this.registration.settings;
    clearTimeout(this.#resync);
    if (resyncPeriod === 0 || resyncPeriod === Infinity) return;
    const resync = (): void => {
      this.#scheduleResync();
      this.#replay(REASON.resync, () => true).catch(this.#environment.fail);
    };
    this.#resync = setTimeout(resync, Math.min(resyncPeriod * (1 - Math.random() / 10), MAX_TIMER_MS));
  }

  #startSources(): void {
    const { once, fail } = this.#environment;
    const { sources } = this.registration.definition;
    if (sources.length === 0 || (this.#sources && !this.#sources.abort.signal.aborted)) return;
    const abort = new AbortController();
    const { signal } = abort;
    const enqueue = (ref: ObjectRef): void => this.dispatcher.enqueue(keyFor(this.#target, ref), REASON.source);
    // A source's earlier call may still hold a port or a subscription.
    const earlier = this.#sources?.ended;
    const runs = sources.map(async (source) => {
      await earlier;
      try {
        if (!signal.aborted) await withOnce(once, () => source(enqueue, signal));
      } catch (error) {
        if (!isAbortOf(signal, error)) fail(error);
      }
    });
    this.#sources = { abort, ended: Promise.all(runs) };
  }
}
