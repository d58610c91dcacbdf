import { createClient } from 'kubeloom/manager';
import { ManifestPool, validate } from 'kubeloom/manifests';
import { expect, onTestFinished, test } from 'vitest';
import { sharedCluster, uniqueName } from '../../../support/cluster.ts';
import { startFaultProxy } from '../../../support/fault-proxy.ts';
import { crdWith } from './differential/schemas.ts';

async function connect() {
  const cluster = await sharedCluster();
  const proxy = await startFaultProxy(cluster);
  const client = await createClient({ kubeConfig: proxy.kubeconfig });
  onTestFinished(async () => {
    await client.close();
    await proxy.stop();
  });
  return { cluster, proxy, client };
}

const eventually = { timeout: 60_000, interval: 200 };

test('a custom kind comes from the cluster, and is replaced when its CRD changes', async () => {
  const { cluster, client } = await connect();
  const group = `${uniqueName()}.example.com`;
  const install = (size: object) => {
    const properties = { spec: { type: 'object', properties: { size } }, status: { type: 'object', required: ['a'] } };
    return cluster.installCrds([crdWith(group, { type: 'object', properties }, { subresources: { status: {} } })]);
  };
  const object = { apiVersion: `${group}/v1`, kind: 'Sample', metadata: { name: 'a' }, spec: {} };
  const check = (fields: object) => validate({ ...object, ...fields }, { cluster: client });

  expect((await check({})).findings).toMatchObject([{ code: 'NO_SCHEMA' }]);
  await install({ type: 'integer', maximum: 5, default: 2 });
  await expect
    .poll(() => check({ status: {} }), eventually)
    .toMatchObject({ valid: true, objects: [{ spec: { size: 2 } }] });
  expect((await check({ spec: { size: 6 } })).findings).toMatchObject([
    { path: 'spec.size', message: 'must be at most 5' },
  ]);
  await install({ type: 'integer', maximum: 9 });
  await expect.poll(() => check({ spec: { size: 6 } }), eventually).toMatchObject({ valid: true });
});

test('a built-in kind comes from one document, fetched once, with only the rules that the server enforces', async () => {
  const { proxy, client } = await connect();
  const binding = (roleRef: object) => ({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'RoleBinding',
    metadata: { name: 'a:b' },
    roleRef,
  });
  const objects = [binding({ kind: 'Role', name: 'a' }), binding({ kind: 'Role' }), binding({ kind: 'Role', name: 1 })];
  const results = await Promise.all([1, 2, 3].map(() => validate(objects, { cluster: client })));
  for (const { findings } of results) {
    expect(findings).toMatchObject([
      { index: 1, code: 'REQUIRED' },
      { index: 2, code: 'TYPE' },
    ]);
  }
  expect(proxy.requests.filter(({ path }) => path.startsWith('/openapi/v3/'))).toHaveLength(1);
});

test('the threads of a pool share one fetch of each document, and its errors', async () => {
  const { proxy, client } = await connect();
  const pool = new ManifestPool({ workers: 2 });
  onTestFinished(() => pool.close());
  const object = {
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { name: 'a' },
    spec: { holder: 'a' },
  };
  // While one thread waits for the document, the other takes the next task.
  proxy.inject(({ path }) => path.startsWith('/openapi/v3/'), { delayResponse: 500 });
  const results = await Promise.all([1, 2, 3, 4].map(() => pool.validate(object, { cluster: client })));
  for (const { findings } of results) expect(findings).toMatchObject([{ path: 'spec.holder' }]);
  expect(proxy.requests.filter(({ path }) => path.startsWith('/openapi/v3/'))).toHaveLength(1);

  proxy.inject({ path: '/openapi/v3' }, { status: 403 });
  await expect(pool.validate(object, { cluster: client })).rejects.toMatchObject({ name: 'ApiError', status: 403 });
});

test('a document that changed after the index was read is fetched by its plain URL', async () => {
  const { proxy, client } = await connect();
  proxy.inject({ path: '/openapi/v3/apis/node.k8s.io/v1' }, { status: 301, times: 1 });
  const { findings } = await validate(
    { apiVersion: 'node.k8s.io/v1', kind: 'RuntimeClass', metadata: { name: 'a' } },
    { cluster: client },
  );
  expect(findings).toMatchObject([{ code: 'REQUIRED', path: 'handler' }]);
});

test('a cluster that refuses is an error, not a missing schema', async () => {
  const { proxy, client } = await connect();
  proxy.inject({ path: '/openapi/v3' }, { status: 403 });
  const object = { apiVersion: 'example.com/v1', kind: 'Sample' };
  await expect(validate(object, { cluster: client, allowMissingSchemas: true })).rejects.toMatchObject({ status: 403 });
});
