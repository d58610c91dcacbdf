import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { defineResource } from 'kubeloom';
import { ClusterRole, ConfigMap, CustomResourceDefinition, Event, Namespace, Secret } from 'kubeloom/kinds';
import { customResourceDefinition } from 'kubeloom/manifests';
import { type Cluster, startCluster, testOperator } from 'kubeloom/testing';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { Bundle } from './bundle.ts';
import operator from './operator.ts';

// With no garbage collector, whatever disappears was deleted by the operator.
let cluster: Cluster;
beforeAll(async () => void (cluster = await startCluster({ garbageCollector: false })));
afterAll(() => cluster.stop());

const configMap = (name: string, color = 'red', namespace?: string) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace },
  data: { color },
});
const role = (name: string) => ({ apiVersion: ClusterRole.apiVersion, kind: 'ClusterRole', metadata: { name } });

/** `trusted` names a namespace to create and trust. The operator then watches the whole cluster. */
async function setUp(trusted?: string) {
  const root = mkdtempSync(join(tmpdir(), 'bundle-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const volume = join(root, 'volume');
  const write = (path: string, content: object) => {
    mkdirSync(dirname(join(volume, path)), { recursive: true });
    writeFileSync(join(volume, path), JSON.stringify(content));
  };
  const config = { volume, trustedNamespaces: trusted ? [trusted] : [] };
  const running = await testOperator(operator, { cluster, config, ...(trusted && { namespaces: undefined }) });
  const { client, settle } = running;
  const namespace = trusted ?? running.namespace;
  if (trusted) await client.create(Namespace, { metadata: { name: trusted } });
  const at = (name: string) => ({ name, namespace });
  return {
    ...running,
    namespace,
    volume,
    write,
    at,
    /** Writes a kustomization of these objects. */
    folder(path: string, ...items: object[]) {
      write(`${path}/all.yaml`, { apiVersion: 'v1', kind: 'List', items });
      write(`${path}/kustomization.yaml`, { resources: ['all.yaml'] });
    },
    /** Creates or changes a Bundle, and gives its Ready condition and inventory once the operator is done. */
    async deploy(name: string, path: string, overlay?: Record<string, unknown>) {
      await client.apply(Bundle, { metadata: at(name), spec: { path, overlay } });
      await settle({ horizon: 0 });
      const { status } = (await client.get(Bundle, at(name)))!;
      return { ...status?.conditions?.[0], inventory: status?.inventory?.map((entry) => entry.name) };
    },
    colors: async (where = namespace) =>
      Object.fromEntries(
        (await client.list(ConfigMap, { namespace: where })).map((c) => [c.metadata.name, c.data?.color]),
      ),
    events: async () =>
      (await client.list(Event, { namespace })).map(({ reason, message }) => `${reason}: ${message}`).sort(),
  };
}

test('a Bundle is built with its overlay, applied, pruned and cleaned up', async () => {
  const { client, namespace, folder, deploy, colors, events, settle } = await setUp();
  folder('one', configMap('a'), configMap('b'));
  folder('two', configMap('a'));
  const blue = { namePrefix: 'my-', patches: [{ patch: JSON.stringify(configMap('a', 'blue')) }] };
  expect(await deploy('web', 'one', blue)).toMatchObject({ status: 'True', inventory: ['my-a', 'my-b'] });
  expect(await colors()).toEqual({ 'my-a': 'blue', 'my-b': 'red' });

  expect(await deploy('web', 'two', blue)).toMatchObject({ observedGeneration: 2, inventory: ['my-a'] });
  expect(await colors()).toEqual({ 'my-a': 'blue' });
  expect(await events()).toEqual([
    `Applied: ConfigMap ${namespace}/my-a, ConfigMap ${namespace}/my-b`,
    `Pruned: ConfigMap ${namespace}/my-b`,
  ]);

  await client.delete(Bundle, 'web');
  await settle();
  expect([await client.get(Bundle, 'web'), await colors()]).toEqual([undefined, {}]);
});

test('drift is repaired, and a restart forgets neither the kinds nor the inventory', async () => {
  const { client, folder, deploy, colors, settle, restart } = await setUp();
  folder('app', configMap('a'), configMap('b'), configMap('c'), configMap('d'));
  await deploy('web', 'app');
  await restart(() => folder('app', configMap('a'), configMap('b'), configMap('c')));
  await settle();
  for (const drift of [
    () => client.patch(ConfigMap, 'a', { data: { color: 'green' } }),
    () => client.patch(ConfigMap, 'b', { data: { color: 'green' }, metadata: { labels: null } }),
    () => client.delete(ConfigMap, 'c'),
  ]) {
    await drift();
    await settle();
    expect(await colors()).toEqual({ a: 'red', b: 'red', c: 'red' });
  }
});

test('a build that fails, is invalid or leaves its namespace changes and prunes nothing', async () => {
  const { client, folder, deploy, colors, events } = await setUp();
  folder('good', configMap('a'), configMap('b'));
  await deploy('web', 'good');
  const changed = configMap('a', 'blue');
  folder('twice', changed, changed);
  folder('misspelt', changed, { ...configMap('c'), dta: {} });
  folder('unknown', changed, { ...configMap('c'), apiVersion: 'nowhere.example.com/v1' });
  folder('abroad', changed, configMap('c', 'red', 'default'));
  folder('global', changed, { ...role('global'), metadata: { name: 'global', namespace: 'pretence' } });
  for (const [path, reason, why] of [
    ['missing', 'BuildFailed', 'missing'],
    ['twice', 'BuildFailed', 'ConfigMap'],
    ['misspelt', 'Invalid', 'dta'],
    ['unknown', 'Invalid', 'nowhere.example.com'],
    ['abroad', 'Forbidden', 'ConfigMap c is outside'],
    ['global', 'Forbidden', 'ClusterRole global is outside'],
  ]) {
    const message = expect.stringContaining(why);
    expect(await deploy('web', path)).toMatchObject({ status: 'False', reason, message, inventory: ['a', 'b'] });
    expect(await colors()).toEqual({ a: 'red', b: 'red' });
  }
  expect([await colors('default'), await client.get(ClusterRole, 'global')]).toEqual([{}, undefined]);
  expect(await events()).toContainEqual(expect.stringMatching(/^Invalid: .*dta/));
  expect(await deploy('web', 'good')).toMatchObject({ status: 'True' });
});

test('a Bundle cannot read outside the volume', async () => {
  const { client, namespace, volume, write, folder, deploy, colors } = await setUp();
  const outside = join(volume, '../outside');
  folder('../outside', configMap('private'));
  folder('app', configMap('a'));
  write('sneaky/kustomization.yaml', { resources: ['../../outside'] });
  symlinkSync(outside, join(volume, 'link'));
  const attempts: [string, Record<string, unknown>?][] = [
    ['../outside'],
    ['link'],
    ['sneaky'],
    ['app', { resources: [`..${outside}`] }],
    ['app', { secretGenerator: [{ name: 'copy', files: [join(outside, 'all.yaml')] }] }],
  ];
  for (const [path, overlay] of attempts) {
    const message = expect.stringContaining('to which this build is confined');
    expect(await deploy('web', path, overlay)).toMatchObject({ reason: 'BuildFailed', message });
  }
  expect([await colors(), await client.list(Secret, { namespace })]).toEqual([{}, []]);
});

test("a Bundle neither takes over nor deletes what is another's or nobody's", async () => {
  const { client, folder, deploy, colors, settle } = await setUp();
  await client.create(ConfigMap, configMap('manual'));
  folder('first', configMap('shared'));
  folder('second', configMap('partial'), configMap('shared', 'blue'));
  folder('third', configMap('manual', 'blue'));
  await deploy('first', 'first');
  expect((await deploy('second', 'second')).message).toContain('controlled by another owner: Bundle first');
  expect(await deploy('third', 'third')).toMatchObject({ reason: 'ApplyFailed' });
  expect(await colors()).toHaveProperty('partial');
  await Promise.all(['second', 'third'].map((name) => client.delete(Bundle, name)));
  await settle();
  expect(await client.get(Bundle, 'second')).toBeUndefined();
  expect(await colors()).toEqual({ manual: 'red', shared: 'red' });
});

test('a trusted Bundle applies CRDs and Namespaces first, and keeps and guards objects anywhere', async () => {
  const { client, at, folder, deploy, colors, settle, logs } = await setUp('platform');
  const Gadget = defineResource({
    group: 'gadgets.example.com',
    version: 'v1',
    kind: 'Gadget',
    plural: 'gadgets',
    spec: z.object({ size: z.int() }),
  });
  const gadget = { name: 'g', namespace: 'tenant' };
  const objects = [
    { apiVersion: Gadget.apiVersion, kind: 'Gadget', metadata: gadget, spec: { size: 1 } },
    configMap('far', 'red', 'tenant'),
    customResourceDefinition(Gadget),
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'tenant' } },
  ];
  const asWritten = { sortOptions: { order: 'fifo' } };
  folder('all', ...objects, role('reader'));
  expect(await deploy('all', 'all', asWritten)).toMatchObject({ status: 'True' });
  expect(logs.filter(({ level, key }) => level === 'error' && key === 'platform/all')).toEqual([]);

  await client.patch(Gadget, gadget, { spec: { size: 9 } });
  await client.delete(ClusterRole, 'reader');
  await settle({ horizon: 0 });
  expect((await client.get(Gadget, gadget))?.spec).toEqual({ size: 1 });
  expect(await client.get(ClusterRole, 'reader')).toBeDefined();

  folder('rival', configMap('far', 'blue', 'tenant'));
  expect((await deploy('rival', 'rival')).message).toContain('another owner: Bundle.example.com/platform/all');
  await client.delete(Bundle, at('rival'));
  folder('fewer', ...objects);
  await deploy('all', 'fewer', asWritten);
  expect([await colors('tenant'), await client.get(ClusterRole, 'reader')]).toEqual([{ far: 'red' }, undefined]);

  await client.delete(Bundle, at('all'));
  await settle({ horizon: 0 });
  expect(await colors('tenant')).toEqual({});
  expect((await client.get(Namespace, 'tenant'))?.status?.phase).toBe('Terminating');
  await expect.poll(() => client.list(CustomResourceDefinition), { timeout: 60_000 }).toHaveLength(1);
});

