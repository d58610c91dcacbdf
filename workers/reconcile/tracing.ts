// Every copy of @opentelemetry/api 1.x keeps the thread's provider under one global symbol. Reading it there costs
// nothing when there is none, and works with whichever version the user's SDK needs.
import type { ProxyTracerProvider, Span, SpanStatusCode } from '@opentelemetry/api';
import { messageOf } from '../../src/api/errors.ts';
import { reasonsIn } from '../../src/api/trigger.ts';
import type { Report } from '../../src/shared/pool-messages.ts';
import type { Run } from './run.ts';

const API = Symbol.for('opentelemetry.js.api.1');
const ERROR: SpanStatusCode.ERROR = 2;

const provider = (): ProxyTracerProvider | undefined =>
  (globalThis as { [API]?: { trace?: ProxyTracerProvider } })[API]?.trace;

export const isTracing = (): boolean => provider() !== undefined;

/** The span is a root: the pull loop may start a run from within the context of the one before. */
export function traceRun(run: Run, execute: (span: Span) => Promise<Report | undefined>): Promise<Report | undefined> {
  const { definition, primary, thread } = run.controller;
  const { name, namespace } = run.objectKey;
  const attributes = {
    'kubeloom.controller': definition.name,
    'kubeloom.worker': thread.task.place,
    'kubeloom.trigger': reasonsIn(run.order.reasons),
    'kubeloom.object.kind': primary.declaration.kind.kind,
    'kubeloom.object.name': name,
    'k8s.namespace.name': namespace,
  };
  const tracer = provider()!.getTracer('kubeloom');
  return tracer.startActiveSpan(`reconcile ${definition.name}`, { root: true, attributes }, async (span) => {
    const report = await execute(span);
    span.setAttribute('kubeloom.result', report?.result ?? 'success').end();
    return report;
  });
}

export function traceFailure(span: Span, failure: unknown): void {
  const message = messageOf(failure ?? 'The reconcile timed out');
  span.recordException(failure instanceof Error ? failure : message);
  span.setStatus({ code: ERROR, message });
}

/** A batching exporter would lose its last spans with the thread. */
export async function flushSpans(): Promise<void> {
  await (provider()?.getDelegate() as { forceFlush?(): Promise<void> } | undefined)?.forceFlush?.();
}
