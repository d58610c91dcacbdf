import { ApiError, isAlreadyExists, isNotFound, KubeloomError, messageOf } from '../../api/errors.ts';
import type { Logger } from '../../api/logger.ts';
import { Transport, type TransportOptions } from '../../client/transport.ts';
import type { Gate } from '../../shared/gate.ts';
import type { EventNotice } from '../../shared/pool-messages.ts';
import { SharedRateLimit } from '../../shared/rate-limit.ts';
import { checkGate, isGateOpen } from '../../shared/write-check.ts';
import { EventLog, type Series } from './event-log.ts';

const RATE = { qps: 50, burst: 500 };
const TIMEOUT_MS = 10_000;
const RESUME_MS = 5000;
const WARNING_MS = 60_000;

const timestamp = (time: number): string => new Date(time).toISOString().replace(/\.\d+/, '');

/**
 * Writes Events one at a time, in the background. It has its own connection and rate limit, so Events never take a
 * turn from a reconcile.
 */
export class EventWriter {
  readonly #events = new EventLog();
  readonly #transport: Transport;
  readonly #gate: Gate;
  readonly #log: Logger;
  #writing: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #warnedAt = -Infinity;
  #state: 'open' | 'flushing' | 'closed' = 'open';

  constructor(connection: Pick<TransportOptions, 'source' | 'onResponse'>, gate: Gate, log: Logger) {
    this.#transport = new Transport({ ...connection, timeout: TIMEOUT_MS, rateLimit: SharedRateLimit.create(RATE) });
    this.#gate = gate;
    this.#log = log;
  }

  readonly record = (notice: EventNotice): void => {
    this.#events.note(notice, Date.now());
    void this.written();
  };

  /** Resolves when each Event so far has been written, or has been put off by a limit or a failure. */
  written(): Promise<void> {
    return (this.#writing ??= this.#writeDue());
  }

  /** For shutdown: also writes the counts that were put off. */
  flush(): Promise<void> {
    if (this.#state === 'open') this.#state = 'flushing';
    this.#events.resume();
    return this.written();
  }

  async close(): Promise<void> {
    this.#state = 'closed';
    clearTimeout(this.#timer);
    await this.#transport.close();
    await this.#writing;
  }

  async #writeDue(): Promise<void> {
    // Lets `#writing` be set before it is cleared, and a burst of repeats become one write.
    await Promise.resolve();
    for (let series; this.#state !== 'closed' && (series = this.#events.take(Date.now(), this.#state !== 'open'));) {
      if (!isGateOpen(this.#gate, series.notice.slot, series.notice.epoch)) continue;
      await this.#write(series).catch((error: unknown) => this.#onFailure(series!, error));
    }
    this.#writing = undefined;
    if (this.#state !== 'open' || this.#timer || !this.#events.hasDeferred) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      this.#events.resume();
      void this.written();
    }, RESUME_MS);
  }

  async #write(series: Series): Promise<void> {
    const { involvedObject, component, type, reason, message, slot, epoch } = series.notice;
    const { namespace = 'default' } = involvedObject;
    const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/events`;
    const beforeSend = (): void => checkGate(this.#gate, slot, epoch);
    const latest = { message, count: series.count, lastTimestamp: timestamp(series.lastAt) };
    if (series.name) {
      const patch = { body: JSON.stringify(latest), contentType: 'application/merge-patch+json', beforeSend };
      try {
        await this.#transport.request({ method: 'PATCH', path: `${path}/${series.name}`, ...patch });
        return;
      } catch (error) {
        // Events expire after an hour, and a create whose answer was lost may not have happened.
        if (!isNotFound(error)) throw error;
      }
    }
    const body = JSON.stringify({
      metadata: { name: (series.name ??= nameFor(involvedObject.name)) },
      involvedObject,
      type,
      reason,
      source: { component },
      reportingComponent: component,
      firstTimestamp: timestamp(series.firstAt),
      ...latest,
    });
    await this.#transport.request({ method: 'POST', path, body, beforeSend });
  }

  #onFailure(series: Series, error: unknown): void {
    const ours = error instanceof KubeloomError && (error.code === 'WRITE_REFUSED' || error.code === 'CLOSED');
    if (ours || isNamespaceGoing(error)) return;
    const refused = error instanceof ApiError && error.status < 500 && error.status !== 429 && !isAlreadyExists(error);
    if (!refused) this.#events.defer(series);
    if (Date.now() - this.#warnedAt < WARNING_MS) return;
    this.#warnedAt = Date.now();
    const fate = refused ? 'Dropped an Event' : 'Could not write an Event, and will try again';
    this.#log.warn({ controller: series.notice.component }, `${fate}: ${messageOf(error)}`);
  }
}

/** Some kinds, such as roles, allow names that an Event cannot have. */
function nameFor(objectName: string): string {
  const stem =
    objectName
      .toLowerCase()
      .match(/[a-z0-9]+/g)
      ?.join('-') ?? 'event';
  return `${stem.slice(0, 200).replace(/-$/, '')}.${crypto.randomUUID().replaceAll('-', '').slice(-16)}`;
}

/** Finalizers often run while their namespace is being deleted, and it takes no new objects then. */
const isNamespaceGoing = (error: unknown): boolean =>
  isNotFound(error) ||
  (error instanceof ApiError &&
    (error.details?.causes?.some(({ reason }) => reason === 'NamespaceTerminating') ?? false));
