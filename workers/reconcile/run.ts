import type { Span } from '@opentelemetry/api';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient } from '../../src/api/client.ts';
import type { Context, ReconcileResult } from '../../src/api/context.ts';
import { toMilliseconds } from '../../src/api/duration.ts';
import { KubeloomError, NoKindMatchError, TerminalError } from '../../src/api/errors.ts';
import type { Logger } from '../../src/api/logger.ts';
import { type KubeObject, type ObjectKey, parseKey } from '../../src/api/object.ts';
import { REASON } from '../../src/api/trigger.ts';
import { CallGroup } from '../../src/client/call.ts';
import type { AbortCause, Order } from '../../src/shared/lane.ts';
import type { Report, RunResult } from '../../src/shared/pool-messages.ts';
import { checkGate, isGateOpen, LANDING_MS, writeRefused } from '../../src/shared/write-check.ts';
import { isOwnerLeaving, pruneChildren } from './children.ts';
import { RunContext } from './context.ts';
import { addFinalizers, finalizerStep, removeFinalizer } from './finalizers.ts';
import { KeyRecord } from './key-record.ts';
import { OwnView } from './own-view.ts';
import type { Subject } from './subject.ts';
import { isTracing, traceFailure, traceRun } from './tracing.ts';
import type { WorkerController } from './worker-controller.ts';

const ABORTS: Record<AbortCause, [code: string, message: string]> = {
  timeout: ['RECONCILE_TIMEOUT', 'the run took longer than reconcileTimeout'],
  leadership: ['LEADERSHIP_LOST', 'this replica no longer holds the Lease'],
  shutdown: ['SHUTTING_DOWN', 'the manager is shutting down'],
};

/** How long the writes of a key whose object is gone are remembered, in case it comes back. */
const AFTERLIFE_MS = 60_000;

const NO_NOTICE: PromiseSettledResult<boolean>[] = [{ status: 'fulfilled', value: false }];

/** One run of one key. All that a simple reconciler does not use is made on first use. */
export class Run {
  readonly controller: WorkerController;
  readonly order: Order;
  readonly key: string;
  readonly #ticket: number;
  readonly #deletedUid: string = '';
  readonly #recalled: string = '';
  #record: KeyRecord | undefined;
  #view: OwnView | undefined;
  #client: KubeClient | undefined;
  #log: Logger | undefined;
  #span: Span | undefined;
  #abort: AbortController | undefined;
  #calls: CallGroup | undefined;
  #writes: Set<Promise<unknown>> | undefined;
  #unanswered = false;
  #ended = false;
  #skipped = false;
  #deletionHandled = false;

  constructor(controller: WorkerController, ticket: number) {
    const { heap } = controller.thread;
    this.controller = controller;
    this.#ticket = ticket;
    this.order = controller.lane.begin(ticket);
    // The heap may have grown since this thread last followed an address.
    heap.load(0);
    const payload = heap.text(this.order.payload);
    this.key = payload.slice(0, this.order.keyLength);
    if (payload.length === this.key.length) return;
    const space = payload.indexOf(' ', this.key.length);
    this.#deletedUid = payload.slice(this.key.length, space);
    this.#recalled = payload.slice(space + 1);
  }

  get objectKey(): ObjectKey {
    return parseKey(this.key);
  }

  get record(): KeyRecord {
    return (this.#record ??= new KeyRecord(this.#recalled, this.controller.cache.kinds));
  }

  get view(): OwnView {
    return (this.#view ??= new OwnView(this));
  }

  get log(): Logger {
    return (this.#log ??= this.controller.log.child({
      key: this.key,
      reconcileId: crypto.randomUUID(),
      traceId: this.#span?.spanContext().traceId,
    }));
  }

  /** Whether it was aborted and has yet to end. Afterwards its ticket may be another run's. */
  get aborted(): boolean {
    return !this.#ended && this.controller.lane.abortCause(this.#ticket) !== undefined;
  }

  get signal(): AbortSignal {
    if (!this.#abort) {
      this.#abort = new AbortController();
      this.noticeAbort();
    }
    return this.#abort.signal;
  }

