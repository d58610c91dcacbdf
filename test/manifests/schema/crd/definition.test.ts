import { defineResource } from 'kubeloom';
import { ConfigMap } from 'kubeloom/kinds';
import { customResourceDefinition } from 'kubeloom/manifests';
import { beforeAll, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { runProgram } from '../../../support/cli.ts';
import { api, createNamespace, sharedCluster, uniqueName } from '../../../support/cluster.ts';
import { tool } from '../../../support/tools.ts';

const group = `${uniqueName()}.example.com`;
const shortName = uniqueName('ws');
const names = { group, kind: 'Website', plural: 'websites' };
const spec = z.object({ color: z.string().optional(), replicas: z.int().default(1) });
const status = z.object({ replicas: z.int(), selector: z.string() });

const Retired = defineResource({ ...names, version: 'v1alpha1', spec, served: false });
const Beta = defineResource({ ...names, version: 'v1beta1', spec, status, deprecated: 'use v1' });
const Website = defineResource({
  ...names,
  version: 'v1',
  spec,
  status,
  shortNames: [shortName],
  otherVersions: [Beta, Retired],
  scale: {
    specReplicasPath: '.spec.replicas',
    statusReplicasPath: '.status.replicas',
    labelSelectorPath: '.status.selector',
  },
  printerColumns: [
    { name: 'Replicas', jsonPath: '.spec.replicas' },
    { name: 'Ready', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
  ],
  selectableFields: ['.spec.color'],
  rules: [{ rule: "!self.metadata.name.startsWith('x')", message: 'no x' }],
});
const Zone = defineResource({
  group,
  version: 'v1',
  kind: 'Zone',
  plural: 'zones',
  scope: 'Cluster',
  spec: z.object({ a: z.int() }),
});

describe('on the API server', () => {
  let cluster, namespace, path;
  const kubectl = async (...args) =>
    runProgram(await tool('kubectl'), [
      '--kubeconfig',
      cluster.kubeconfig,
      '--cache-dir',
      `${cluster.kubeconfig}.${shortName}`,
      '-n',
      namespace,
      ...args,
    ]);
  const create = (name, fields = {}) =>
    api(cluster, 'POST', path, { apiVersion: Website.apiVersion, kind: 'Website', metadata: { name }, ...fields });

  beforeAll(async () => {
    cluster = await sharedCluster();
    await cluster.installCrds([Website, Zone]);
    namespace = await createNamespace(cluster);
    path = `/apis/${group}/v1/namespaces/${namespace}/websites`;
  });

  test('an object always has a spec: filled in where it may be empty, and demanded otherwise', async () => {
    expect((await create('bare')).spec).toEqual({ replicas: 1 });
    const zone = { apiVersion: Zone.apiVersion, kind: 'Zone', metadata: { name: 'a' } };
    await expect(api(cluster, 'POST', `/apis/${group}/v1/zones`, zone)).rejects.toThrow('spec: Required value');
  });

  test('a condition can be written without the rest of the status, and shows in its column', async () => {
    expect((await create('ready', { status: { replicas: 1 } })).status).toBeUndefined();
    const conditions = [
      { type: 'Ready', status: 'True', reason: 'Up', message: '', lastTransitionTime: '2024-01-01T00:00:00Z' },
    ];
    expect((await api(cluster, 'PATCH', `${path}/ready/status`, { status: { conditions } })).status).toEqual({
      conditions,
    });
    expect((await kubectl('get', shortName, 'ready')).stdout).toMatch(
      /^NAME +REPLICAS +READY +AGE\nready +1 +True +\d+s/,
    );
  });

  test('the scale subresource changes the spec', async () => {
    await create('scaled');
    await api(cluster, 'PATCH', `${path}/scaled/scale`, { spec: { replicas: 4 } });
    expect((await api(cluster, 'GET', `${path}/scaled`)).spec.replicas).toBe(4);
  });

  test('a selectable field selects', async () => {
    await create('red', { spec: { color: 'red' } });
    await create('blue', { spec: { color: 'blue' } });
    const { items } = await api(cluster, 'GET', `${path}?fieldSelector=spec.color%3Dred`);
    expect(items.map((item) => item.metadata.name)).toEqual(['red']);
  });

  test('a rule over the whole object is enforced', () => expect(create('xylophone')).rejects.toThrow('no x'));

  test('the listing version is stored, a deprecated one warns, and a retired one is gone', async () => {
    await create('versions');
    const crd = await api(cluster, 'GET', `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/websites.${group}`);
    expect(crd.status.storedVersions).toEqual(['v1']);
    const beta = await kubectl('get', `websites.v1beta1.${group}`, 'versions', '-o', 'jsonpath={.apiVersion}');
    expect(beta).toMatchObject({ stdout: Beta.apiVersion, stderr: 'Warning: use v1\n' });
    await expect(api(cluster, 'GET', path.replace('/v1/', '/v1alpha1/'))).rejects.toMatchObject({ status: 404 });
  });
});

test.each([
  [
    { scale: { specReplicasPath: '.spec.color', statusReplicasPath: '.status.replicas' } },
    "'.spec.color' must name a field of type integer",
  ],
  [{ printerColumns: [{ name: 'A', jsonPath: '.spec.colour' }] }, '.spec.colour, which is not in the schema'],
  [{ printerColumns: [{ name: 'A', jsonPath: 'spec.color' }] }, 'must start with a dot'],
  [{ selectableFields: ['.spec'] }, "the selectable field '.spec'"],
  [{ shortNames: ['WS'] }, "'WS' must be a lower-case name"],
  [{ group: 'apps.k8s.io' }, 'belongs to Kubernetes'],
  [{ status: z.string() }, 'status cannot be part of a CRD'],
])('%j is refused', (options: any, message) => {
  expect(() => customResourceDefinition(defineResource({ ...names, version: 'v1', spec, status, ...options }))).toThrow(
    message,
  );
});

test('a kind without a schema has no CRD', () => {
  expect(() => customResourceDefinition(ConfigMap)).toThrow('ConfigMap has no spec or status schema');
});
