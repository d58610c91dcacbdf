import type { Duration } from './duration.ts';
import type { RateLimiter } from './rate-limiter.ts';

/**
 * The order in which waiting keys run. kubeloom does the rest: a key is never pushed while it waits or runs.
 * It runs on the main thread.
 */
export interface KeyQueue {
  /** `fresh` is false for first-list and resync work. */
  push(key: string, fresh: boolean): void;
  /** Must give a key whenever one waits. */
  pop(): string | undefined;
  /** A key that waits as first-list or resync work has changed. */
  promote?(key: string): void;
}

/** Each option comes from the controller, else from the manager's `controller` option, else from the default here. */
export interface ControllerOptions {
  /** 1. `'auto'` is 16 for each worker. */
  maxConcurrentReconciles?: number | 'auto';
  /** 2 minutes. */
  cacheSyncTimeout?: Duration;
  /** true. */
  needLeaderElection?: boolean;
  /** true. When the manager is sharded, false gives all of this controller's keys to the one leader. */
  sharded?: boolean;
  /** true: the keys of a dead worker are retried. false: the manager stops if this controller had a run on it. */
  recoverPanic?: boolean;
  /** Exponential for each key, from 5 ms to 1000 s. */
  rateLimiter?: RateLimiter;
  /** First in, first out. */
  newQueue?: (controller: string) => KeyQueue;
  /** false. When true, fresh changes go first and namespaces take turns. */
  usePriorityQueue?: boolean;
  /** 5 minutes. Then the run's `signal` aborts and its writes are refused. */
  reconcileTimeout?: Duration;
  /** 5 seconds. A run that outlives its timeout by this long has its worker replaced. */
  reconcileGracePeriod?: Duration;
  /** 10 hours, less up to a tenth. Every object is reconciled this often; 0 turns that off. */
  resyncPeriod?: Duration;
  /** false. When true, the controller sleeps while one of its kinds is not installed. */
  optional?: boolean;
  /** false. */
  skipNameValidation?: boolean;
}
