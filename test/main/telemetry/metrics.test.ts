import { once } from 'node:events';
import { createServer } from 'node:net';
import { defineOperator } from 'kubeloom';
import { Secret } from 'kubeloom/kinds';
import { Manager } from 'kubeloom/manager';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { widgetCrd } from '../../engine/fixtures/widget.js';
import { startFaultProxy } from '../../support/fault-proxy.ts';
import { eventually, workspace } from '../../support/operator.ts';
import operator, { Checked, registry, secrets, webhookOperator } from './operators.js';
import { newLatch, probe, scrape, served, sum } from './scrape.ts';

const ofController = '{controller="widgets"}';
const ofQueue = '{controller="widgets",name="widgets"}';

beforeEach(() => registry.resetMetrics());

test("runs are counted under controller-runtime's names and labels", async () => {
  const { widget, start } = await workspace();
  const specs = [{}, {}, { fail: true }, { fail: 'terminal' }, { requeueAfter: '1h' }, { wait: true }];
  await Promise.all(specs.map((spec, n) => widget(`w${n}`, spec)));
  const { manager, settle } = start(operator, { ...served, controller: { reconcileTimeout: '3s' } });
  await settle();
  const series = await scrape(manager);
  expect(series).toMatchObject({
    'controller_runtime_reconcile_total{controller="widgets",result="success"}': 2,
    'controller_runtime_reconcile_total{controller="widgets",result="error"}': 3,
    'controller_runtime_reconcile_total{controller="widgets",result="requeue_after"}': 1,
    'controller_runtime_reconcile_total{controller="widgets",result="requeue"}': 0,
    [`controller_runtime_reconcile_errors_total${ofController}`]: 3,
    [`controller_runtime_terminal_reconcile_errors_total${ofController}`]: 1,
    [`controller_runtime_reconcile_timeouts_total${ofController}`]: 1,
    [`controller_runtime_reconcile_panics_total${ofController}`]: 0,
    [`controller_runtime_max_concurrent_reconciles${ofController}`]: 4,
    [`controller_runtime_active_workers${ofController}`]: 0,
    [`controller_runtime_reconcile_time_seconds_count${ofController}`]: 6,
    'controller_runtime_reconcile_time_seconds_bucket{controller="widgets",le="3"}': 5,
    'workqueue_depth{controller="widgets",name="widgets",priority=""}': 0,
    [`workqueue_adds_total${ofQueue}`]: 6,
    [`workqueue_retries_total${ofQueue}`]: 3,
    [`workqueue_work_duration_seconds_count${ofQueue}`]: 6,
    'workqueue_queue_duration_seconds_bucket{controller="widgets",le="1e-08",name="widgets"}': 0,
    'workqueue_queue_duration_seconds_bucket{controller="widgets",le="+Inf",name="widgets"}': 6,
    'kubeloom_cache_objects{kind="Widget.engine.example.com"}': 6,
    'kubeloom_watch_up{kind="Widget.engine.example.com"}': 1,
  });
  expect(sum(series, /^kubeloom_worker_reconciles_total/)).toBe(6);
  for (const name of [
    'kubeloom_cache_bytes',
    'kubeloom_watch_silence_seconds{kind="Widget.engine.example.com"}',
    'kubeloom_worker_busy_seconds_total{worker="1"}',
    'kubeloom_main_loop_delay_seconds_count',
    'process_resident_memory_bytes',
  ]) {
    expect(series[name], name).toBeGreaterThan(0);
  }
});

