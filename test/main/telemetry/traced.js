import { appendFileSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';
import { context, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { controller, defineOperator } from 'kubeloom';
import { Widget } from '../../engine/fixtures/widget.js';

let file;
const exporter = {
  export(spans, done) {
    for (const span of spans) {
      const { name, attributes, status, events, parentSpanContext } = span;
      const line = { name, attributes, status, events, parent: parentSpanContext?.spanId, ...span.spanContext() };
      appendFileSync(file, `${JSON.stringify(line)}\n`);
    }
    done({ code: 0 });
  },
  shutdown: async () => {},
};

if (!isMainThread) {
  // Nothing is exported unless the worker flushes as it ends.
  const batch = new BatchSpanProcessor(exporter, { scheduledDelayMillis: 3_600_000 });
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [batch] }));
}

const widgets = controller('widgets', { rateLimiter: { when: () => 3_600_000, forget() {} } })
  .for(Widget)
  .setup(({ config }) => void (file = config))
  .reconcile(async ({ spec }, { client, log }) => {
    await client.get(Widget, 'none');
    trace.getTracer('app').startSpan('inner').end();
    log.info('running');
    if (spec.fail) throw new Error('for now');
  });

export default defineOperator(import.meta.url, { controllers: [widgets] });
