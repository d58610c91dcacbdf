import { setTimeout as sleep } from 'node:timers/promises';
import type { CacheOptions } from '../../api/declaration.ts';
import { hasStatus, isNotFound, messageOf, NoKindMatchError } from '../../api/errors.ts';
import { groupKind, type Kind, type Resource } from '../../api/kind.ts';
import type { Logger } from '../../api/logger.ts';
import { formatFieldSelector, formatLabelSelector } from '../../api/selector.ts';
import { type Discovery, type Mapping, resourcePath } from '../../client/discovery.ts';
import type { Transport } from '../../client/transport.ts';
import type { HeapWriter } from '../../shared/heap-writer.ts';
import { ABSENT } from '../../shared/store.ts';
import type { Burst } from './burst.ts';
import type { NamespaceSet } from './namespace-set.ts';
import { isCacheFull, ObjectCache } from './object-cache.ts';
import { Reflector, type WatchSettings } from './reflector.ts';
import { pauseAfter } from './watch-plan.ts';

export interface InformerEnvironment {
  heap: HeapWriter;
  burst: Burst;
  transport: Transport;
  discovery: Discovery;
  settings: WatchSettings;
  log: Logger;
  /** Stops the manager. */
  fail: (error: unknown) => void;
}

/** How long a kind that was just installed can go unnoticed. */
const MAX_DISCOVERY_PAUSE_MS = 5000;

export function selectorsOf({ labels, fields }: CacheOptions): Record<string, string | undefined> {
  return {
    labelSelector: (labels !== undefined && formatLabelSelector(labels)) || undefined,
    fieldSelector: (fields !== undefined && formatFieldSelector(fields)) || undefined,
  };
}

/** The cache of one kind in one scope, with a reflector for each namespace. It follows the kind as it comes and goes. */
export class Informer {
  readonly kind: Kind<unknown>;
  readonly cache: ObjectCache;
  /** Called when `synced`, `absent` or `problem` may have changed. */
  readonly observers: Set<() => void> = new Set();
  started: boolean = false;
  /** Every namespace was listed in full. Only the removal of the kind takes that back. */
  synced: boolean = false;
  readonly #options: CacheOptions;
  readonly #namespaces: NamespaceSet;
  readonly #environment: InformerEnvironment;
  readonly #log: Logger;
  readonly #reflectors = new Map<string, Reflector>();
  readonly #stopping = new AbortController();
  #mapping: Mapping | undefined;
  #discoveryProblem: unknown;
  #logged: string | undefined;
  #throttles = 0;
  /** Reflectors are started and stopped one change at a time, so that two never feed the same namespace. */
  #changes: Promise<void> = Promise.resolve();
  readonly #onNamespaces = (): void => this.#change(() => this.#follow());

