import { realpathSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { isMainThread } from 'node:worker_threads';
import type { ControllerOptions } from '../../api/controller-options.ts';
import { checkNamespaces } from '../../api/declaration.ts';
import { type Duration, toMilliseconds } from '../../api/duration.ts';
import { ConfigError, messageOf } from '../../api/errors.ts';
import { isOperator, type Operator } from '../../api/operator.ts';
import { checkInteger, checkOptions } from '../../api/options.ts';
import { formatLabelSelector, type LabelSelector } from '../../api/selector.ts';
import { MIN_HEAP_BYTES } from '../../shared/heap-writer.ts';
import { MAX_HEAP_BYTES, MAX_READERS } from '../../shared/heap.ts';
import { LOG_LEVELS, type LogLevel } from '../../shared/logger.ts';
import { type RateLimitOptions, SharedRateLimit } from '../../shared/rate-limit.ts';
import type { CredentialsOptions } from '../credentials/credentials.ts';
import type { CoordinatorOptions } from '../election/options.ts';
import type { WatchSettings } from '../informer/reflector.ts';
import { defaultPoolSize } from '../pool/size.ts';
import { type WebhookOptions, type WebhookSettings, webhookSettings } from '../webhook/options.ts';
import { type TelemetryOptions, type TelemetrySettings, telemetrySettings } from '../telemetry/options.ts';
import { controllerSettings } from './controller-settings.ts';

export interface WatchOptions {
  /** 50 s. A watch that says nothing for this long is opened again. */
  idleTimeout?: Duration;
  /** true. Where the server has no streaming lists, paged ones are used by themselves. */
  streamingLists?: boolean;
  /** 15 s. A streaming list that says nothing for this long gives way to a paged one. */
  streamingListTimeout?: Duration;
  /** 500. */
  pageSize?: number;
  /** 30 s. The longest pause between tries, which start at a thirtieth of it. */
  maxBackoff?: Duration;
}

export interface ManagerOptions<Config = unknown> extends CredentialsOptions, CoordinatorOptions, TelemetryOptions {
  /**
   * By default the pool starts with one, and grows with its load up to the CPUs that the container may use. A number
   * starts that many at once. 0 runs reconcilers on the main thread, for a debugger.
   */
  workers?: number;
  /** Data for the controllers' `.setup`. Each worker gets a structured clone. */
  config?: Config;
  /** Defaults for every controller. */
  controller?: ControllerOptions;
  /** Which namespaces to watch: all by default, a list, or those whose labels match at the time. */
  namespaces?: readonly string[] | { labels: LabelSelector };
  /** 30 s. How long shutdown waits for reconciles and runnables. */
  shutdownTimeout?: Duration;
  /** 60 s for each API call. */
  requestTimeout?: Duration;
  /** None by default. It is shared by all threads; watches and Leases are exempt. */
  rateLimit?: RateLimitOptions;
  /** `maxBytes` is 4 GiB by default, which is also the most. Only what is used takes memory. */
  cache?: { maxBytes?: number };
  watch?: WatchOptions;
  /** An operator with webhooks needs it. `false` leaves them unserved. */
  webhooks?: WebhookOptions | false;
  /** JSON lines go to standard error, or to `write` on the main thread. */
  log?: { level?: LogLevel; write?: (line: string) => void };
}

/** The options that the engine reads itself, checked and with the defaults filled in. */
export interface ManagerSettings {
  /** The most that the pool may have, and how many it starts with. */
  workers: number;
  firstWorkers: number;
  shutdownTimeout: number;
  requestTimeout: number | undefined;
  rateLimit: SharedRateLimit | undefined;
  maxCacheBytes: number;
  watch: WatchSettings;
  webhooks: WebhookSettings | undefined;
  logLevel: LogLevel;
  telemetry: TelemetrySettings;
}

const TYPES = {
  kubeConfig: 'any',
  context: 'string',
  leaderElection: 'any',
  sharding: 'any',
  workers: 'number',
  config: 'any',
  controller: 'object',
  namespaces: 'object',
  shutdownTimeout: 'any',
  requestTimeout: 'any',
  rateLimit: 'object',
  cache: 'object',
  watch: 'object',
  webhooks: 'any',
  log: 'object',
  metrics: 'object',
  health: 'object',
} as const;

export function managerSettings(operator: Operator, options: ManagerOptions): ManagerSettings {
  if (!isOperator(operator)) throw new ConfigError('Manager takes the result of defineOperator first');
  checkOptions('Manager', options, TYPES);
  const { namespaces, cache = {}, log = {}, requestTimeout, rateLimit } = options;
  const workers = checkInteger('workers', options.workers ?? Math.min(defaultPoolSize(), MAX_READERS), 0, MAX_READERS);
  checkPlacement(operator, workers);
  checkCloneable('config', options.config);
  controllerSettings('controller', options.controller ?? {}, {}, workers);
  if (namespaces && 'labels' in namespaces) formatLabelSelector(namespaces.labels);
  else if (namespaces) checkNamespaces('Manager', namespaces);
  checkOptions('cache', cache, { maxBytes: 'number' });
  checkOptions('log', log, { level: 'string', write: 'function' });
  const { level = 'info' } = log;
  if (!LOG_LEVELS.includes(level))
    throw new ConfigError(`log.level must be one of ${LOG_LEVELS.join(', ')}, not '${level}'`);
  if (rateLimit) checkOptions('rateLimit', rateLimit, { qps: 'number', burst: 'number' });
  return {
    workers,
    firstWorkers: options.workers || 1,
    shutdownTimeout: toMilliseconds(options.shutdownTimeout ?? '30s', 'shutdownTimeout'),
    requestTimeout: requestTimeout === undefined ? undefined : toMilliseconds(requestTimeout, 'requestTimeout'),
    rateLimit: rateLimit && SharedRateLimit.create(rateLimit),
    maxCacheBytes: checkInteger('cache.maxBytes', cache.maxBytes ?? MAX_HEAP_BYTES, MIN_HEAP_BYTES, MAX_HEAP_BYTES),
    watch: watchSettings(options.watch ?? {}),
    webhooks: webhookSettings(operator, options.webhooks),
    logLevel: level,
    telemetry: telemetrySettings(options),
  };
}

function watchSettings(options: WatchOptions): WatchSettings {
  checkOptions('watch', options, {
    idleTimeout: 'any',
    streamingLists: 'boolean',
    streamingListTimeout: 'any',
    pageSize: 'number',
    maxBackoff: 'any',
  });
  const time = (name: 'idleTimeout' | 'streamingListTimeout' | 'maxBackoff', fallback: Duration): number =>
    checkInteger(
      `watch.${name}, in ms,`,
      Math.ceil(toMilliseconds(options[name] ?? fallback, `watch.${name}`)),
      1,
      86_400_000,
    );
  const max = time('maxBackoff', '30s');
  return {
    backoff: { initial: max / 30, max },
    idleTimeout: time('idleTimeout', '50s'),
    streamingLists: options.streamingLists ?? true,
    streamingListTimeout: time('streamingListTimeout', '15s'),
    pageSize: checkInteger('watch.pageSize', options.pageSize ?? 500, 1, 1_000_000),
  };
}

export function checkCloneable(what: string, value: unknown): void {
  try {
    structuredClone(value);
  } catch (error) {
    throw new ConfigError(`${what} goes to every worker, so it must be plain data: ${messageOf(error)}`);
  }
}

function checkPlacement({ url }: Operator, workers: number): void {
  const advice =
    "Every worker imports the operator's module, so create the Manager in a module of its own, such as main.ts";
  if (!isMainThread) throw new ConfigError(`A Manager cannot run inside a worker. ${advice}`);
  if (workers > 0 && url === entryUrl()) {
    throw new ConfigError(
      `${url} is both the operator's module and the program's entry. ${advice}, and bundle the two apart`,
    );
  }
}

function entryUrl(): string | undefined {
  try {
    return pathToFileURL(realpathSync(process.argv[1])).href;
  } catch {
    return undefined;
  }
}
