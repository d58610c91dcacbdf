import { expect, test } from 'vitest';
import { tempProject, typeErrors } from '../support/project.ts';

const source = `
import { conversionWebhook, defineOperator, defineResource, mutatingWebhook, validatingWebhook } from 'kubeloom';
import type { KubeClient, KubeObject } from 'kubeloom';
import { ConfigMap, Deployment, Pod } from 'kubeloom/kinds';
import { Manager } from 'kubeloom/manager';
import { z } from 'zod';

export async function calls(client: KubeClient, built: KubeObject) {
  await client.apply(built, built);
  const map = await client.get(ConfigMap, 'a');
  // @ts-expect-error It may be absent.
  map.data;
  const data: Record<string, string> | undefined = (await client.update(ConfigMap, map!)).data;
  // @ts-expect-error
  await client.apply(ConfigMap, { metadata: { name: 'a' }, dta: data });
  await client.patch(ConfigMap, map!, { data: { a: null }, metadata: { finalizers: null } });
  await client.patch(Pod, 'a', { spec: { containers: [{ name: 'a', $patch: 'delete' }] } }, { type: 'strategic' });
  await client.patch(Pod, 'a', [{ op: 'remove', path: '/a' }]);
  // @ts-expect-error
  await client.patch(Deployment, 'a', { spec: { replicas: '3' } });
  // @ts-expect-error
  (await client.list(ConfigMap, { metadataOnly: true }))[0].data;
  await client.create(Pod, { apiVersion: 'policy/v1', kind: 'Eviction', deleteOptions: {} }, { subresource: 'eviction' });
  const manifest = { apiVersion: 'a/v1', kind: 'A', metadata: { name: 'a' }, anything: 1 };
  (await client.apply(manifest, manifest)).metadata.uid satisfies string;
}

const names = { group: 'example.com', kind: 'Box', plural: 'boxes' };
const Old = defineResource({ ...names, version: 'v1alpha1', spec: z.object({ size: z.string() }) });
const Box = defineResource({ ...names, version: 'v1', spec: z.object({ width: z.int() }), otherVersions: [Old] });

const widen = mutatingWebhook('widen', Box, {
  setup: ({ config }: { config: { width: number } }) => ({ width: config.width }),
  handle(box, { deps, oldObject }) {
    box.spec.width = oldObject?.spec.width ?? deps.width;
    // @ts-expect-error
    box.spec.widht = 1;
    // @ts-expect-error A new object has none.
    box.metadata.uid satisfies string;
  },
});
// @ts-expect-error A verdict is a throw.
validatingWebhook('check', Box, { handle: (box) => box.spec.width > 0 });
const conversion = conversionWebhook(Box).version(Old, {
  toStored: (old) => ({ ...old, spec: { width: Number(old.spec.size) } }),
  // @ts-expect-error
  fromStored: (box) => ({ spec: { size: box.spec.width } }),
});

const operator = defineOperator(import.meta.url, { webhooks: [widen, conversion] });
new Manager(operator, { config: { width: 1 } });
// @ts-expect-error The setup needs its config.
new Manager(operator, {});
`;

test('the types of the client and of webhooks catch mistakes', async () => {
  expect(await typeErrors(tempProject({ 'types.ts': source }))).toBe('');
});
