// What crosses between the main thread and the reconcile workers, apart from shared memory.
import type { MessagePort } from 'node:worker_threads';
import type { EventType } from '../api/context.ts';
import type { Kind } from '../api/kind.ts';
import type { MetricFamily } from '../api/metrics.ts';
import type { StoreAddress } from './controller-cache.ts';
import type { LogLevel } from './logger.ts';
import type { OnceMemory } from './once.ts';

/** The gate slot of work that needs no leadership. */
export const NO_SLOT: number = -1;

/** Stands in for a key's memory after a run whose writes nobody recorded. `kinds` are ids, of kinds not declared. */
export const lostMemory = (kinds: readonly string[]): string => `?${JSON.stringify(kinds)}`;

/** Undefined for memory that is not lost. */
export const lostKinds = (memory: string): string[] | undefined =>
  memory.startsWith('?') ? (JSON.parse(memory.slice(1)) as string[]) : undefined;

export const kindId = ({ apiVersion, kind }: Kind<unknown>): string => `${apiVersion} ${kind}`;

/** The same for every thread that runs the operator's code. */
export interface ThreadSettings {
  url: string;
  outline: string;
  config: unknown;
  logLevel: LogLevel;
  requestTimeout: number | undefined;
  /** For calls outside a run. */
  namespace: string;
  rateLimit: SharedArrayBuffer | undefined;
  requestCounts: SharedArrayBuffer;
  once: OnceMemory;
}

/** The same for every worker of a pool. */
export interface PoolSettings extends ThreadSettings {
  heap: SharedArrayBuffer;
  bells: SharedArrayBuffer;
  gate: SharedArrayBuffer;
}

/** The one long piscina task of a worker. */
export interface WorkerTask extends PoolSettings {
  /** Never used again after this worker. */
  id: number;
  /** Its bell and its word in the heap. A replacement takes over the place. */
  place: number;
  /** Serves the WorkerApi. */
  commands: MessagePort;
  /** Calls the MainApi. */
  requests: MessagePort;
  /** Carries Notices. */
  notices: MessagePort;
}

/** How a worker finds a controller in the operator's module. */
export type ControllerOrigin = { listed: number } | { factory: string; data: unknown } | { exported: true };

export interface ControllerSpec {
  /** Names can repeat, so threads address controllers by this. */
  id: number;
  origin: ControllerOrigin;
  outline: string;
  concurrency: number;
  lane: SharedArrayBuffer;
  /** One for each declaration. */
  stores: StoreAddress[];
}

/** `skipped`: there was no object to reconcile. `undone`: the key's Lease or the manager went away. */
export type RunResult = 'success' | 'requeue' | 'error' | 'terminal' | 'timeout' | 'skipped' | 'undone';

export interface Report {
  controller: number;
  ticket: number;
  result: RunResult;
  requeueAfter?: number;
  /** What to hand to the key's next run, if that has changed. Only workers look inside. */
  memory?: string;
  /** `.deleted` has nothing more to do for the deletion that this run was told of. */
  deletionHandled?: boolean;
}

/** One call of `event`, with the gate slot and epoch of its run. */
export interface EventNotice {
  involvedObject: { apiVersion: string; kind: string; name: string; namespace?: string; uid: string };
  component: string;
  type: EventType;
  reason: string;
  message: string;
  slot: number;
  epoch: number;
}

/** A string is a log line. */
export type Notice = string | Report | EventNotice;

export interface AddedController {
  id: number;
  name: string;
  data: unknown;
}

/** What a worker of any sort answers. */
export interface ThreadApi {
  /** What the operator's registry holds on this thread. */
  metrics(): Promise<readonly MetricFamily[]>;
}

export interface WorkerApi extends ThreadApi {
  /** Runs the controller's setup, then takes its work. */
  start(spec: ControllerSpec): Promise<void>;
  /** The controller has no run left. */
  stop(controller: number): Promise<void>;
  /** A ticket's run has been marked as aborted in the lane. */
  abort(controller: number, ticket: number): void;
  /** The main thread has taken this seat and ticket for the worker. */
  runAssigned(controller: number, ticket: number, seat: number): void;
  /** Stops every controller, and ends the task. */
  close(): Promise<void>;
}

/** What a run may ask of the manager. */
export interface ManagerApi {
  /** For `.ownsAny()`. Resolves once the kind has synced. */
  watchKind(controller: number, kind: Kind<unknown>): Promise<StoreAddress>;
  /** The store at this root is being listed by label. */
  indexLabels(root: number): void;
  /** `slot` and `epoch` are those of the run that asks. */
  addController(factory: string, data: unknown, slot: number, epoch: number): Promise<AddedController>;
  addedControllers(factory: string): AddedController[];
  stopController(id: number): Promise<void>;
}

export interface MainApi extends ManagerApi {
  /** Comes before any of the user's code, so that the main thread can tell when this thread has exited. */
  hello(threadId: number): void;
  /** The client's ConnectionSource. */
  connection(rejected?: unknown): Promise<unknown>;
}
