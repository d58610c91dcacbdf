import { defineResource } from 'kubeloom';
import { ConfigMap, Namespace, Secret } from 'kubeloom/kinds';
import { startCluster, testOperator } from 'kubeloom/testing';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import operator, { Mirror } from './operator.ts';

const Gadget = defineResource({
  group: 'gadgets.example.com',
  version: 'v1',
  kind: 'Gadget',
  plural: 'gadgets',
  spec: z.object({ size: z.int() }),
});

test('a Mirror copies whichever kinds it lists, for as long as it lists them', async () => {
  const cluster = await startCluster({ garbageCollector: false });
  onTestFinished(() => cluster.stop());
  const { client, namespace: from, settle, manager } = await testOperator(operator, { cluster });
  const to = 'copies';
  const copy = (name: string) => ({ name, namespace: to });
  const controllers = () => manager.stats().controllers.map(({ name }) => name);
  async function mirror(...listed: { apiVersion: string; kind: string }[]) {
    const kinds = listed.map(({ apiVersion, kind }) => ({ apiVersion, kind }));
    await client.apply(Mirror, { metadata: { name: 'm' }, spec: { from, to, kinds } });
    await settle();
    return (await client.get(Mirror, 'm'))?.status;
  }
  await client.create(Namespace, { metadata: { name: to } });
  await client.create(Secret, { metadata: { name: 'key' }, data: { key: 'YQ==' } });
  for (const name of ['a', 'b', 'taken']) await client.create(ConfigMap, { metadata: { name }, data: { from } });
  await client.create(ConfigMap, { metadata: copy('taken'), data: { from: 'elsewhere' } });

  expect(await mirror(ConfigMap)).toMatchObject({ mirrored: ['ConfigMap'], conditions: [{ status: 'True' }] });
  await client.patch(ConfigMap, copy('a'), { data: { from: 'drift' } });
  await Promise.all(['b', 'taken'].map((name) => client.delete(ConfigMap, name)));
  await settle();
  expect(await client.list(ConfigMap, { namespace: to })).toMatchObject([
    { metadata: { name: 'a' }, data: { from } },
    { metadata: { name: 'taken' }, data: { from: 'elsewhere' } },
  ]);
  expect(await client.get(Secret, copy('key'))).toBeUndefined();

  const waiting = await mirror(Secret, Gadget, Namespace);
  expect(waiting?.conditions?.[0].message).toMatch(/^Gadget: .* CRD installed\?\nNamespace: It is not namespaced$/);
  expect(controllers()).toEqual(['mirror', 'mirror m Secret v1']);
  expect((await client.get(Secret, copy('key')))?.data).toEqual({ key: 'YQ==' });
  await client.create(ConfigMap, { metadata: { name: 'late' } });
  await cluster.installCrds([Gadget]);
  await client.create(Gadget, { metadata: { name: 'g' }, spec: { size: 3 } });
  await expect.poll(() => client.get(Gadget, copy('g')), { timeout: 60_000 }).toMatchObject({ spec: { size: 3 } });
  expect(await client.get(ConfigMap, copy('late'))).toBeUndefined();

  await client.delete(Mirror, 'm');
  await settle();
  expect([controllers(), manager.stats().cache.objects]).toEqual([['mirror'], 0]);
});
