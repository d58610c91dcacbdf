import { ConfigMap } from 'kubeloom/kinds';
import { createClient } from 'kubeloom/manager';
import { startCluster } from 'kubeloom/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { eventually, startManager, workspace } from '../support/operator.ts';
import { observing, touchy } from './fixtures/watching.js';
import { Widget, widgetCrd } from './fixtures/widget.js';

const WATCH = { path: 'widgets', watch: true };
const STREAMING_LIST = { ...WATCH, query: { sendInitialEvents: 'true' } };
const isPage = ({ path, watch, method, query }) =>
  path.endsWith('widgets') && method === 'GET' && !watch && query.limit !== '1';
const named =
  (name) =>
  ({ key }) =>
    key?.endsWith(`/${name}`);

/** The cache equals a direct list, and each object was reconciled as it is now. It waits, and never forces a relist. */
function converged({ logged }, client, namespace) {
  return eventually(async () => {
    const direct = await client.list(Widget, { namespace });
    for (const { metadata } of direct) delete metadata.managedFields;
    globalThis.enqueueWidget({ name: 'probe', namespace });
    expect(logged('cache').at(-1).objects).toEqual(direct);
    for (const { metadata, spec } of direct.filter(({ metadata }) => metadata.name !== 'probe')) {
      expect(logged('ran', named(metadata.name)).at(-1)).toMatchObject({ uid: metadata.uid, spec });
    }
    return true;
  }, 'the cache and the runs agree with the server');
}

async function watching({
  options = {},
  health = undefined as any,
  prepare = (_proxy) => {},
  streamingLists = undefined as any,
  operator = observing,
  count = 3,
} = {}) {
  const space = await workspace({ streamingLists });
  await space.widget('probe');
  for (let n = 0; n < count; n++) await space.widget(`w${n}`, { n });
  const run = await space.startProxied(
    operator,
    { workers: 1, health, watch: { maxBackoff: 600, ...options } },
    prepare,
  );
  const { proxy } = run;
  const agree = () => converged(run, space.client, space.namespace);
  await agree();
  const watch = () => eventually(() => proxy.watches(WATCH)[0]);
  await watch();
  const lists = () => proxy.matching(isPage).filter(({ query }) => !query.continue).length;
  return { ...space, ...run, agree, watch, lists };
}

describe('the first list', () => {
  test('it is streamed where the server can, and the same request goes on as the watch', async () => {
    const { proxy, edit, agree, lists } = await watching({ streamingLists: true });
    await edit('w0', { n: 'changed' });
    await agree();
    expect(lists()).toBe(0);
    expect(proxy.matching(WATCH).filter(({ status }) => status === 200)).toMatchObject(
      [STREAMING_LIST.query].map((query) => ({ query })),
    );
  });

  test('it is paged where the server refuses to stream', async () => {
    const { proxy } = await watching({ streamingLists: false, options: { pageSize: 2 }, count: 4 });
    expect(proxy.matching(STREAMING_LIST).at(-1)!.status).toBe(422);
    expect(proxy.matching(isPage).filter(({ status }) => status === 200)).toHaveLength(3);
  });

  test('it is paged when the stream fails after a 200', async () => {
    const { lists } = await watching({ prepare: (proxy) => proxy.inject(STREAMING_LIST, { streamError: 500 }) });
    expect(lists()).toBeGreaterThan(0);
  });

  test('it is paged when the closing bookmark never comes', async () => {
    const mapEvent = (event) => (event.type === 'BOOKMARK' ? undefined : event);
    const prepare = (proxy) => proxy.inject(STREAMING_LIST, { mapEvent });
    const { lists } = await watching({ streamingLists: true, options: { streamingListTimeout: 300 }, prepare });
    expect(lists()).toBe(1);
  });

  test('nothing runs until one whole list succeeds, when the continue token expires on page three', async () => {
    const { widget, start, cluster } = await workspace();
    for (let n = 0; n < 8; n++) await widget(`w${n}`);
    await using proxy = await startFaultProxy(cluster);
    const expiry = proxy.inject((request) => isPage(request) && proxy.matching(isPage).length % 3 === 0, {
      status: 410,
    });
    const watch = { pageSize: 2, streamingLists: false, maxBackoff: 300 };
    const { logged, settle } = start(observing, { kubeConfig: proxy.kubeconfig, watch, workers: 0 });
    await eventually(() => expiry.hits >= 4);
    expect(logged('ran')).toEqual([]);
    expiry.remove();
    await settle();
    expect(logged('ran')).toHaveLength(8);
  });
});

