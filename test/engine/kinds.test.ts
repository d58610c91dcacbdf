import { controller, NoKindMatchError } from 'kubeloom';
import { CustomResourceDefinition, Namespace } from 'kubeloom/kinds';
import { expect, test } from 'vitest';
import { createNamespace, uniqueName } from '../support/cluster.ts';
import { eventually, workspace } from '../support/operator.ts';
import { conducting, empty, forGroup, indexed, owningGroup, watchingGroup } from './fixtures/dynamic.js';
import { observing } from './fixtures/watching.js';
import { kindIn, Widget, widgetCrd } from './fixtures/widget.js';

async function withNewKind(name = 'Widget') {
  const space = await workspace();
  const group = `${uniqueName()}.example.com`;
  const kind = kindIn(group, name);
  const crd = widgetCrd(kind);
  return {
    ...space,
    group,
    async install(objectName) {
      await eventually(() => space.client.create(CustomResourceDefinition, crd));
      await eventually(() => space.client.create(kind, { metadata: space.at(objectName) }));
    },
    uninstall: () => space.client.delete(CustomResourceDefinition, crd.metadata.name),
  };
}

test('a CRD that is missing at start-up is logged and waited for, until cacheSyncTimeout', async () => {
  const { group, start, install } = await withNewKind();
  const hasty = start(empty, { workers: 0 });
  await hasty.manager.add(forGroup, { group, options: { cacheSyncTimeout: 2000 } });
  const patient = start(empty, { workers: 0 });
  await patient.manager.add(forGroup, { group });
  const error = await hasty.running.catch((cause) => cause);
  expect(error).toBeInstanceOf(NoKindMatchError);
  expect(error.message).toContain(`Widget in ${group}/v1`);
  expect(patient.logged('Is its CRD installed?')).toHaveLength(1);
  await install('w');
  await patient.line('ran');
});

test('adding a controller with no CRD to a running manager rejects that call alone, and works once it is installed', async () => {
  const { group, start, install } = await withNewKind();
  const { manager, line } = start(empty);
  await manager.ready;
  await expect(manager.add(forGroup, { group })).rejects.toBeInstanceOf(NoKindMatchError);
  expect(manager.stats()).toMatchObject({ controllers: [], cache: { bytes: 0 } });
  await install('w');
  expect(await manager.add(forGroup, { group })).toMatchObject({ name: group, data: { group } });
  await line('ran');
  await expect(manager.add(forGroup, { group })).rejects.toThrow(/exists already/);
});

test('an optional controller sleeps until its CRD is there, stops when it goes, and resumes when it returns', async () => {
  const { group, start, install, uninstall } = await withNewKind();
  const { manager, line, logged } = start(empty, { workers: 1 });
  await manager.add(forGroup, { group, options: { optional: true } });
  await manager.ready;
  await install('first');
  await line('ran', ({ key }) => key.endsWith('first'));
  await uninstall();
  await eventually(() => logged('Is its CRD installed?').length === 2);
  expect(manager.stats().cache.objects).toBe(0);
  await install('second');
  await line('ran', ({ key }) => key.endsWith('second'));
});

test('an optional watch reads as empty while its kind is missing, and triggers whenever it is there', async () => {
  const { group, start, install, uninstall, widget } = await withNewKind('Gadget');
  await widget('w');
  const { manager, logged } = start(empty, { workers: 1 });
  await manager.add(watchingGroup, { group });
  const sees = (count) => eventually(() => logged('ran').at(-1).gadgets === count);
  await sees(0);
  await install('a');
  await sees(1);
  await uninstall();
  await sees(0);
  await install('b');
  await sees(1);
  expect(logged('failed')).toEqual([]);
});

test('a reconciler adds and stops a controller, and stopping releases its watch and its memory', async () => {
  const { group, startProxied, install, widget, edit } = await withNewKind();
  await install('mirrored');
  await widget('config');
  const { manager, line, settle, proxy } = await startProxied(conducting);
  await settle();
  const before = manager.stats().cache;
  await edit('config', { group });
  await line('ran', ({ controller }) => controller === group);
  await eventually(() => proxy.watches({ path: group }).length === 1);
  await edit('config', { group: null });
  await eventually(() => proxy.watches({ path: group }).length === 0);
  await settle();
  expect(manager.stats().controllers.map(({ name }) => name)).toEqual(['conductor']);
  expect(manager.stats().cache.objects).toBe(before.objects);
  expect(manager.stats().cache.bytes).toBeLessThanOrEqual(before.bytes + 32);
});

test('an exported controller can join a running manager with an index of its own, and stopping it leaves the others alone', async () => {
  const { start, widget, edit } = await workspace();
  await widget('w', { color: 'red' });
  const { manager, line, logged } = start(conducting);
  await line('conducted');
  const handle = await manager.add(indexed);
  expect((await line('ran')).red).toBe(1);
  await handle.stop();
  await edit('w', { color: 'blue' });
  await eventually(() => logged('conducted').length === 2);
  expect(logged('ran')).toHaveLength(1);
  const stray = controller('stray')
    .for(Widget)
    .reconcile(() => {});
  await expect(manager.add(stray)).rejects.toThrow(/must export controller stray/);
});

test('namespaces that are chosen by label come and go while it runs', async () => {
  const { start, cluster, client } = await workspace();
  const labels = { [uniqueName()]: 'yes' };
  const [early, late] = [await createNamespace(cluster, labels), await createNamespace(cluster)];
  for (const namespace of [early, late]) await client.create(Widget, { metadata: { name: 'w', namespace } });
  const { manager, line, logged, settle } = start(observing, { namespaces: { labels }, workers: 1 });
  await settle();
  expect(logged('ran').map(({ key }) => key)).toEqual([`${early}/w`]);
  await client.patch(Namespace, late, { metadata: { labels } });
  await line('ran', ({ key }) => key === `${late}/w`);
  await client.patch(Namespace, early, { metadata: { labels: null } });
  await eventually(() => manager.stats().cache.objects === 2);
  await client.patch(Widget, { name: 'w', namespace: early }, { spec: { unseen: true } });
  await settle();
  expect([logged('ran').length, logged('deleted').length]).toEqual([2, 0]);
});

test('a namespace that cannot be listed does not keep a new leader from the others', async () => {
  const { start, startProxied, cluster, client } = await workspace();
  const labels = { [uniqueName()]: 'yes' };
  const namespace = await createNamespace(cluster, labels);
  await client.create(Widget, { metadata: { name: 'w', namespace } });
  const options = { namespaces: { labels }, workers: 0, leaderElection: { id: 'forbidden', namespace } };
  const leader = start(observing, options);
  await leader.line('ran');
  const standby = await startProxied(observing, options);
  const forbidden = await createNamespace(cluster);
  standby.proxy.inject({ path: `${forbidden}/widgets` }, { status: 403 });
  await client.patch(Namespace, forbidden, { metadata: { labels } });
  await standby.line('Cannot watch Widget');
  await leader.stop();
  expect((await standby.line('ran')).key).toBe(`${namespace}/w`);
});

test('an optional child kind is a NoKindMatchError while it is missing, and a key sees its first write to it', async () => {
  const { group, start, widget, cluster, edit } = await withNewKind('Gadget');
  await widget('w');
  const { manager, line } = start(empty, { workers: 0, watch: {} });
  await manager.add(owningGroup, { group });
  expect((await line('failed')).err.type).toBe('NoKindMatchError');
  await cluster.installCrds([widgetCrd(kindIn(group, 'Gadget'))]);
  await edit('w', { again: true });
  expect((await line('ran')).seen).toEqual(['child', 'child']);
});
