import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { ApiError, hasStatus, KubeloomError } from '../../api/errors.ts';
import { compareVersions } from '../../api/resource-version.ts';
import { ByteBuffer } from '../../client/byte-buffer.ts';
import type { Status } from '../../client/status.ts';
import type { Transport } from '../../client/transport.ts';
import { monotonicNow } from '../../shared/gate.ts';
import type { Burst } from './burst.ts';
import type { ObjectCache } from './object-cache.ts';
import { Partition } from './partition.ts';
import { type Backoff, type StepResult, WatchPlan } from './watch-plan.ts';
import { EventSplitter, type ListMeta, splitPage } from './wire.ts';

export interface WatchSettings {
  backoff: Backoff;
  /** A watch that says nothing for this long is opened again. */
  idleTimeout: number;
  /** A streaming list that says nothing for this long gives way to a paged one. */
  streamingListTimeout: number;
  streamingLists: boolean;
  pageSize: number;
}

export interface ReflectorOptions {
  transport: Transport;
  settings: WatchSettings;
  cache: ObjectCache;
  burst: Burst;
  namespace: string;
  path: string;
  selectors: Record<string, string | undefined>;
  metadataOnly: boolean;
  /** Called when `synced` or `problem` may have changed. */
  onStatus: () => void;
  /** Called for each failed step, before the backoff. */
  onError: (error: unknown) => Promise<void>;
}

const METADATA = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json';
const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';
/** Pages of large objects shrink to about this. */
const PAGE_BYTES = 16 * 2 ** 20;
const SLICE_BYTES = 2 ** 20;
const CATCH_UP_MS = 50;
const MIN_BRIEF_SECONDS = 3;

/** The object of an ERROR or a BOOKMARK event. */
interface Signal extends Status {
  metadata?: { resourceVersion?: string; annotations?: Record<string, string> };
}

/** Keeps one partition equal to the server. It owns the sockets and timers; WatchPlan decides. */
export class Reflector {
  /** True from the first complete list on. */
  synced: boolean = false;
  /** Why the last step failed, until a watch is open again. */
  problem: unknown;
  /** When the server last answered or sent something. */
  heardAt: number = monotonicNow();
  readonly #options: ReflectorOptions;
  readonly #partition: Partition;
  readonly #plan: WatchPlan;
  #step = new AbortController();
  #running: Promise<void> = Promise.resolve();
  #stopped = false;
  #relistWanted = false;
  /** The last watch brought no object. */
  #quiet = false;
  /** The store holds everything that was written before this time. */
  #freshAsOf = -Infinity;
  #catchingUp: Promise<void> | undefined;
  #onListed: (() => void) | undefined;

  constructor(options: ReflectorOptions) {
    this.#options = options;
    this.#partition = new Partition(options.namespace, options.cache, options.burst);
    this.#plan = new WatchPlan(options.settings.backoff, options.settings.streamingLists, monotonicNow());
  }

  start(): void {
    this.#running = this.#run();
  }

  /** `then` says what becomes of the objects. Without it they stay, for a heap that is about to be dropped. */
  async stop(then?: 'deleted' | 'evicted'): Promise<void> {
    this.#stopped = true;
    this.#step.abort();
    this.#onListed?.();
    await this.#running;
    if (then) await this.#partition.close(then);
  }