test('500 Bundles each get their own objects, and take them along when they go', { timeout: 600_000 }, async () => {
  const { client, namespace, folder, colors, settle, logs } = await setUp();
  folder('app', configMap('a'), configMap('b'));
  const names = Array.from({ length: 500 }, (_, n) => `b${n}`);
  const forEach = (write: (name: string) => Promise<unknown>) => {
    const waiting = [...names];
    const writers = Array.from({ length: 8 }, async () => {
      for (let name; (name = waiting.pop());) await write(name);
    });
    return Promise.all(writers);
  };
  await forEach((name) => {
    const overlay = { namePrefix: `${name}-`, patches: [{ patch: JSON.stringify(configMap('a', name)) }] };
    return client.create(Bundle, { metadata: { name }, spec: { path: 'app', overlay } });
  });
  await settle();
  const ready = (await client.list(Bundle, { namespace })).filter((b) => b.status?.conditions?.[0].status === 'True');
  expect(ready).toHaveLength(500);
  expect(await colors()).toEqual(Object.assign({}, ...names.map((n) => ({ [`${n}-a`]: n, [`${n}-b`]: 'red' }))));

  await forEach((name) => client.delete(Bundle, name));
  await settle();
  expect([await client.list(Bundle, { namespace }), await colors()]).toEqual([[], {}]);
  expect(logs.filter(({ level }) => level === 'error')).toEqual([]);
});