test('a scrape answers while every worker is blocked, and shows the work that is stuck', async () => {
  const { widget, edit, start } = await workspace();
  const { config, open } = newLatch();
  await widget('a');
  const { manager, settle, logged } = start(operator, { ...served, config, workers: 1 });
  onTestFinished(open);
  await settle();
  expect((await scrape(manager))['app_runs_total{note="plain"}']).toBe(1);
  await edit('a', { block: true });
  await eventually(() => logged('running').length === 2);
  await Promise.all([widget('b'), widget('c')]);
  const depth = 'workqueue_depth{controller="widgets",name="widgets",priority=""}';
  await eventually(async () => (await scrape(manager))[depth] === 2);
  const series = await scrape(manager);
  expect(series[`controller_runtime_active_workers${ofController}`]).toBe(1);
  expect(series[`workqueue_longest_running_processor_seconds${ofQueue}`]).toBeGreaterThan(0);
  expect(series[`workqueue_unfinished_work_seconds${ofQueue}`]).toBeGreaterThan(0);
  expect(series['app_runs_total{note="plain"}']).toBe(1);
  const busy = 'kubeloom_worker_busy_seconds_total{worker="0"}';
  expect((await scrape(manager))[busy]).toBeGreaterThan(series[busy]);
  open();
  await eventually(async () => (await scrape(manager))['app_runs_total{note="plain"}'] === 4);
});

