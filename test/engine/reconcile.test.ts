import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ConfigMap, Deployment, NetworkPolicy, Secret } from 'kubeloom/kinds';
import { describe, expect, test } from 'vitest';
import { createNamespace, restrictedUser } from '../support/cluster.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { eventually, workspace } from '../support/operator.ts';
import { tempProject, writeFiles } from '../support/project.ts';
import * as operators from './fixtures/reconcilers.js';
import { Widget } from './fixtures/widget.js';

const EVERYTHING = { apiGroups: ['*'], resources: ['*'], verbs: ['*'] };
const WRITES = { method: ['POST', 'PUT', 'PATCH', 'DELETE'] };

describe('apply', () => {
  test('it fills in the owner, sends nothing when repeated, repairs drift and removes a dropped field', async () => {
    const { widget, edit, client, at, startProxied } = await workspace();
    const { settle, proxy } = await startProxied(operators.renderer);
    const owner = await widget('w', { maps: { m: { data: { a: '1', b: '2' } } }, status: { n: 1 }, ready: true });
    await settle();
    const map = await client.get(ConfigMap, at('m'));
    expect(map.metadata.ownerReferences).toMatchObject([
      { kind: 'Widget', name: 'w', uid: owner.metadata.uid, controller: true },
    ]);
    expect(map.metadata.managedFields).toMatchObject([{ manager: 'renderer', operation: 'Apply' }]);
    expect(proxy.matching(WRITES)).toHaveLength(2);

    for (let n = 0; n < 10; n++) await client.patch(Widget, at('w'), { metadata: { labels: { n: `${n}` } } });
    await settle();
    expect(proxy.matching(WRITES)).toHaveLength(2);
    expect(proxy.matching({ path: /\/(m|w)$/, method: 'GET' })).toEqual([]);

    await client.patch(ConfigMap, at('m'), { data: { a: 'drifted' } });
    await settle();
    expect((await client.get(ConfigMap, at('m'))).data).toEqual({ a: '1', b: '2' });
    await client.delete(ConfigMap, at('m'));
    await settle();
    expect((await client.get(ConfigMap, at('m'))).data).toEqual({ a: '1', b: '2' });
    await edit('w', { maps: { m: { data: { b: null } } } });
    await settle();
    expect((await client.get(ConfigMap, at('m'))).data).toEqual({ a: '1' });
  });

  test.each([
    [1, operators.withManagers],
    [null, operators.withoutManagers],
  ])(
    'its answer, and a read of it, have managedFields only where the cache keeps them: %s',
    async (count, operator) => {
      const { widget, startProxied } = await workspace();
      const lag = (proxy) => proxy.inject({ watch: true, path: 'configmaps' }, { eventDelay: 3000 });
      const { line } = await startProxied(operator, {}, lag);
      await widget('w');
      expect((await line('ran')).entries).toEqual([count, count]);
    },
  );

  test("a change to a child's status reruns the owner, which sees it and sends nothing", async () => {
    const { widget, client, at, startProxied } = await workspace();
    const { settle, proxy, line } = await startProxied(operators.deployer);
    await widget('w');
    await settle();
    await client.patch(Deployment, at('web'), { status: { replicas: 3 } }, { subresource: 'status' });
    await line('ran', ({ replicas }) => replicas === 3);
    expect(proxy.matching(WRITES)).toHaveLength(1);
  });

  test('nothing is sent again for an owner with many children either', async () => {
    const { widget, client, at, startProxied } = await workspace();
    const { settle, proxy } = await startProxied(operators.renderer);
    await widget('w', { maps: Object.fromEntries(Array.from({ length: 20 }, (_, n) => [`m${n}`, {}])) });
    await settle();
    await client.patch(Widget, at('w'), { metadata: { labels: { again: 'yes' } } });
    await settle();
    expect(proxy.matching(WRITES)).toHaveLength(20);
  });

  test('with a partial cache it always sends', async () => {
    const { widget, edit, startProxied } = await workspace();
    const { settle, proxy, logged } = await startProxied(operators.partial);
    await widget('w', { maps: { m: { data: { a: '1' } } } });
    await settle();
    await edit('w', { unrelated: 1 });
    await settle();
    expect(proxy.matching(WRITES)).toHaveLength(logged('ran').length);
  });

  test('of two owners that want one child, one gets it and the other is refused, even while the cache lags', async () => {
    const { widget, client, at, startProxied } = await workspace();
    const { line } = await startProxied(operators.renderer, {}, (proxy) =>
      proxy.inject({ path: 'configmaps', watch: true }, { mapEvent: () => undefined }),
    );
    await Promise.all(['a', 'b'].map((name) => widget(name, { maps: { m: { data: { by: name } } } })));
    const { key, err } = await line('failed');
    const { data, metadata } = await client.get(ConfigMap, at('m'));
    expect(err).toMatchObject({
      code: 'ALREADY_OWNED',
      message: expect.stringContaining(`another owner: Widget ${data.by}`),
    });
    expect(metadata.ownerReferences.map(({ name }) => name)).toEqual([data.by]);
    expect(key).not.toMatch(`/${data.by}`);
  });

  test('it adopts a child with no owner, refuses one in another namespace, and lets an orphaning delete orphan', async () => {
    const { widget, client, at, start, cluster } = await workspace();
    await client.create(ConfigMap, { metadata: at('m') });
    const { line, settle } = start(operators.renderer);
    await widget('w', { maps: { m: {} } });
    await widget('far', { maps: { m: { metadata: { namespace: 'default' } } } });
    expect((await line('failed')).err.message).toMatch(/cannot own ConfigMap 'm', which is in namespace 'default'/);
    await client.delete(Widget, at('far'));
    await settle();
    expect((await client.get(ConfigMap, at('m'))).metadata.ownerReferences).toHaveLength(1);
    if (!cluster.garbageCollector) return;
    await client.delete(Widget, at('w'), { propagationPolicy: 'Orphan' });
    await eventually(async () => !(await client.get(Widget, at('w'))));
    await settle();
    expect((await client.get(ConfigMap, at('m'))).metadata.ownerReferences).toBeUndefined();
  });

  test("prune deletes what a successful run dropped, and leaves alone a failed run's children and other managers'", async () => {
    const { widget, edit, client, at, start, namespace } = await workspace();
    const { settle } = start(operators.pruner);
    await widget('w', { maps: { a: {}, b: {} } });
    await settle();
    const { ownerReferences } = (await client.get(ConfigMap, at('a'))).metadata;
    await client.create(ConfigMap, { metadata: { ...at('theirs'), ownerReferences } });
    const left = async () => (await client.list(ConfigMap, { namespace })).map(({ metadata }) => metadata.name);
    await edit('w', { maps: { b: null }, terminal: 'no' });
    await settle();
    expect(await left()).toEqual(['a', 'b', 'theirs']);
    await edit('w', { terminal: null });
    await settle();
    expect(await left()).toEqual(['a', 'theirs']);
  });

  test('ownsAny watches a kind from its first use', async () => {
    const { widget, client, at, start } = await workspace();
    const { settle, line } = start(operators.anyKind);
    await widget('w', { manifest: { apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' }, data: { a: 'YQ==' } } });
    await settle();
    await client.patch(Secret, at('s'), { data: { a: 'Yg==' } });
    await eventually(async () => (await client.get(Secret, at('s'))).data.a === 'YQ==');
    await widget('odd', { manifest: { apiVersion: 'v1', kind: 'Nothing', metadata: { name: 'n' } } });
    expect((await line('failed')).err).toMatchObject({ type: 'NoKindMatchError', kind: 'Nothing' });
  });

  test('a kind that is not declared is an error that names the fix', async () => {
    const { widget, start } = await workspace();
    const { line } = start(operators.undeclared);
    await widget('reads', { read: true });
    await widget('applies');
    expect((await line('failed', ({ key }) => key.endsWith('reads'))).err.message).toContain('Add .reads(Secret)');
    expect((await line('failed', ({ key }) => key.endsWith('applies'))).err.message).toContain('Add .owns(ConfigMap)');
  });
});

describe('status', () => {
  test('conditions get their generation and transition time, and those of others are kept', async () => {
    const { widget, edit, client, at, start } = await workspace();
    const past = '2020-01-01T00:00:00Z';
    const theirs = { type: 'Theirs', status: 'True', reason: 'R', lastTransitionTime: past };
    await widget('w', { ready: true, status: { nested: { a: 1 } }, unset: 'stale' });
    const before = { stale: 1, kept: 1, nested: { b: 1 }, conditions: [theirs, { ...theirs, type: 'Ready' }] };
    await client.patch(Widget, at('w'), { status: before }, { subresource: 'status' });
    const { settle } = start(operators.renderer);
    await settle();
    const ready = {
      type: 'Ready',
      status: 'True',
      reason: 'Asked',
      message: '',
      observedGeneration: 1,
      lastTransitionTime: past,
    };
    expect((await client.get(Widget, at('w'))).status).toEqual({
      kept: 1,
      nested: { a: 1 },
      conditions: [theirs, ready],
    });

    await edit('w', { ready: false, terminal: 'it is written after a throw too' });
    await settle();
    const { conditions } = (await client.get(Widget, at('w'))).status;
    expect(conditions).toMatchObject([theirs, { status: 'False', observedGeneration: 2 }]);
    expect(conditions[1].lastTransitionTime).not.toBe(past);
  });

  test('one that the server prunes is not sent again and again', async () => {
    const { widget, client, at, startProxied } = await workspace();
    const { settle, proxy } = await startProxied(operators.renderer);
    await widget('w', { status: { pruned: { dropped: 1 } } });
    await settle();
    await client.patch(Widget, at('w'), { metadata: { labels: { again: 'yes' } } });
    await settle();
    expect(proxy.matching(WRITES)).toHaveLength(1);
  });

  test('it never lands on an object that was made again under the name', async () => {
    const { widget, client, at, startProxied } = await workspace();
    const { settle, proxy } = await startProxied(operators.renderer);
    const held = proxy.hold(WRITES);
    await widget('w', { status: { of: 'the first' } });
    await held.arrived;
    await client.delete(Widget, at('w'));
    await widget('w');
    held.release();
    await settle();
    expect((await client.get(Widget, at('w'))).status).toBeUndefined();
  });
});

describe("reading one's writes", () => {
  const lagging = (proxy) => proxy.inject({ watch: true, path: 'configmaps' }, { eventDelay: 3000 });

  async function expectOneChildEach(operator, spec, prepare) {
    const { widget, client, namespace, startProxied } = await workspace();
    const { line, logged } = await startProxied(operator, {}, prepare);
    const names = ['a', 'b', 'c', 'd'];
    await Promise.all(names.map((name) => widget(name, { rounds: 3, ...spec })));
    for (const name of names) await line('ran', ({ key, round }) => key.endsWith(`/${name}`) && round === 3);
    expect(new Set(logged('ran').map(({ children }) => children))).toEqual(new Set([1]));
    expect(await client.list(ConfigMap, { namespace })).toHaveLength(names.length);
  }

  test('generateName makes no duplicate while child events lag by 3 s', () =>
    expectOneChildEach(operators.spawning, {}, lagging));

  test('nor when the child is outside the selector', () =>
    expectOneChildEach(operators.spawningOutside, {}, undefined));

  test('nor when the answer to the create is lost', () =>
    expectOneChildEach(operators.spawning, {}, (proxy) => {
      lagging(proxy);
      proxy.inject({ method: 'POST', path: 'configmaps' }, { reset: 'after', times: 4 });
    }));

  test('nor when the worker dies after the create', () =>
    expectOneChildEach(operators.spawning, { crash: true }, lagging));

  test('nor when the kind is one that ownsAny met on the dead worker', () =>
    expectOneChildEach(operators.spawningAny, { crash: true }, lagging));

  test('updates and deletes are seen too, in the same run and in the next', async () => {
    const { widget, client, at, startProxied } = await workspace();
    for (const name of ['old', 'doomed']) await client.create(ConfigMap, { metadata: at(name), data: { a: 'old' } });
    const { line } = await startProxied(operators.ownWrites, {}, lagging);
    await widget('w');
    expect((await line('same run')).seen).toEqual({ a: 'new' });
    expect((await line('later')).seen).toEqual([{ a: 'new' }, ['forgotten', 'old']]);
  });
});

describe('finalizers', () => {
  test('one is added in the first run, stays while its cleanup throws, and goes when it succeeds', async () => {
    const { widget, edit, client, at, start } = await workspace();
    const { line, logged } = start(operators.finalizing);
    await widget('w', { stuck: true });
    expect((await line('ran')).finalizers).toEqual(['example.com/cleanup']);
    await client.delete(Widget, at('w'));
    await eventually(() => logged('failed').length >= 2);
    expect(await client.get(Widget, at('w'))).toMatchObject({
      metadata: { finalizers: ['example.com/cleanup'] },
      status: { cleaning: true },
    });
    await edit('w', { stuck: false });
    await eventually(async () => !(await client.get(Widget, at('w'))));
    expect(logged('ran')).toHaveLength(1);
  });

  test("another controller's edit during ours is neither lost nor undone", async () => {
    const { widget, client, at, startProxied } = await workspace();
    const { proxy, settle, logged } = await startProxied(operators.finalizing);
    const overtake = async (provoke, finalizers) => {
      const held = proxy.hold({ method: 'PATCH', path: /\/w$/ });
      await provoke();
      await held.arrived;
      await client.patch(Widget, at('w'), { metadata: { finalizers } });
      held.release();
      await settle();
      return (await client.get(Widget, at('w'))).metadata.finalizers;
    };
    const create = () => widget('w', {}, { finalizers: ['other.io/removed'] });
    expect(await overtake(create, ['other.io/a', 'other.io/b'])).toEqual([
      'other.io/a',
      'other.io/b',
      'example.com/cleanup',
    ]);
    expect(await overtake(() => client.delete(Widget, at('w')), ['other.io/b', 'example.com/cleanup'])).toEqual([
      'other.io/b',
    ]);
    expect(logged('cleaning up')).toHaveLength(1);
  });
});

test('a run is retried after a throw, not after a TerminalError, and again after requeueAfter', async () => {
  const { widget, start, namespace } = await workspace();
  const { manager, settle, logged, lines } = start(operators.outcomes);
  await settle();
  await widget('flaky', { failures: 2 });
  await widget('hopeless', { terminal: true });
  await widget('later', { requeueAfter: '50ms' });
  await settle();
  const runs = (name) =>
    logged('ran', ({ key }) => key === `${namespace}/${name}`).map(({ reasons, failures }) => `${reasons} ${failures}`);
  expect(runs('flaky')).toEqual(['changed 0', 'retry 1', 'retry 2']);
  expect(runs('hopeless')).toEqual(['changed 0']);
  expect(runs('later')).toEqual(['changed 0', 'requeue 0']);
  expect(manager.stats().controllers).toEqual([{ name: 'outcomes', reconciles: 6, errors: 3, pending: 0 }]);
  expect(new Set(logged('ran').map(({ reconcileId }) => reconcileId)).size).toBe(6);
  expect(logged('failed')[0]).toMatchObject({
    level: 'error',
    controller: 'outcomes',
    err: { stack: expect.stringContaining('reconcilers.js') },
  });
  expect(JSON.stringify(lines)).not.toContain('hunter2');
});

test('indexes, mappers, label lookups and transforms work together', async () => {
  const { widget, client, at, start } = await workspace();
  for (const [name, tier] of [
    ['z', 'web'],
    ['y', 'db'],
    ['x', 'web'],
  ]) {
    await client.create(ConfigMap, { metadata: { ...at(name), labels: { tier } }, data: { k: 'long', l: 'long' } });
  }
  for (const [name, secret] of [
    ['b', 'one'],
    ['a', 'one'],
    ['c', 'two'],
  ])
    await widget(name, { secret });
  const { settle, logged } = start(operators.lookups);
  await settle();
  await client.create(Secret, { metadata: at('one') });
  await settle();
  const mapped = logged('ran', ({ reasons }) => reasons.includes('watched'));
  expect(mapped.map(({ key }) => key.at(-1)).sort((a, b) => a.localeCompare(b))).toEqual(['a', 'b']);
  const labelled = ['x', 'z'].map((name) => [name, { keys: 'k,l' }]);
  expect(mapped[0].found).toEqual({ sharing: ['a', 'b'], labelled, missing: true, managedFields: false });
});

test('selectors choose the objects, and .deleted hears of a deletion but not of an object that left them', async () => {
  const { widget, client, at, start } = await workspace();
  const chosen = { labels: { chosen: 'yes' } };
  await Promise.all([
    widget('deleted', {}, chosen),
    widget('leaves', {}, chosen),
    widget('excluded', {}, chosen),
    widget('plain'),
  ]);
  const { settle, logged } = start(operators.selective);
  await settle();
  await client.delete(Widget, at('deleted'));
  await client.patch(Widget, at('leaves'), { metadata: { labels: null } });
  await settle();
  expect(new Set(logged('ran').map(({ key }) => key.split('/')[1]))).toEqual(new Set(['deleted', 'leaves']));
  expect(logged('deleted').map(({ gone }) => gone)).toEqual([at('deleted')]);
});

test('a .deleted that keeps failing does not hold up the object that took the name', async () => {
  const { widget, client, at, start } = await workspace();
  await widget('w');
  const { line } = start(operators.failingDeleted, { workers: 0 });
  await line('ran');
  await client.delete(Widget, at('w'));
  expect((await line('failed')).err.message).toBe('cannot forget');
  await widget('w', { second: true });
  await line('ran', ({ spec }) => spec.second);
});

test('odd fields and integers past 2^53 come back unchanged from a cached read and a write', async () => {
  const { widget, client, at, start } = await workspace();
  const spec = { big: 9007199254740993n, 'x-kubernetes-odd': { from: ['é😀'], default: null } };
  const ingress = [{ from: [{ podSelector: { matchLabels: { a: 'b' } } }] }];
  await client.create(NetworkPolicy, { metadata: at('policy'), spec: { podSelector: {}, ingress } });
  await widget('w', spec);
  expect((await start(operators.roundTrip).line('ran')).type).toBe('bigint');
  expect(await client.get(Widget, at('w'))).toMatchObject({ metadata: { labels: { written: 'yes' } }, spec });
  expect(await client.get(NetworkPolicy, at('policy'))).toMatchObject({
    metadata: { labels: { written: 'yes' } },
    spec: { ingress },
  });
});

test.each([0, 2])(
  'with %i workers, setup gets the config and shares a once, and is disposed on each',
  async (workers) => {
    const { widget, start } = await workspace();
    await Promise.all(Array.from({ length: 8 }, (_, n) => widget(`w${n}`)));
    const { settle, stop, logged } = start(operators.withSetup, { workers, config: { greeting: 'hello' } });
    await settle();
    await stop();
    expect(new Set(logged('ran').map(({ greeting, shared }) => `${greeting} ${shared}`)).size).toBe(1);
    expect(logged('ran')[0].greeting).toBe('hello');
    expect(logged('ran').filter(({ threadId }) => threadId === 0)).toHaveLength(workers === 0 ? 8 : 0);
    expect(logged('disposed')).toHaveLength(Math.max(1, workers));
  },
);

test('a source and the resync trigger runs, whatever the predicate says', async () => {
  const { widget, at, start } = await workspace();
  await widget('w');
  let signal;
  globalThis.widgetSource = async (enqueue, given) => {
    signal = given;
    enqueue(at('w'));
    enqueue(at('missing'));
  };
  const { line, logged, stop } = start(operators.sourced);
  for (const reason of ['initial', 'source', 'resync']) await line('ran', ({ reasons }) => reasons.includes(reason));
  expect(signal.aborted).toBe(false);
  await stop();
  expect(signal.aborted).toBe(true);
  expect(logged('ran', ({ key }) => key.endsWith('missing'))).toEqual([]);
});

test('every thread picks up a rotated token and CA file without a restart', async () => {
  const { cluster, widget, start, client, at } = await workspace();
  await using proxy = await startFaultProxy(cluster);
  const users = [await restrictedUser(cluster, [EVERYTHING]), await restrictedUser(cluster, [EVERYTHING])];
  const folder = tempProject({ token: users[0].token, 'ca.crt': cluster.ca });
  const config = JSON.parse(readFileSync(proxy.kubeconfig, 'utf8'));
  config.users[0].user = { tokenFile: 'token' };
  config.clusters[0].cluster = { server: proxy.server, 'certificate-authority': 'ca.crt' };
  writeFiles(folder, { config: JSON.stringify(config) });
  const { settle, logged, manager } = start(operators.renderer, { kubeConfig: join(folder, 'config') });
  let count = 0;
  async function workOnEveryWorker() {
    const since = logged('ran').length;
    while (
      new Set(
        logged('ran')
          .slice(since)
          .map(({ worker }) => worker),
      ).size < 2
    ) {
      await Promise.all(Array.from({ length: 8 }, () => widget(`w${++count}`, { maps: { [`m${count}`]: {} } })));
      await settle();
    }
  }
  await workOnEveryWorker();

  writeFiles(folder, { token: users[1].token });
  proxy.inject(({ headers }) => headers.authorization === `Bearer ${users[0].token}`, { status: 401 });
  proxy.resetConnections();
  await workOnEveryWorker();
  writeFiles(folder, { 'ca.crt': await proxy.rotateCertificate() });
  proxy.resetConnections();
  await workOnEveryWorker();
  expect(await client.get(ConfigMap, at(`m${count}`))).toBeDefined();
  expect(manager.stats().workers.map(({ restarts }) => restarts)).toEqual([0, 0]);
});

test('controllers share one informer for each kind and namespace', async () => {
  const { widget, cluster, client, namespace, startProxied } = await workspace();
  const [second, unwatched] = [await createNamespace(cluster), await createNamespace(cluster)];
  await widget('w');
  for (const other of [second, unwatched]) await client.create(Widget, { metadata: { name: 'w', namespace: other } });
  const { settle, proxy, logged } = await startProxied(operators.sharing, { namespaces: [namespace, second] });
  await settle();
  await eventually(() => proxy.watches().length === 4);
  const expected = ['first', 'second'].flatMap((name) => [`${name} ${namespace}/w`, `${name} ${second}/w`]);
  expect(new Set(logged('ran').map(({ controller, key }) => `${controller} ${key}`))).toEqual(new Set(expected));
});