  get client(): KubeClient {
    const { thread, definition } = this.controller;
    return (this.#client ??= thread.client({
      namespace: this.objectKey.namespace,
      fieldManager: definition.name,
      signal: this.#callGroup(),
      beforeWrite: () => this.#checkWrite(),
      afterWrite: (write) => {
        if (write.unanswered) this.#unanswered = true;
        this.view.note(write);
      },
      trackWrite: (write) => {
        const settled = (): boolean => this.#writes!.delete(tracked);
        const tracked: Promise<unknown> = write.then(settled, settled);
        (this.#writes ??= new Set()).add(tracked);
      },
    }));
  }

  /** The store's memory may be given to another kind once the controller has no run. */
  checkAlive(): void {
    if (this.#ended) throw new KubeloomError('RUN_ENDED', 'The run has ended. Await what you start in a reconciler');
  }

  noticeAbort(): void {
    const cause = this.#ended ? undefined : this.controller.lane.abortCause(this.#ticket);
    if (!cause) return;
    const reason = new KubeloomError(ABORTS[cause][0], `Aborted, because ${ABORTS[cause][1]}`);
    this.#calls?.cancel(reason);
    this.#abort?.abort(reason);
  }

  #callGroup(): CallGroup {
    this.#calls = new CallGroup();
    this.noticeAbort();
    return this.#calls;
  }

  /** Never rejects. Gives nothing for a success that leaves nothing to remember. */
  execute(): Promise<Report | undefined> {
    return isTracing() ? traceRun(this, this.#execute.bind(this)) : this.#execute();
  }

  async #execute(span?: Span): Promise<Report | undefined> {
    this.#span = span;
    const { id, lane, thread } = this.controller;
    const { slot, epoch } = this.order;
    if (!isGateOpen(thread.gate, slot, epoch)) return { controller: id, ticket: this.#ticket, result: 'undone' };
    let result: RunResult = 'success';
    let requeueAfter: number | undefined;
    let failure: unknown;
    try {
      const after = (await this.#steps())?.requeueAfter;
      if (after !== undefined) requeueAfter = Math.min(toMilliseconds(after, 'requeueAfter'), Number.MAX_VALUE);
      result = this.#skipped ? 'skipped' : after === undefined ? 'success' : 'requeue';
    } catch (error) {
      failure = error;
      if (!isOwnerLeaving(error)) result = error instanceof TerminalError ? 'terminal' : 'error';
    }
    // A write that nobody awaited must still be seen by the next run, and must not overlap it.
    while (this.#writes?.size) await Promise.all(this.#writes);
    this.#ended = true;

    const cause = lane.abortCause(this.#ticket);
    if (this.#unanswered && cause !== 'timeout') await sleep(LANDING_MS);
    if (cause) result = cause === 'timeout' ? 'timeout' : 'undone';
    else if (result === 'error' && !isGateOpen(thread.gate, slot, epoch)) result = 'undone';
    if (span && ['error', 'terminal', 'timeout'].includes(result)) traceFailure(span, failure);
    if (result === 'error') this.log.error({ err: failure }, 'The reconcile failed, and will be retried');
    if (result === 'terminal') this.log.error({ err: failure }, 'The reconcile failed, and will not be retried');
    if (result === 'timeout') this.log.error({ err: failure }, 'The reconcile timed out, and will be retried');

    const remembered = this.#record?.serialise() ?? this.#recalled;
    const memory = remembered === this.#recalled ? undefined : remembered;
    const deletionHandled = this.#deletedUid !== '' && this.#deletionHandled;
    if (result === 'success' && memory === undefined && !deletionHandled) return undefined;
    return { controller: id, ticket: this.#ticket, result, requeueAfter, memory, deletionHandled };
  }

  #checkWrite(): void {
    const { lane } = this.controller;
    if (this.#ended) throw writeRefused('its run has ended. Await what you start in a reconciler');
    const cause = lane.abortCause(this.#ticket);
    if (cause) throw writeRefused(ABORTS[cause][1]);
    this.#checkTenure();
  }

  /** Also due after each wait of ours: the user's code must not begin, with effects that no gate stops, out of turn. */
  #checkTenure(): void {
    checkGate(this.controller.thread.gate, this.order.slot, this.order.epoch);
  }

  /** The common case, a key with nothing to remember and an object to reconcile, takes no detour through a promise. */
  #steps(): ReconcileResult | Promise<ReconcileResult> {
    const { cache, primary } = this.controller;
    if (this.#recalled !== '' || this.#deletedUid !== '') return this.#stepsWithHistory();
    const object = cache.read(primary, this.key);
    return object ? this.#reconcile(object) : this.#gone(false);
  }

  /** A `.deleted` that fails does not hold up the object that has taken the name since. */
  async #stepsWithHistory(): Promise<ReconcileResult> {
    const [notice] = this.#deletedUid === '' ? NO_NOTICE : await Promise.allSettled([this.#notifyDeleted()]);
    const failed = notice.status === 'rejected';
    this.#deletionHandled = !failed || notice.reason instanceof TerminalError;
    const object = await this.view.primary();
    this.#checkTenure();
    if (failed && !object) throw notice.reason;
    const result = await (object ? this.#reconcile(object) : this.#gone(!failed && notice.value));
    if (failed && this.#deletionHandled)
      this.log.error({ err: notice.reason }, '.deleted failed, and will not be retried');
    else if (failed) throw notice.reason;
    return result;
  }

  /** Leaving a selector looks like a deletion too, so the server has the last word. */
  async #notifyDeleted(): Promise<boolean> {
    const { definition, primary } = this.controller;
    const live = await this.client
      .get(primary.declaration.kind, this.objectKey, { metadataOnly: true })
      .catch((error: unknown) => {
        if (!(error instanceof NoKindMatchError)) throw error;
      });
    if (live?.metadata.uid === this.#deletedUid) return false;
    this.#checkTenure();
    await definition.deleted?.(this.objectKey, new RunContext(this));
    return true;
  }

  #gone(notified: boolean): ReconcileResult {
    this.#skipped = !notified;
    if (!this.#record) return undefined;
    const expired = !notified && (this.order.reasons & REASON.requeue) !== 0;
    return this.#record.retire(expired) ? { requeueAfter: AFTERLIFE_MS } : undefined;
  }

  #reconcile(object: KubeObject): ReconcileResult | Promise<ReconcileResult> {
    const { definition } = this.controller;
    switch (finalizerStep(definition, object)) {
      case 'reconcile':
        return this.#call(definition.reconcile!, object, subjectOf(object, false));
      case 'add':
        return addFinalizers(this, object.metadata.uid).then((added) => {
          this.#checkTenure();
          return added ? this.#reconcile(added) : this.#gone(false);
        });
      case 'clean up':
        return this.#finalize(object);
      case 'wait':
        return this.#gone(false);
    }
  }

  /** Last in, first out. Each finalizer goes as soon as its own cleanup has succeeded. */
  async #finalize(object: KubeObject): Promise<ReconcileResult> {
    const present = [...object.metadata.finalizers!];
    const subject = subjectOf(object, true);
    for (const { name, cleanup } of this.controller.definition.finalizers.toReversed()) {
      if (!present.includes(name)) continue;
      this.#checkTenure();
      const result = await this.#call(cleanup, object, subject);
      if (result?.requeueAfter !== undefined) return result;
      await removeFinalizer(this, subject.uid, name);
    }
    return undefined;
  }

  async #call(
    handler: (object: KubeObject, context: Context) => unknown,
    object: KubeObject,
    subject: Subject,
  ): Promise<ReconcileResult> {
    const context = new RunContext(this, subject);
    let result: unknown;
    try {
      result = await handler(object, context);
      if (this.controller.prunes && !subject.deleting) await pruneChildren(this, subject);
    } catch (error) {
      const report = (cause: unknown): void =>
        this.log.error({ err: cause }, 'Could not write the status of a failed run');
      if (!this.controller.lane.abortCause(this.#ticket)) await subject.status?.write().catch(report);
      throw error;
    }
    if (subject.status) await subject.status.write();
    this.#record?.forgetAppliedExcept(subject.applied);
    return result as ReconcileResult;
  }
}

/** Copied before the user's code can change the object. */
function subjectOf({ metadata: { uid, generation, deletionTimestamp } }: KubeObject, finalizing: boolean): Subject {
  return {
    uid,
    generation,
    deleting: deletionTimestamp !== undefined,
    finalizing,
    applied: undefined,
    status: undefined,
  };
}