  constructor(kind: Kind<unknown>, options: CacheOptions, namespaces: NamespaceSet, environment: InformerEnvironment) {
    this.kind = kind;
    this.#options = options;
    this.#namespaces = namespaces;
    this.#environment = environment;
    this.#log = environment.log.child({ kind: groupKind(kind) });
    this.cache = new ObjectCache(environment.heap, kind, options, this.#log);
    // Until discovery knows better, as for an optional kind that is not installed.
    this.cache.store.setNamespaced((kind as Partial<Resource>).scope !== 'Cluster');
  }

  /** The server does not serve the kind. */
  get absent(): boolean {
    return this.#discoveryProblem instanceof NoKindMatchError;
  }

  get namespaced(): boolean {
    return this.#mapping?.namespaced ?? false;
  }

  /** What keeps the cache from being current, if anything does. */
  get problem(): unknown {
    const failing = [...this.#reflectors.values()].find((reflector) => reflector.problem !== undefined);
    return this.#discoveryProblem ?? failing?.problem ?? (this.namespaced ? this.#namespaces.problem : undefined);
  }

  /** When the quietest of its watches last heard from the server. Infinity if it has none. */
  get heardAt(): number {
    return [...this.#reflectors.values()].reduce((oldest, { heardAt }) => Math.min(oldest, heardAt), Infinity);
  }

  start(): void {
    if (this.started) return;
    this.started = true;
    this.#namespaces.observers.add(this.#onNamespaces);
    this.#change(() => this.#discover());
  }

  indexLabels(): void {
    this.#change(() => this.cache.indexLabels());
  }

  /** Resolves once the cache holds everything that was written before `since`. */
  async freshen(since: number): Promise<void> {
    await Promise.all([...this.#reflectors.values()].map((reflector) => reflector.freshen(since)));
  }

  /** `release` gives the memory back to the heap; nothing may read the store any more. */
  async stop(release: boolean): Promise<void> {
    this.#stopping.abort();
    this.#namespaces.observers.delete(this.#onNamespaces);
    this.cache.listeners.clear();
    await this.#changes;
    await this.#drop([...this.#reflectors.keys()], release ? 'evicted' : undefined);
    if (!release) return;
    this.cache.store.publishVersion('', undefined);
    this.cache.store.dispose();
  }

  #change(change: () => Promise<void>): void {
    this.#changes = this.#changes
      .then(() => (this.#stopping.signal.aborted ? undefined : change()))
      .catch(this.#environment.fail);
  }

  async #discover(): Promise<void> {
    const { discovery, settings } = this.#environment;
    const { signal } = this.#stopping;
    const { store } = this.cache;
    const backoff = { ...settings.backoff, max: Math.min(settings.backoff.max, MAX_DISCOVERY_PAUSE_MS) };
    for (let setbacks = 1; !this.#mapping; setbacks++) {
      try {
        this.#mapping = await untilAborted(discovery.resolve(this.kind), signal);
      } catch (error) {
        if (signal.aborted) return;
        if (error instanceof NoKindMatchError) store.publishVersion('', ABSENT);
        // An outage says nothing about the kind, so what is known of it stands.
        if (!this.absent || error instanceof NoKindMatchError) this.#discoveryProblem = error;
        this.#report(error);
        this.#announce();
        await sleep(pauseAfter(setbacks, backoff, Math.random()), undefined, { signal }).catch(() => {});
        if (signal.aborted) return;
      }
    }
    this.#discoveryProblem = undefined;
    store.publishVersion('', undefined);
    store.setNamespaced(this.#mapping.namespaced);
    await this.#follow();
  }

  async #follow(): Promise<void> {
    const mapping = this.#mapping;
    if (!mapping) return;
    const wanted = mapping.namespaced ? this.#namespaces.names : new Set(['']);
    await this.#drop(
      [...this.#reflectors.keys()].filter((namespace) => !wanted.has(namespace)),
      'evicted',
    );
    for (const namespace of wanted) {
      if (this.#reflectors.has(namespace) || this.#stopping.signal.aborted) continue;
      const reflector = new Reflector({
        ...this.#environment,
        cache: this.cache,
        namespace,
        path: resourcePath(mapping, namespace || undefined),
        selectors: selectorsOf(this.#options),
        metadataOnly: this.#options.metadataOnly ?? false,
        onStatus: () => this.#announce(),
        onError: (error) => this.#onError(error, mapping),
      });
      this.#reflectors.set(namespace, reflector);
      reflector.start();
    }
    this.#announce();
  }

  async #drop(namespaces: string[], then: 'deleted' | 'evicted' | undefined): Promise<void> {
    const dropped = namespaces.map((namespace) => this.#reflectors.get(namespace)!);
    for (const namespace of namespaces) this.#reflectors.delete(namespace);
    await Promise.all(dropped.map((reflector) => reflector.stop(then)));
  }

  /** A 404 alone may come from a server that is still starting, so discovery has the last word on whether a kind is gone. */
  async #onError(error: unknown, mapping: Mapping): Promise<void> {
    const { discovery, fail } = this.#environment;
    if (isCacheFull(error)) return fail(error);
    if (isNotFound(error)) {
      discovery.invalidate();
      const answer = await untilAborted(discovery.resolve(this.kind), this.#stopping.signal).catch((cause) => cause);
      if (answer instanceof NoKindMatchError) return this.#change(() => this.#forget(mapping, answer));
    }
    this.#report(error);
  }

  async #forget(mapping: Mapping, reason: NoKindMatchError): Promise<void> {
    if (this.#mapping !== mapping) return;
    this.#mapping = undefined;
    this.#discoveryProblem = reason;
    await this.#drop([...this.#reflectors.keys()], 'deleted');
    this.synced = false;
    this.#announce();
    await this.#discover();
  }

  #report(error: unknown): void {
    const message = messageOf(error);
    // The server turns away the first watch of a new CRD while it fills its own cache.
    if (message === this.#logged || (hasStatus(error, 429) && ++this.#throttles === 1)) return;
    this.#logged = message;
    if (error instanceof NoKindMatchError) this.#log.info(`${message} Waiting for it`);
    else this.#log.warn(`Cannot watch ${this.kind.kind}; trying again. ${message}`);
  }

  #announce(): void {
    if (!this.synced && this.#mapping) {
      const wanted = this.namespaced ? [...this.#namespaces.names] : [''];
      const known = !this.namespaced || this.#namespaces.known;
      this.synced = known && wanted.every((namespace) => this.#reflectors.get(namespace)?.synced);
    }
    if (this.#logged !== undefined && this.synced && this.problem === undefined) {
      this.#logged = undefined;
      this.#log.info(`Watching ${this.kind.kind}`);
    }
    for (const observer of this.observers) observer();
  }
}

/** Discovery is shared, so one informer cannot cancel it, only stop waiting. */
function untilAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    signal.addEventListener('abort', abort);
    void promise.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
