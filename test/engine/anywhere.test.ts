import { controller, isControlledBy, NoKindMatchError } from 'kubeloom';
import { ClusterRole, ConfigMap } from 'kubeloom/kinds';
import { expect, onTestFinished, test } from 'vitest';
import { uniqueName } from '../support/cluster.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { workspace } from '../support/operator.ts';
import operator from './fixtures/anywhere.js';
import { Widget } from './fixtures/widget.js';

test('a child with no owner reference is adopted, skipped, repaired, and passed on to a namesake', async () => {
  const { cluster, client, namespace, at, widget, edit, start } = await workspace();
  const proxy = await startFaultProxy(cluster);
  onTestFinished(() => proxy.stop());
  const role = uniqueName();
  const applies = () => proxy.matching({ method: 'PATCH', path: role }).length;
  await client.create(ClusterRole, { metadata: { name: role } });
  const owner = await widget('a', { role });
  const { settle, logged } = start(operator, { kubeConfig: proxy.kubeconfig });
  await settle();
  const child = await client.get(ClusterRole, role);
  const annotations = { note: 'kept', 'kubeloom/owner': `Widget.engine.example.com/${namespace}/a` };
  expect([child.metadata.annotations, child.metadata.ownerReferences]).toEqual([annotations, undefined]);
  expect(isControlledBy(child, owner)).toBe(true);

  const sent = applies();
  await edit('a', { other: 1 });
  await settle();
  expect(applies()).toBe(sent);

  await client.patch(ClusterRole, role, { metadata: { annotations: null } });
  await settle();
  expect((await client.get(ClusterRole, role)).metadata.annotations).toEqual(annotations);

  await client.delete(Widget, at('a'));
  await widget('a', { role });
  await settle();
  expect(logged('failed')).toEqual([]);
});

test('isControlledBy goes by the owner reference where there is one', () => {
  const owner = { apiVersion: 'a.io/v2', kind: 'A', metadata: { namespace: 'n', name: 'x', uid: '1' } };
  const child = (reference, namespace = 'n'): any => ({
    metadata: {
      namespace,
      annotations: { 'kubeloom/owner': 'A.a.io/n/x' },
      ownerReferences: [{ apiVersion: 'a.io/v1', kind: 'A', name: 'x', uid: '1', controller: true, ...reference }],
    },
  });
  const children = [child({}), child({ uid: '2' }), child({ uid: '2', name: 'y' }), child({ uid: '2' }, 'm')];
  expect(children.map((each) => isControlledBy(each, owner))).toEqual([true, false, false, false]);
  const named = { ...owner, metadata: { namespace: 'n', name: 'x' } };
  expect(children.map((each) => isControlledBy(each, named))).toEqual([true, true, false, false]);
});

test.each([{ prune: true }, { transform: (object) => object }])('anywhere is refused with %o', (options) => {
  expect(() => controller('c').owns(ConfigMap, { anywhere: true, ...options })).toThrow('anywhere does not go with');
});

test('discover gives the plural and the scope', async () => {
  const { client } = await workspace();
  for (const { apiVersion, kind, group, version, plural, scope } of [ConfigMap, ClusterRole]) {
    expect(await client.discover({ apiVersion, kind })).toEqual({ apiVersion, kind, group, version, plural, scope });
  }
  await expect(client.discover({ apiVersion: 'v1', kind: 'Nothing' })).rejects.toThrow(NoKindMatchError);
});
