import { copyFileSync, mkdtempSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { widgetCrd } from '../../engine/fixtures/widget.js';
import { startFaultProxy } from '../../support/fault-proxy.ts';
import { eventually, workspace } from '../../support/operator.ts';
import operator, { convertingOperator, Late, lateOperator } from './operators.js';
import { newLatch, probe, scrape, served } from './scrape.ts';

const OK = { status: 200, body: 'ok\n' };
const impatient = { health: { port: 0, stuckAfter: 100 } };

const failsWith = (manager, path, why: RegExp) =>
  eventually(async () => {
    const { status, body } = await probe(manager, path);
    return status === 503 && why.test(body);
  }, `${path} says ${why}`);
const recovers = (manager, path) => eventually(async () => (await probe(manager, path)).status === 200);

test('/readyz names a missing kind until it is installed, and /healthz passes meanwhile', async () => {
  const { cluster, start } = await workspace();
  const { manager } = start(lateOperator, served);
  await failsWith(manager, '/readyz', /starting\nController 'late': cannot watch Widget.late.*Is its CRD installed/);
  expect(await probe(manager, '/healthz')).toEqual(OK);
  await cluster.installCrds([widgetCrd(Late)]);
  await recovers(manager, '/readyz');
});

test('a replica that serves conversions is ready before its caches are', async () => {
  const { cluster, start } = await workspace();
  const folder = dirname(cluster.kubeconfig);
  const certDir = mkdtempSync(join(folder, 'tls-'));
  for (const type of ['crt', 'key'])
    copyFileSync(join(folder, `certs/apiserver.${type}`), join(certDir, `tls.${type}`));
  const webhooks = { certDir, host: '127.0.0.1', port: 0 };
  const { manager, line } = start(convertingOperator, { ...served, webhooks, workers: 0 });
  await line('Is its CRD installed?');
  expect(await probe(manager, '/readyz')).toEqual(OK);
});

test('an outage of the API server fails /readyz and not /healthz', async () => {
  const { cluster, start } = await workspace();
  const proxy = await startFaultProxy(cluster);
  onTestFinished(() => proxy.stop());
  const { manager } = start(operator, { ...served, ...impatient, kubeConfig: proxy.kubeconfig });
  await manager.ready;
  await recovers(manager, '/readyz');
  proxy.refuse();
  proxy.resetConnections();
  await failsWith(manager, '/readyz', /Controller 'widgets': cannot watch Widget.*API server/);
  expect((await scrape(manager))['kubeloom_watch_up{kind="Widget.engine.example.com"}']).toBe(0);
  expect(await probe(manager, '/healthz')).toEqual(OK);
  await proxy.accept();
  await recovers(manager, '/readyz');
});

test('/healthz fails while no worker takes the keys that wait', async () => {
  const { widget, start } = await workspace();
  const { config, open } = newLatch();
  await widget('a', { blockLater: true });
  const { manager, line } = start(operator, { ...impatient, config, workers: 1 });
  onTestFinished(open);
  await line('blocking');
  await widget('b');
  await failsWith(manager, '/healthz', /Controller 'widgets' has started no run for \d+ s, and its queue holds 1/);
  open();
  await recovers(manager, '/healthz');
});

test('keys that wait behind a long run do not fail /healthz', async () => {
  const { widget, start } = await workspace();
  const { config, open } = newLatch();
  await widget('a', { block: true });
  const { manager, line } = start(operator, { health: { port: 0, stuckAfter: 0 }, config, workers: 1 });
  onTestFinished(open);
  await line('running');
  await widget('b');
  await eventually(() => manager.stats().controllers[0].pending === 2);
  for (let probes = 0; probes < 5; probes++) expect(await probe(manager, '/healthz')).toEqual(OK);
});

test('/healthz fails for a run that outlives its timeout and has no thread to be ended with', async () => {
  const { widget, start } = await workspace();
  const { config, open } = newLatch();
  await widget('a', { hold: true });
  const controller = { reconcileTimeout: 50, reconcileGracePeriod: 50 };
  const { manager } = start(operator, { ...impatient, config, controller, workers: 0 });
  onTestFinished(open);
  await failsWith(manager, '/healthz', /Controller 'widgets' has a run that began .* cannot be ended/);
});

test('the endpoints serve until shutdown has ended', async () => {
  const { widget, start } = await workspace();
  const { config, open } = newLatch();
  await widget('a', { hold: true });
  const { manager, line, stop } = start(operator, { ...served, config });
  await line('running');
  const stopped = stop();
  expect(await probe(manager, '/readyz')).toEqual({ status: 503, body: 'The manager is shutting down\n' });
  expect(await probe(manager, '/healthz')).toEqual(OK);
  expect((await scrape(manager))['controller_runtime_active_workers{controller="widgets"}']).toBe(1);
  open();
  await stopped;
  await expect(probe(manager, '/healthz')).rejects.toThrow('fetch failed');
});
