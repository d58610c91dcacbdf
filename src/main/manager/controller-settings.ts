import type { ControllerOptions, KeyQueue } from '../../api/controller-options.ts';
import { toMilliseconds } from '../../api/duration.ts';
import { ConfigError } from '../../api/errors.ts';
import { checkInteger, checkOptions } from '../../api/options.ts';
import { exponentialBackoff, type RateLimiter } from '../../api/rate-limiter.ts';
import { Fifo } from '../queue/fifo.ts';
import { PriorityQueue } from '../queue/priority-queue.ts';

/** A controller's options, checked and with the defaults filled in. Times are milliseconds. */
export interface ControllerSettings {
  concurrency: number;
  cacheSyncTimeout: number;
  needLeaderElection: boolean;
  sharded: boolean;
  recoverPanic: boolean;
  rateLimiter: RateLimiter;
  newQueue: (controller: string) => KeyQueue;
  reconcileTimeout: number;
  reconcileGracePeriod: number;
  resyncPeriod: number;
  optional: boolean;
  skipNameValidation: boolean;
}

const AUTO_PER_WORKER = 16;
const MAX_CONCURRENCY = 65_536;

const TYPES = {
  maxConcurrentReconciles: 'any',
  cacheSyncTimeout: 'any',
  needLeaderElection: 'boolean',
  sharded: 'boolean',
  recoverPanic: 'boolean',
  rateLimiter: 'object',
  newQueue: 'function',
  usePriorityQueue: 'boolean',
  reconcileTimeout: 'any',
  reconcileGracePeriod: 'any',
  resyncPeriod: 'any',
  optional: 'boolean',
  skipNameValidation: 'boolean',
} as const;

/** `what` names the controller in errors. */
export function controllerSettings(
  what: string,
  own: ControllerOptions,
  defaults: ControllerOptions,
  workers: number,
): ControllerSettings {
  checkOptions(what, own, TYPES);
  const option = <Name extends keyof ControllerOptions>(name: Name): ControllerOptions[Name] =>
    own[name] ?? defaults[name];
  const time = (
    name: 'cacheSyncTimeout' | 'reconcileTimeout' | 'reconcileGracePeriod' | 'resyncPeriod',
    fallback: number,
  ): number => {
    const ms = toMilliseconds(option(name) ?? fallback, `${what}: ${name}`);
    if (ms === 0 && name.endsWith('Timeout'))
      throw new ConfigError(`${what}: ${name} must be more than 0, or Infinity`);
    return ms;
  };
  const concurrency = option('maxConcurrentReconciles') ?? 1;
  const rateLimiter = option('rateLimiter') ?? exponentialBackoff();
  if (typeof rateLimiter.when !== 'function' || typeof rateLimiter.forget !== 'function') {
    throw new ConfigError(`${what}: rateLimiter needs the methods when and forget`);
  }
  const builtInQueue = (): KeyQueue => (option('usePriorityQueue') ? new PriorityQueue() : new Fifo<string>());
  return {
    concurrency:
      concurrency === 'auto'
        ? AUTO_PER_WORKER * Math.max(1, workers)
        : checkInteger(`${what}: maxConcurrentReconciles, unless it is 'auto',`, concurrency, 1, MAX_CONCURRENCY),
    cacheSyncTimeout: time('cacheSyncTimeout', 120_000),
    needLeaderElection: option('needLeaderElection') ?? true,
    sharded: option('sharded') ?? true,
    recoverPanic: option('recoverPanic') ?? true,
    rateLimiter,
    newQueue: option('newQueue') ?? builtInQueue,
    reconcileTimeout: time('reconcileTimeout', 300_000),
    reconcileGracePeriod: time('reconcileGracePeriod', 5000),
    resyncPeriod: time('resyncPeriod', 36_000_000),
    optional: option('optional') ?? false,
    skipNameValidation: option('skipNameValidation') ?? false,
  };
}