describe('a watch', () => {
  test('one that goes silent is noticed, and resumed from the last version', async () => {
    const { watch, edit, agree, lists, proxy } = await watching({ options: { idleTimeout: 1000 } });
    const before = lists();
    const { metadata } = await edit('w0', { n: 'seen' });
    await agree();
    const seen = proxy.requests.length;
    (await watch()).silence();
    await edit('w1', { n: 'unseen' });
    await agree();
    const resumed = proxy.requests.slice(seen).find((request) => request.watch);
    expect(Number(resumed?.query.resourceVersion ?? Infinity)).toBeGreaterThanOrEqual(Number(metadata.resourceVersion));
    expect(lists()).toBe(before);
  });

  test('a healthy one outlives the request timeout', async () => {
    const { widget, edit, startProxied } = await workspace();
    await widget('w');
    const { proxy, line } = await startProxied(observing, { workers: 0, requestTimeout: 2000 });
    const first = await eventually(() => proxy.watches(WATCH)[0]);
    await new Promise((resolve) => setTimeout(resolve, 2500));
    await edit('w', { late: true });
    await line('ran', ({ spec }) => spec.late);
    expect(proxy.watches(WATCH)).toEqual([first]);
  });

  test('a quiet one asks to be ended before it would be cut, so that the server sends its bookmark', async () => {
    const { proxy, lists } = await watching({ options: { idleTimeout: 4000 } });
    const before = lists();
    await eventually(() => proxy.matching({ ...WATCH, query: { timeoutSeconds: '3' } }).length === 2);
    expect(lists()).toBe(before);
  });

  test('a bookmark moves the point of resumption', async () => {
    const { watch, proxy, client, at } = await watching();
    const { resourceVersion } = (await client.create(ConfigMap, { metadata: at('elsewhere') })).metadata;
    (await watch()).send({ type: 'BOOKMARK', object: { metadata: { resourceVersion } } }).end();
    await expect(eventually(() => proxy.matching({ ...WATCH, query: { resourceVersion } })[0])).resolves.toBeDefined();
  });

  test.each(['between events', 'inside an event'])('a reset %s costs no relist, loss or duplicate', async (where) => {
    const { watch, edit, agree, lists, logged } = await watching();
    const before = lists();
    if (where === 'between events') (await watch()).reset();
    else (await watch()).resetMidEvent();
    await edit('w0', { n: 'once' });
    await agree();
    expect([lists(), logged('ran', named('w0')).length, logged('ran', named('w1')).length]).toEqual([before, 2, 1]);
  });

  test('a 410 inside the stream costs one relist, which delivers what happened in the gap', async () => {
    const { watch, agree, lists, logged, line, client, at, widget } = await watching({ streamingLists: false });
    const before = lists();
    const open = await watch();
    open.fault = { mapEvent: () => undefined };
    await client.delete(Widget, at('w0'));
    await client.delete(Widget, at('w1'));
    await widget('w1', { n: 'again' });
    open.error(410);
    await agree();
    for (const name of ['w0', 'w1']) await line('deleted', named(name));
    expect([lists(), logged('deleted').length, logged('ran', named('w2')).length]).toEqual([before + 1, 2, 1]);
  });

  test('an object that is deleted and made again is a delete and an add', async () => {
    const { agree, line, client, at, widget } = await watching();
    await client.delete(Widget, at('w0'));
    await widget('w0', { n: 0 });
    await agree();
    await expect(line('deleted', named('w0'))).resolves.toBeDefined();
  });

  test('chunks of 1 to 7 bytes leave the text exact', async () => {
    const { edit, agree, logged } = await watching({
      count: 1,
      prepare: (proxy) => proxy.inject({ path: 'widgets' }, { chunkBytes: 7 }),
    });
    const text = 'é中😀"\\\n\u2028'.repeat(5);
    await edit('w0', { text });
    await agree();
    expect(logged('ran', named('w0')).at(-1).spec.text).toBe(text);
  });

  test('watches that close at once are tried ever more slowly', async () => {
    const { watch, proxy, edit, agree } = await watching({ options: { maxBackoff: 1200 } });
    const closing = proxy.inject(WATCH, { close: true });
    (await watch()).end();
    await eventually(() => closing.hits >= 6);
    const times = proxy.matching(WATCH).map(({ at }) => at);
    // A lower bound, which a slow machine cannot break: the sixth try follows a pause of at least half of 40 * 2^4 ms.
    expect(times.at(-1)! - times.at(-2)!).toBeGreaterThan(300);
    closing.remove();
    await edit('w0', { n: 'after' });
    await agree();
  });

  test('refused connections are reported once, and it recovers', async () => {
    const { proxy, edit, agree, line, logged } = await watching();
    proxy.refuse();
    await line('Cannot reach the API server');
    await edit('w0', { n: 'during' });
    await proxy.accept();
    await agree();
    expect(logged('ECONNREFUSED')).toHaveLength(1);
  });

  test.each([{}, { 'retry-after': '1' }])('it outlasts 429s with the headers %j', async (headers: any) => {
    const { watch, proxy, edit, agree, line, manager } = await watching({ health: { host: '127.0.0.1', port: 0 } });
    const readiness = async () => (await fetch(`${(await manager.endpoints).health}/readyz`)).text();
    const throttle = proxy.inject(WATCH, { status: 429, body: 'Too many requests, please try again later.', headers });
    (await watch()).end();
    await edit('w0', { n: 'throttled' });
    await line('429', () => throttle.hits >= 2);
    await eventually(async () => /cannot watch Widget.*429/.test(await readiness()));
    throttle.remove();
    await agree();
    await eventually(async () => (await readiness()) === 'ok\n');
  });

  test('a plain-text 404 for a kind that is still served empties nothing', async () => {
    const { watch, proxy, agree, line, logged } = await watching();
    proxy.inject(WATCH, { status: 404, body: '404 page not found', times: 2 });
    (await watch()).end();
    expect((await line('Cannot watch Widget', ({ msg }) => msg.includes('404'))).level).toBe('warn');
    await line('Watching Widget');
    await agree();
    expect([logged('deleted').length, logged('ran', named('w0')).length]).toEqual([0, 1]);
  });
});

