import { ClusterRole, Event, Lease } from 'kubeloom/kinds';
import { expect, onTestFinished, test } from 'vitest';
import { Widget } from '../../engine/fixtures/widget.js';
import { restrictedUser, uniqueName } from '../../support/cluster.ts';
import { startFaultProxy } from '../../support/fault-proxy.ts';
import { eventually, workspace } from '../../support/operator.ts';
import operator, { roleOperator } from './operators.js';
import { newLatch } from './scrape.ts';

const synced = ['Normal', 'Synced', 'all is well'];
const writes = { path: '/events', method: ['POST', 'PATCH'] };

async function setUp() {
  const space = await workspace();
  const proxy = await startFaultProxy(space.cluster);
  onTestFinished(() => proxy.stop());
  return {
    ...space,
    proxy,
    events: () => space.client.list(Event, { namespace: space.namespace }),
    run: (options = {}) => space.start(operator, { kubeConfig: proxy.kubeconfig, ...options }),
  };
}

test('repeats raise the count of one Event, with only create and patch allowed', async () => {
  const { cluster, client, namespace, widget, edit, events, run } = await setUp();
  const { kubeconfig } = await restrictedUser(cluster, [
    { apiGroups: [Widget.group], resources: ['widgets'], verbs: ['list', 'watch'] },
    { apiGroups: [''], resources: ['events'], verbs: ['create', 'patch'] },
  ]);
  const { metadata } = await widget('a', { events: [synced, synced] });
  const { settle } = run({ kubeConfig: kubeconfig });
  await settle();
  await edit('a', { events: [synced] });
  await settle();
  const involvedObject = { apiVersion: Widget.apiVersion, kind: 'Widget', name: 'a', namespace, uid: metadata.uid };
  const source = { component: 'widgets' };
  expect(await events()).toMatchObject([
    { type: 'Normal', reason: 'Synced', message: 'all is well', count: 3, involvedObject, source },
  ]);

  await client.deleteAll(Event, { namespace });
  await edit('a', { again: true });
  await settle();
  expect(await events()).toMatchObject([{ count: 4 }]);
});

test('a flood costs few writes, silences no other reason, and is counted in full at shutdown', async () => {
  const { namespace, proxy, widget, edit, events, run } = await setUp();
  const flood = (round) => Array.from({ length: 100 }, (_, n) => ['Warning', 'Failed', `try ${round}.${n}`]);
  await widget('a');
  const { settle, logged, stop } = run({ leaderElection: { id: 'lock', namespace } });
  await eventually(() => logged('running').length === 1);
  for (let round = 0; round < 30; round++) {
    await edit('a', { events: flood(round) });
    await eventually(() => logged('running').length === round + 2);
  }
  await edit('a', { events: [synced] });
  await settle();
  expect(proxy.matching(writes).length).toBeLessThanOrEqual(26);
  await stop();
  const all = await events();
  expect(all).toHaveLength(12);
  expect(all.filter(({ count }) => count > 1)).toMatchObject([
    { count: 2990, message: '(combined from similar events): try 29.99' },
  ]);
});

test('Events that hang hold up neither reconciles nor shutdown', async () => {
  const { proxy, widget, run } = await setUp();
  const fault = proxy.inject(writes, { blackHole: true });
  const { manager, stop } = run();
  await widget('a', { events: [synced] });
  await eventually(() => fault.hits === 1);
  await widget('b', { events: [synced] });
  await eventually(() => manager.stats().controllers[0].reconciles === 2);
  await stop();
});

test('an Event whose answer was lost is written once', async () => {
  const { proxy, widget, events, run } = await setUp();
  proxy.inject(writes, { reset: 'after', times: 1 });
  await widget('a', { events: [synced] });
  const { line } = run();
  await line('will try again');
  await eventually(() => proxy.matching({ path: '/events', method: 'PATCH' })[0]?.status === 200);
  expect(await events()).toMatchObject([{ count: 1 }]);
});

test('a refusal or a wrong argument is logged, and fails no reconcile', async () => {
  const { proxy, widget, run } = await setUp();
  proxy.inject(writes, { status: 403 });
  await Promise.all([widget('a', { events: [synced] }), widget('b', { events: [synced, ['Info', 'Odd', 'x'], []] })]);
  const { manager, settle, logged } = run();
  await settle();
  expect(manager.stats().controllers[0]).toMatchObject({ reconciles: 2, errors: 0 });
  expect(logged("event takes 'Normal' or 'Warning'")).toHaveLength(2);
  expect(logged('Dropped an Event', ({ key }) => !key)).toHaveLength(1);
});

test('a long message is cut, and a run that throws keeps its Events', async () => {
  const { widget, events, run } = await setUp();
  await widget('a', { events: [['Warning', 'Long', '東'.repeat(5000)]], fail: true });
  await run().settle();
  const [{ message }] = await events();
  expect(message).toMatch(/^東{300}.*…$/);
  expect(Buffer.byteLength(message)).toBeLessThanOrEqual(1024);
});

test('Events that wait when the Lease is lost are not written', async () => {
  const { client, namespace, at, proxy, widget, run } = await setUp();
  const { config, open } = newLatch();
  let answer!: (value: unknown) => void;
  const first = proxy.inject(writes, { delayResponse: new Promise((resolve) => (answer = resolve)) });
  await widget('a', { events: [synced, ['Normal', 'Second', 'waits']] });
  await widget('b', { hold: true });
  const { running, line } = run({ config, leaderElection: { id: 'lock', namespace } });
  await eventually(() => first.hits === 1);
  await line('running', ({ key }) => key.endsWith('/b'));
  await client.patch(Lease, at('lock'), { spec: { holderIdentity: 'another' } });
  await line('Stopping');
  answer(undefined);
  open();
  await expect(running).rejects.toMatchObject({ code: 'LEADERSHIP_LOST' });
  expect(proxy.matching(writes)).toHaveLength(1);
});

test('a cluster-scoped object with an odd name gets its Event in the default namespace', async () => {
  const { client, start } = await workspace();
  const metadata = { name: uniqueName('System:A b?'), labels: { 'telemetry.example.com/watched': 'true' } };
  const role = await client.create(ClusterRole, { metadata });
  await start(roleOperator).settle();
  const fields = { 'involvedObject.uid': role.metadata.uid };
  expect(await client.list(Event, { namespace: 'default', fields })).toMatchObject([{ reason: 'Seen' }]);
});