test.each([0, 2])(
  "with %i workers the operator's counters add up, and its gauges name their thread",
  async (workers) => {
    const { widget, start } = await workspace();
    await Promise.all(Array.from({ length: 20 }, (_, n) => widget(`w${n}`, { note: 'a "b"\n\\ é' })));
    const { manager, settle } = start(operator, { ...served, workers });
    await settle();
    await eventually(async () => (await scrape(manager)).app_seconds_count === 20);
    const series = await scrape(manager);
    expect(series).toMatchObject({
      'app_runs_total{note="a \\"b\\"\\n\\\\ é"}': 20,
      'app_seconds_bucket{le="1"}': 20,
      app_spread_sum: 60,
    });
    const largest = (name) => Math.max(...Object.keys(series).map((key) => (name.test(key) ? series[key] : 0)));
    expect(largest(/^app_size\{thread=/)).toBe(7);
    expect(largest(/^app_spread\{quantile="0.5",thread=/)).toBe(3);
    expect(series.process_cpu_user_seconds_total).toBeLessThanOrEqual(series.process_cpu_seconds_total);
  },
);

test('no counter goes back when a worker is replaced', async () => {
  const { widget, start } = await workspace();
  await widget('a', { write: 'a' });
  const { manager, settle } = start(operator, { ...served, workers: 1 });
  await settle();
  await eventually(async () => (await scrape(manager))['app_runs_total{note="plain"}'] === 1);
  const before = await scrape(manager);
  await widget('b', { exit: true });
  await settle();
  await widget('c');
  await settle();
  await eventually(async () => (await scrape(manager))['app_runs_total{note="plain"}'] === 2);
  const after = await scrape(manager);
  expect(after['kubeloom_worker_restarts_total{worker="0"}']).toBe(1);
  expect(after[`controller_runtime_reconcile_panics_total${ofController}`]).toBe(1);
  expect(after['app_size{thread="0"}']).toBe(7);
  for (const name of Object.keys(before).filter((key) => /^(?!nodejs)\w+_(total|count|sum|bucket)\b/.test(key))) {
    expect(after[name], name).toBeGreaterThanOrEqual(before[name]);
  }
});

test('requests are counted over all threads, those that get no answer too', async () => {
  const { cluster, widget, start } = await workspace();
  const proxy = await startFaultProxy(cluster);
  onTestFinished(() => proxy.stop());
  proxy.inject(({ body }) => body.includes('"lost"'), { reset: 'before' });
  await Promise.all(['a', 'b', 'b', 'lost'].map((write, n) => widget(`w${n}`, { write })));
  const { manager, settle } = start(operator, { ...served, kubeConfig: proxy.kubeconfig });
  await settle();
  const series = await scrape(manager);
  const posts = (code) => sum(series, new RegExp(`^rest_client_requests_total.code="${code}",host="127.*"POST"`));
  expect(['201', '409', '<error>'].map(posts)).toEqual([2, 1, 1]);
});

test('the series of a controller go when it stops, and namesakes share theirs', async () => {
  const { client, at, start } = await workspace();
  await client.create(Secret, { metadata: at('s') });
  const { manager, settle } = start(operator, served);
  await manager.ready;
  const handles = [await manager.add(secrets, 'twin'), await manager.add(secrets, 'twin')];
  await settle();
  expect(await scrape(manager)).toMatchObject({
    'controller_runtime_reconcile_total{controller="twin",result="success"}': 2,
    'kubeloom_cache_objects{kind="Secret"}': 1,
  });
  await Promise.all(handles.map((handle) => handle.stop()));
  expect(Object.keys(await scrape(manager)).filter((name) => /twin|Secret/.test(name))).toEqual([]);
});

test('a standby serves, is ready, and says that it does not lead', async () => {
  const { namespace, start } = await workspace();
  const options = { ...served, workers: 0, leaderElection: { id: 'lock', namespace } };
  const status = async ({ manager }) => (await scrape(manager))['leader_election_master_status{name="lock"}'];
  const leader = start(operator, options);
  await eventually(async () => (await status(leader)) === 1);
  const standby = start(operator, options);
  await standby.manager.ready;
  expect(await status(standby)).toBe(0);
  expect((await probe(standby.manager, '/readyz')).status).toBe(200);
  await leader.stop();
  await eventually(async () => (await status(standby)) === 1);
});

test("each shard's Lease has its series", async () => {
  const { namespace, start } = await workspace();
  const { manager } = start(operator, { ...served, workers: 0, sharding: { id: 'lock', namespace, shards: 3 } });
  await eventually(async () => sum(await scrape(manager), /^leader_election_master_status/) === 4);
});

test("webhooks are counted, and so are their handlers' own metrics", async () => {
  const { cluster, client, at, start } = await workspace();
  await cluster.installCrds([widgetCrd(Checked)]);
  const { manager } = start(webhookOperator, { ...served, webhooks: { local: true } });
  await manager.ready;
  await eventually(async () => {
    await client.create(Checked, { metadata: at('a') }, { dryRun: true });
    return (await scrape(manager))['app_runs_total{note="admission"}'] > 0;
  });
  const series = await scrape(manager);
  const reviews = series['app_runs_total{note="admission"}'];
  expect(sum(series, /^controller_runtime_webhook_requests_total.code="200",webhook="\//)).toBe(reviews);
  expect(sum(series, /^controller_runtime_webhook_latency_seconds_count/)).toBe(reviews);
});

test('each port serves only its own paths, on loopback unless told otherwise', async () => {
  const { start } = await workspace();
  const apart = { workers: 0, metrics: { port: 0 }, health: { port: 0, host: 'localhost' } };
  const { metrics, health } = await start(operator, apart).manager.endpoints;
  expect(metrics).toMatch(/^http:\/\/127\.0\.0\.1:/);
  const requests = [
    fetch(`${metrics}/metrics?x=1`),
    fetch(`${metrics}/healthz`),
    fetch(`${health}/metrics`),
    fetch(`${health}/healthz`, { method: 'POST' }),
  ];
  expect((await Promise.all(requests)).map(({ status }) => status)).toEqual([200, 404, 404, 405]);
  expect(await start(operator, { workers: 0 }).manager.endpoints).toEqual({});
});

test('a port that is taken stops the manager', async () => {
  const { start } = await workspace();
  const taken = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void taken.close());
  await once(taken, 'listening');
  const { running } = start(operator, { health: { port: 0 }, metrics: { port: (taken.address() as any).port } });
  await expect(running).rejects.toThrow(/Cannot serve metrics: .*EADDRINUSE/);
});

test.each([
  [{ metrics: {} }, 'metrics.port must be a whole number'],
  [{ metrics: 8080 }, 'metrics must be an object'],
  [{ health: { port: 0, host: '' } }, 'health.host is empty'],
  [{ health: { port: 0, path: '/' } }, "unknown option 'path'"],
])('%j is refused', (options, message) => {
  expect(() => new Manager(operator, options as any)).toThrow(message);
});

test('something that is no registry is refused', () => {
  expect(() => defineOperator(import.meta.url, { metrics: {} as any })).toThrow('a prom-client registry');
});