describe('a relist', () => {
  test('an expired token on page three infers no deletion', async () => {
    const { watch, proxy, agree, logged, manager } = await watching({
      streamingLists: false,
      options: { pageSize: 2 },
      count: 7,
    });
    const first = proxy.matching(isPage).length;
    const expiry = proxy.inject((request) => isPage(request) && (proxy.matching(isPage).length - first) % 3 === 0, {
      status: 410,
    });
    (await watch()).error(410);
    await eventually(() => expiry.hits >= 3);
    expect(manager.stats().cache.objects).toBe(8);
    expiry.remove();
    await watch();
    await agree();
    expect(logged('ran', named('w6'))).toHaveLength(1);
  });

  test('one that is older than the cache takes nothing back', async () => {
    const { watch, proxy, agree, logged, client, namespace, edit, widget, at, line } = await watching({
      streamingLists: false,
    });
    const stale = JSON.parse(await client.raw(`/apis/${Widget.apiVersion}/namespaces/${namespace}/widgets`));
    await edit('w0', { n: 'newer' });
    await client.delete(Widget, at('w1'));
    await widget('added');
    await agree();
    await line('deleted');
    const before = logged('ran').length;
    const replay = proxy.inject(isPage, { mapBody: () => stale, times: 1 });
    (await watch()).error(410);
    await eventually(() => replay.hits === 1);
    await watch();
    await agree();
    expect([logged('ran').length, logged('deleted').length]).toEqual([before, 1]);
  });
});

test('a malformed object, and one that a predicate, mapper or transform throws on, are reported, and the rest go on', async () => {
  const { watch, widget, client, at, agree, line, logged } = await watching({ operator: touchy });
  (await watch()).send('{"type":"ADDED","object":{"metadata":{"name":7}}}').send('not json');
  for (const name of ['predicate', 'transform', 'fine']) await widget(name);
  await agree();
  for (const name of ['mapper', 'fine']) await client.create(ConfigMap, { metadata: at(name) });
  await eventually(() => logged('ran', named('fine')).length === 2);
  for (const name of ['predicate', 'transform', 'mapper'])
    expect((await line(`${name} failed`, named(name))).err.message).toBe(`${name} is bad`);
  expect(logged('malformed')).toHaveLength(2);
});

test('after etcd is restored from a backup, the cache goes back with it and new writes are seen', async () => {
  const cluster = await startCluster({ crds: [widgetCrd()], garbageCollector: false });
  onTestFinished(() => cluster.stop());
  const client: any = await createClient({ kubeConfig: cluster.kubeconfig });
  onTestFinished(() => client.close());
  const at = (name) => ({ name, namespace: 'default' });
  for (const name of ['probe', 'kept']) await client.create(Widget, { metadata: at(name), spec: { n: 0 } });
  const backup = await cluster.backup();
  const run = startManager(observing, { kubeConfig: cluster.kubeconfig, workers: 1 });
  for (let n = 1; n <= 100; n++) await client.patch(Widget, at('kept'), { spec: { n } });
  await client.create(Widget, { metadata: at('lost'), spec: {} });
  await converged(run, client, 'default');

  await backup.restore();
  await converged(run, client, 'default');
  await run.line('deleted', named('lost'));
  await client.patch(Widget, at('kept'), { spec: { n: 'after' } });
  await expect(run.line('ran', ({ spec }) => spec.n === 'after')).resolves.toBeDefined();
});