  /** Resolves once the store holds everything that was written before `since`, or the reflector stops. */
  async freshen(since: number): Promise<void> {
    // One that has never listed and cannot is not waited for: it holds nothing stale, and its namespace is read live.
    while (!this.#stopped && this.#freshAsOf < since && (this.synced || this.problem === undefined)) {
      await (this.#catchingUp ??= this.#catchUp().finally(() => (this.#catchingUp = undefined)));
    }
  }

  /** A busy kind soon passes the server's current version. A quiet watch proves nothing, so then only a list will do. */
  async #catchUp(): Promise<void> {
    const listed = new Promise<void>((resolve) => (this.#onListed = resolve));
    if (this.#partition.version === undefined) return listed;
    const askedAt = monotonicNow();
    const current = await this.#currentVersion(this.#step.signal).catch(() => undefined);
    const reached = (): boolean => compareVersions(this.#partition.version ?? '', current ?? '?') >= 0;
    if (!reached() && !this.#stopped) await sleep(CATCH_UP_MS);
    if (reached()) {
      this.#freshAsOf = Math.max(this.#freshAsOf, askedAt);
      return;
    }
    this.#relistWanted = true;
    this.#step.abort();
    return listed;
  }

  async #run(): Promise<void> {
    while (!this.#stopped) {
      const { signal } = (this.#step = new AbortController());
      if (this.#relistWanted) this.#plan.relist(monotonicNow());
      this.#relistWanted = false;
      let result: StepResult;
      let retryAfter: number | undefined;
      try {
        result = await this.#perform(signal);
      } catch (error) {
        if (signal.aborted) continue;
        result = hasStatus(error, 410) || isFromTheFuture(error) ? 'expired' : 'failed';
        if (error instanceof ApiError) retryAfter = (error.details?.retryAfterSeconds ?? 0) * 1000;
        if (result === 'failed' || !this.synced) {
          this.problem = error;
          if (!this.synced) this.#onListed?.();
          await this.#options.onError(error);
          this.#options.onStatus();
        }
      }
      const resumable = this.#partition.version !== undefined;
      const delay = this.#plan.advance({ result, resumable, retryAfter }, monotonicNow());
      if (delay > 0) await sleep(delay, undefined, { signal }).catch(() => {});
    }
  }

  async #perform(signal: AbortSignal): Promise<StepResult> {
    const { step } = this.#plan;
    if (step === 'paged-list') return this.#list(signal);
    if (step === 'check') return this.#partition.agreesWith(await this.#currentVersion(signal)) ? 'done' : 'expired';
    return this.#watch(step === 'stream-list', signal);
  }

  async #currentVersion(signal: AbortSignal): Promise<string> {
    const { transport, path, selectors } = this.#options;
    // RBAC can allow a list of one name only. Any other selector would make the server search for a match.
    const fieldSelector = selectors.fieldSelector?.includes('metadata.name=') ? selectors.fieldSelector : undefined;
    const query = { limit: '1', fieldSelector };
    const items = splitPage(await transport.request({ method: 'GET', path, query, accept: METADATA_LIST, signal }));
    for (let item = items.next(); ; item = items.next()) if (item.done) return item.value.resourceVersion!;
  }

  async #list(signal: AbortSignal): Promise<StepResult> {
    const { transport, path, selectors, metadataOnly, settings } = this.#options;
    const startedAt = monotonicNow();
    const accept = metadataOnly ? METADATA_LIST : undefined;
    let limit = settings.pageSize;
    let meta: ListMeta = {};
    const into = new ByteBuffer();
    this.#partition.beginList();
    do {
      const query = { ...selectors, limit: String(limit), continue: meta.continue };
      const page = await transport.request({ method: 'GET', path, query, accept, signal, into });
      this.heardAt = monotonicNow();
      meta = await this.#takePage(page);
      limit = Math.max(1, Math.min(settings.pageSize, Math.floor((limit * PAGE_BYTES) / page.length)));
    } while (meta.continue);
    const ended = this.#endList(meta.resourceVersion!, startedAt);
    await ended;
    return ended ? 'done' : 'expired';
  }

  async #takePage(page: Buffer): Promise<ListMeta> {
    const items = splitPage(page);
    for (let item = items.next(), pauseAt = SLICE_BYTES; ; item = items.next()) {
      if (item.done) return item.value;
      const [start, end] = item.value;
      this.#partition.listed(page, start, end);
      if (end < pauseAt) continue;
      pauseAt = end + SLICE_BYTES;
      await setImmediate();
    }
  }

  #endList(version: string, startedAt: number): Promise<void> | undefined {
    return this.#partition.endList(version)?.then(() => {
      this.synced = true;
      this.problem = undefined;
      this.#freshAsOf = Math.max(this.#freshAsOf, startedAt);
      this.#onListed?.();
      this.#options.onStatus();
    });
  }

  async #watch(listing: boolean, stepSignal: AbortSignal): Promise<StepResult> {
    const { transport, path, selectors, metadataOnly, settings, cache, burst } = this.#options;
    const partition = this.#partition;
    const startedAt = monotonicNow();
    const stream = new AbortController();
    const abort = (): void => stream.abort();
    let verdict: StepResult | undefined;
    let ending: Promise<void> | undefined;
    let opened = false;
    const giveUp = (result: StepResult): void => {
      verdict ??= result;
      abort();
    };

    const splitter = new EventSplitter(
      (type, bytes, start, end) => {
        if (verdict) return;
        if (type === 'ADDED' && listing) return partition.listed(bytes, start, end);
        if (type !== 'BOOKMARK' && type !== 'ERROR') {
          this.#quiet = false;
          return listing ? giveUp('cannot-stream') : partition.apply(type === 'DELETED', bytes, start, end);
        }
        const { code = 500, reason = '', message = reason, details, metadata } = parseSignal(bytes, start, end);
        if (type === 'ERROR') throw new ApiError(`The watch on ${path} failed: ${message}`, code, reason, details);
        if (!metadata?.resourceVersion) return;
        if (!listing) return partition.bookmark(metadata.resourceVersion);
        if (!metadata.annotations?.['k8s.io/initial-events-end']) return;
        listing = false;
        ending = this.#endList(metadata.resourceVersion, startedAt);
        if (!ending) giveUp('expired');
      },
      (error) => cache.report(error, 'Skipped a malformed event'),
    );

    const position = listing
      ? { sendInitialEvents: 'true', resourceVersionMatch: 'NotOlderThan' }
      : { resourceVersion: partition.version };
    // The server sends a bookmark after a minute, or just before a watch's timeout. A quiet watch would be cut before
    // either, so its version would never move; it asks for a timeout that comes first.
    const brief = Math.floor((settings.idleTimeout / 1000) * (0.9 - Math.random() / 10));
    const isBrief = !listing && this.#quiet && brief >= MIN_BRIEF_SECONDS;
    const timeoutSeconds = String(isBrief ? brief : Math.round(300 * (1 + Math.random())));
    this.#quiet = true;
    const query = { ...selectors, ...position, watch: 'true', allowWatchBookmarks: 'true', timeoutSeconds };
    const accept = metadataOnly ? METADATA : undefined;
    let stall: NodeJS.Timeout | undefined;
    const onOpen = (): void => {
      opened = true;
      this.heardAt = monotonicNow();
      if (listing) stall = setTimeout(() => listing && giveUp('cannot-stream'), settings.streamingListTimeout);
      if (listing || this.problem === undefined) return;
      this.problem = undefined;
      this.#options.onStatus();
    };

    if (listing) partition.beginList();
    stepSignal.addEventListener('abort', abort);
    try {
      const request = { path, query, accept, signal: stream.signal, idleTimeout: settings.idleTimeout, onOpen };
      await transport.stream(request, (bytes, start, end) => {
        burst.beginRead((this.heardAt = monotonicNow()));
        if (listing) stall?.refresh();
        try {
          splitter.push(bytes, start, end);
        } finally {
          burst.endRead();
        }
      });
      const onTime = isBrief && monotonicNow() - startedAt > (brief - 1) * 1000;
      return verdict ?? (listing ? 'cannot-stream' : onTime ? 'silent' : 'closed');
    } catch (error) {
      if (verdict) return verdict;
      const refused = hasStatus(error, 422) || hasStatus(error, 400) || (opened && hasStatus(error, 500));
      if (listing && refused) return 'cannot-stream';
      if (opened && !listing && error instanceof KubeloomError && error.code === 'TIMEOUT') return 'silent';
      throw error;
    } finally {
      stepSignal.removeEventListener('abort', abort);
      clearTimeout(stall);
      await ending;
    }
  }
}

function parseSignal(bytes: Buffer, start: number, end: number): Signal {
  try {
    return JSON.parse(bytes.toString('utf8', start, end)) as Signal;
  } catch {
    return { message: 'the server sent malformed JSON' };
  }
}

const isFromTheFuture = (error: unknown): boolean =>
  error instanceof ApiError &&
  (error.details?.causes?.some(({ reason }) => reason === 'ResourceVersionTooLarge') ?? false);
