import { setTimeout as sleep } from 'node:timers/promises';
import {
  controller,
  controllerFactory,
  conversionWebhook,
  defineOperator,
  TerminalError,
  validatingWebhook,
} from 'kubeloom';
import { ClusterRole, ConfigMap, Secret } from 'kubeloom/kinds';
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry, Summary } from 'prom-client';
import { kindIn, Widget } from '../../engine/fixtures/widget.js';

export const registry = new Registry();
const named = (name, more) => ({ name, help: `The ${name}.\nA second line`, registers: [registry], ...more });
const runs = new Counter(named('app_runs_total', { labelNames: ['note'] }));
const size = new Gauge(named('app_size'));
const seconds = new Histogram(named('app_seconds', { buckets: [1] }));
const spread = new Summary(named('app_spread', { percentiles: [0.5] }));
collectDefaultMetrics({ register: registry });

/** Holds the thread until the test sets the latch. */
const block = (latch) => Atomics.wait(latch, 0, 0);

const widgets = controller('widgets', {
  maxConcurrentReconciles: 4,
  rateLimiter: { when: () => 3_600_000, forget() {} },
})
  .for(Widget)
  .setup(({ config }) => config ?? {})
  .reconcile(async ({ spec }, { client, deps, event, log, signal }) => {
    runs.inc({ note: spec.note ?? 'plain' });
    size.set(7);
    seconds.observe(0.5);
    spread.observe(3);
    if (spec.write) await client.create(ConfigMap, { metadata: { name: spec.write } });
    log.info('running');
    if (spec.block) block(deps.latch);
    if (spec.blockLater) setTimeout(() => (log.info('blocking'), block(deps.latch)), 50);
    if (spec.hold) while (Atomics.load(deps.latch, 0) === 0) await sleep(10);
    if (spec.wait) await sleep(3_600_000, undefined, { signal }).catch(() => {});
    for (const args of spec.events ?? []) event(...args);
    if (spec.exit) process.exit(1);
    if (spec.fail) throw spec.fail === 'terminal' ? new TerminalError('for good') : new Error('for now');
    return { requeueAfter: spec.requeueAfter };
  });

export const secrets = controllerFactory('secrets', (name) =>
  controller(name, { skipNameValidation: true })
    .for(Secret)
    .reconcile(() => {}),
);

export default defineOperator(import.meta.url, { controllers: [widgets], factories: [secrets], metrics: registry });

export const Late = kindIn('late.telemetry.example.com');
const late = controller('late')
  .for(Late)
  .reconcile(() => {});
export const lateOperator = defineOperator(import.meta.url, { controllers: [late] });

const Missing = kindIn('missing.telemetry.example.com');
export const convertingOperator = defineOperator(import.meta.url, {
  controllers: [
    controller('missing')
      .for(Missing)
      .reconcile(() => {}),
  ],
  webhooks: [
    conversionWebhook(Missing).version(
      { ...Missing, version: 'v2', apiVersion: `${Missing.group}/v2` },
      { toStored: (o) => o, fromStored: (o) => o },
    ),
  ],
});

const roles = controller('roles')
  .for(ClusterRole, { labels: { 'telemetry.example.com/watched': 'true' } })
  .reconcile((_role, { event }) => event('Normal', 'Seen', 'a role'));
export const roleOperator = defineOperator(import.meta.url, { controllers: [roles] });

export const Checked = kindIn('checked.telemetry.example.com');
const check = validatingWebhook('check', Checked, {
  handle: () => {
    runs.inc({ note: 'admission' });
  },
});
export const webhookOperator = defineOperator(import.meta.url, { webhooks: [check], metrics: registry });
