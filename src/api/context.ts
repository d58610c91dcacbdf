import type { Cache } from './cache.ts';
import type { KubeClient, Untyped } from './client.ts';
import type { Duration } from './duration.ts';
import type { Kind, ObjectOf } from './kind.ts';
import type { Logger } from './logger.ts';
import type { Draft } from './object.ts';
import type { ControllerFactory } from './operator.ts';
import type { Trigger } from './trigger.ts';

/** Nothing when done. Throw to retry with backoff, or throw a `TerminalError` to stop retrying. */
export type ReconcileResult = void | undefined | { requeueAfter?: Duration };

type StatusOf<T> = T extends { status?: infer Status }
  ? unknown extends Status
    ? Record<string, unknown>
    : Status
  : never;

/** Calls merge into one write after the run, also when it throws. Nothing is sent if nothing changed. */
export interface StatusWriter<T> {
  /** Replaces the given top-level fields of the status. `undefined` removes one. */
  set(fields: Partial<StatusOf<T>>): void;
  /** Sets one condition and keeps the others. `observedGeneration` and `lastTransitionTime` are filled in. */
  condition(type: string, status: boolean | 'Unknown', details: { reason: string; message?: string }): void;
  removeCondition(type: string): void;
}

export type EventType = 'Normal' | 'Warning';

/** A controller that was added to a running manager. */
export interface ControllerHandle<Data = unknown> {
  readonly name: string;
  /** What its factory was given. */
  readonly data: Data;
  /** Waits for its runs, then releases the informers and memory that nothing else uses. */
  stop(): Promise<void>;
}

/** Starts and finds controllers for kinds that are chosen at run time. */
export interface ManagerHandle {
  /** Resolves once the controller's caches have synced. */
  add<Data>(factory: ControllerFactory<Data>, data: NoInfer<Data>): Promise<ControllerHandle<Data>>;
  /** The controllers that this factory has built and that are still there. */
  running<Data>(factory: ControllerFactory<Data>): Promise<ControllerHandle<Data>[]>;
}

/** What `.deleted` gets. With the object gone there is nothing to own a child or to hold a status. */
export interface BaseContext<Readable extends Kind<unknown> = Kind<unknown>, Deps = unknown> {
  /** Sees every earlier write that was made for this key. */
  readonly cache: Cache<Readable>;
  /** Live calls on any kind. Names default to this key's namespace. */
  readonly client: KubeClient;
  readonly log: Logger;
  /** Aborts on a timeout, a lost Lease, or a shutdown that ran out of time. Writes are refused from then on. */
  readonly signal: AbortSignal;
  /** What `.setup` returned on this worker. */
  readonly deps: Deps;
  readonly trigger: Trigger;
  readonly manager: ManagerHandle;
}

export interface Context<
  T = unknown,
  Owned extends Kind<unknown> = Kind<unknown>,
  Readable extends Kind<unknown> = Kind<unknown>,
  Deps = unknown,
> extends BaseContext<Readable, Deps> {
  /**
   * Makes a child look like `body`, by server-side apply, and returns it. The namespace and the owner reference are
   * filled in. Nothing is sent when the child is known to be up to date.
   */
  readonly apply: <K extends Owned>(
    kind: K,
    body: (Draft<ObjectOf<K>> | Untyped<ObjectOf<K>>) & { metadata: { name: string } },
  ) => Promise<ObjectOf<K>>;
  readonly status: StatusWriter<T>;
  /**
   * Records a Kubernetes Event about the object, in the background, and never throws. `reason` is one word in
   * UpperCamelCase. Repeats raise the count of one Event.
   */
  readonly event: (type: EventType, reason: string, message: string) => void;
}

export interface SetupContext<Config = unknown> {
  /** The manager's `config` option. */
  readonly config: Config;
  /** Not behind the write gate: setup runs on standbys too. */
  readonly client: KubeClient;
  readonly log: Logger;
}
