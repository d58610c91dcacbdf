import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { retryOnConflict } from '../../src/api/client.ts';
import { isAlreadyExists, isConflict } from '../../src/api/errors.ts';
import { Client } from '../../src/client/client.ts';
import { Discovery } from '../../src/client/discovery.ts';
import { Transport } from '../../src/client/transport.ts';
import { ClusterRole, ConfigMap, CustomResourceDefinition, Deployment } from '../../src/kinds.ts';
import { Namespace, NetworkPolicy, Pod, Secret, ServiceAccount } from '../../src/kinds.ts';
import { createClient } from '../../src/main/credentials/create-client.ts';
import { loadCredentials } from '../../src/main/credentials/credentials.ts';
import { createOnceMemory, OnceScope } from '../../src/shared/once.ts';
import { api, createNamespace, restrictedUser, sharedCluster, uniqueName } from '../support/cluster.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { everythingIn, failureOf } from '../support/failure.ts';

let cluster, proxy, transport, namespace, client, Widget;

function openCrd(group, scope = 'Namespaced') {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1', served: true, storage: true, schema, subresources: { status: {} } }];
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `widgets.${group}` },
    spec: { group, scope, names: { kind: 'Widget', plural: 'widgets' }, versions },
  };
}
const newGroup = () => `${uniqueName()}.example.com`;
const named = (name, rest = {}) => ({ metadata: { name }, ...rest });
const scoped = (scope) => new Client(transport, new Discovery(transport), { namespace, ...scope });
const podSpec = { containers: [{ name: 'a', image: 'a' }] };
const deployment = (name) =>
  named(name, {
    spec: { selector: { matchLabels: { a: 'a' } }, template: { metadata: { labels: { a: 'a' } }, spec: podSpec } },
  });

beforeAll(async () => {
  cluster = await sharedCluster();
  const group = newGroup();
  Widget = { apiVersion: `${group}/v1`, kind: 'Widget' };
  await cluster.installCrds([openCrd(group)]);
  namespace = await createNamespace(cluster);
  proxy = await startFaultProxy(cluster);
  transport = new Transport({ source: await loadCredentials({ kubeConfig: proxy.kubeconfig }) });
  client = await createClient({ kubeConfig: cluster.kubeconfig, namespace });
});
afterAll(() => Promise.all([client.close(), transport.close(), proxy.stop()]));

describe('verbs', () => {
  test('an object is created, read, replaced and deleted', async () => {
    const created = await client.create(ConfigMap, named('life', { data: { a: '1' } }));
    expect(created).toEqual(await api(cluster, 'GET', `/api/v1/namespaces/${namespace}/configmaps/life`));
    expect(await client.get(ConfigMap, 'life')).toEqual(created);
    await expect(client.create(ConfigMap, named('life'))).rejects.toSatisfy(isAlreadyExists);
    expect((await client.update(ConfigMap, { ...created, data: { a: '2' } })).data).toEqual({ a: '2' });
    await expect(client.update(ConfigMap, created)).rejects.toSatisfy(isConflict);
    await expect(client.delete(ConfigMap, created, { preconditions: { uid: 'other' } })).rejects.toSatisfy(isConflict);
    expect(await client.delete(ConfigMap, created, { preconditions: { uid: created.metadata.uid } })).toBe(true);
    expect(await client.delete(ConfigMap, created)).toBe(false);
    expect(await client.get(ConfigMap, created)).toBeUndefined();
  });

  test('each type of patch has its own meaning', async () => {
    await client.create(Deployment, deployment('patched'));
    const names = (object) => object.spec.template.spec.containers.map(({ name }) => name).join();
    const adding = (name) => ({ spec: { template: { spec: { containers: [{ name, image: name }] } } } });
    expect(names(await client.patch(Deployment, 'patched', adding('b'), { type: 'strategic' }))).toBe('b,a');
    expect(names(await client.patch(Deployment, 'patched', adding('c')))).toBe('c');
    const rename = [{ op: 'replace', path: '/spec/template/spec/containers/0/name', value: 'd' }];
    expect(names(await client.patch(Deployment, 'patched', rename))).toBe('d');
  });

  test('apply drops a field that it no longer sends, and takes a field of another manager only by force', async () => {
    await client.apply(ConfigMap, named('applied', { data: { a: '1', b: '1' } }));
    expect((await client.apply(ConfigMap, named('applied', { data: { a: '1' } }))).data).toEqual({ a: '1' });
    const manifest = { apiVersion: 'v1', kind: 'ConfigMap', ...named('applied', { data: { a: '2' } }) };
    const fieldManager = 'a&force=true';
    await expect(client.apply(manifest, manifest, { fieldManager })).rejects.toSatisfy(isConflict);
    const taken = await client.apply(manifest, manifest, { fieldManager, force: true });
    expect(taken.metadata.managedFields.map(({ manager }) => manager)).toEqual([fieldManager]);
  });

  test('a dry run of any write changes nothing', async () => {
    const before = await client.create(ConfigMap, { metadata: { name: 'dry', labels: { dry: 'yes' } } });
    const dryRun = true;
    const data = { a: '1' };
    await client.create(ConfigMap, { metadata: { name: 'dry-2', labels: { dry: 'yes' } } }, { dryRun });
    expect((await client.update(ConfigMap, { ...before, data }, { dryRun })).data).toEqual(data);
    await client.patch(ConfigMap, 'dry', { data }, { dryRun });
    await client.apply(ConfigMap, named('dry', { data }), { dryRun });
    expect(await client.delete(ConfigMap, 'dry', { dryRun })).toBe(true);
    await client.deleteAll(ConfigMap, { labels: 'dry', dryRun });
    expect(await client.list(ConfigMap, { namespace, labels: 'dry' })).toEqual([before]);
  });

  test('subresources', async () => {
    await client.create(Deployment, deployment('parts'));
    const scale = await client.get(Deployment, 'parts', { subresource: 'scale' });
    await client.update(Deployment, { ...scale, spec: { replicas: 4 } }, { subresource: 'scale' });
    const patched = await client.patch(Deployment, 'parts', { status: { replicas: 3 } }, { subresource: 'status' });
    expect([patched.spec.replicas, patched.status.replicas]).toEqual([4, 3]);
    await client.create(ServiceAccount, named('parts'));
    const request = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', ...named('parts') };
    expect((await client.create(ServiceAccount, request, { subresource: 'token' })).status.token).toMatch(/^ey/);
    await expect(client.get(Deployment, 'parts', { subresource: 'scales' })).rejects.toThrow(/no subresource 'scales'/);
  });

  test('a cluster-scoped kind ignores the namespace, and takes the odd names that RBAC allows', async () => {
    const name = `${uniqueName()}:a b?c#d&é`;
    await client.create(ClusterRole, named(name));
    expect((await client.get(ClusterRole, { name, namespace })).metadata.name).toBe(name);
    expect(await client.delete(ClusterRole, name)).toBe(true);
  });

  test('retryOnConflict loses no update, and gives up after its tries', async () => {
    await client.create(ConfigMap, named('counter', { data: { n: '0' } }));
    const increment = async () => {
      const map = await client.get(ConfigMap, 'counter');
      await client.update(ConfigMap, { ...map, data: { n: `${Number(map.data.n) + 1}` } });
    };
    const stale = await client.get(ConfigMap, 'counter');
    await Promise.all(Array.from({ length: 6 }, () => retryOnConflict(increment)));
    expect((await client.get(ConfigMap, 'counter')).data.n).toBe('6');
    let tried = 0;
    const hopeless = retryOnConflict(() => (tried++, client.update(ConfigMap, stale)), { tries: 2 });
    await expect(hopeless).rejects.toSatisfy(isConflict);
    expect(tried).toBe(2);
  });

  test("the server's warnings are passed on, and a raw path can be read", async () => {
    const warnings = [];
    await using own = await createClient({ kubeConfig: cluster.kubeconfig, onWarning: (w) => warnings.push(w) });
    await own.create(ConfigMap, named('warned', { däta: {} }), { dryRun: true });
    expect(warnings).toEqual(['unknown field "däta"']);
    await expect(own.create(ConfigMap, named('warned', { däta: {} }), { fieldValidation: 'Strict' })).rejects.toThrow(
      /unknown field/,
    );
    expect(JSON.parse(String(await own.raw('/version'))).major).toBe('1');
  });
});

describe('lists', () => {
  let home;
  const names = (items) => items.map(({ metadata }) => metadata.name).join('');
  beforeAll(async () => {
    home = await createNamespace(cluster);
    for (const [i, name] of 'abcde'.split('').entries()) {
      await client.create(ConfigMap, { metadata: { name, namespace: home, labels: { [home]: `${i % 2}` } } });
    }
  });

  test('pages join into one list, whose items have their kind', async () => {
    const pages = [];
    for await (const page of client.pages(ConfigMap, { namespace: home, pageSize: 2 })) pages.push(names(page.items));
    expect(pages).toEqual(['ab', 'cd', 'e']);
    const all = await client.list(ConfigMap, { labels: home, pageSize: 2 });
    expect(names(all)).toBe('abcde');
    expect(all[0]).toEqual(await client.get(ConfigMap, all[0]));
  });

  test('selectors select, and a value cannot add a term', async () => {
    const select = async (options) => names(await client.list(ConfigMap, { namespace: home, ...options }));
    expect(await select({ labels: { [home]: '1' } })).toBe('bd');
    expect(await select({ labels: `${home} notin (1,2)`, fields: 'metadata.name!=a' })).toBe('ce');
    expect(await select({ fields: { 'metadata.name': 'a,metadata.name=a' } })).toBe('');
    await expect(select({ labels: { [home]: '1,x' } })).rejects.toMatchObject({ code: 'INVALID_CONFIG' });
  });

  test('a metadata-only object cannot be written back over the whole', async () => {
    const [partial] = await client.list(ConfigMap, { namespace: home, metadataOnly: true });
    expect(partial).toEqual(await client.get(ConfigMap, partial, { metadataOnly: true }));
    await expect(client.update(ConfigMap, partial)).rejects.toMatchObject({ status: 400 });
  });

  test('a continue token that expires gives a whole list with no duplicate', async () => {
    const fault = proxy.inject((request) => 'continue' in request.query, { status: 410 });
    expect(names(await scoped({}).list(ConfigMap, { namespace: home, pageSize: 2 }))).toBe('abcde');
    expect(fault.hits).toBe(1);
    fault.remove();
  });

  test('deleteAll keeps to its selector, and refuses one with a missing value', async () => {
    await expect(client.deleteAll(ConfigMap, { namespace: home, labels: { [home]: undefined } })).rejects.toThrow(home);
    await client.deleteAll(ConfigMap, { namespace: home, labels: { [home]: '0' } });
    expect(names(await client.list(ConfigMap, { namespace: home }))).toBe('bd');
  });
});

describe('round trips', () => {
  const spec = {
    big: [9007199254740993n, -9223372036854775808n, 9223372036854775807n, 9007199254740991, 1.5, 1e-7],
    text: 'é€😀 \u0085 \u007f\u009f \u2028 \ufeff\uffff \0\t"\\ <&> :9007199254740993',
    yaml: ['yes', '~', '0o7', '1_000', '2001-01-01', '*a', ''],
    '<<': { merged: 'no' },
    'x-kubernetes-a': { from: null, constructor: 1, default: true },
  };

  test.each(['create', 'apply'])('%s, get and update change nothing', async (verb) => {
    expect((await client[verb](Widget, named(verb, { spec }))).spec).toEqual(spec);
    const read = await client.get(Widget, verb);
    expect(await client.update(Widget, read)).toMatchObject({ spec, metadata: { generation: 1 } });
    expect(await client.list(Widget, { namespace, fields: { 'metadata.name': verb } })).toMatchObject([{ spec }]);
    const path = `/apis/${Widget.apiVersion}/namespaces/${namespace}/widgets/${verb}`;
    expect(String(await client.raw(path))).toContain('[9007199254740993,-9223372036854775808,');
  });

  test("a NetworkPolicy's from and a CRD's extensions keep their names", async () => {
    const ingress = [{ from: [{ podSelector: {} }], ports: [{ port: 'http', protocol: 'TCP' }] }];
    const policy = await client.create(NetworkPolicy, named('from', { spec: { podSelector: {}, ingress } }));
    expect((await client.update(NetworkPolicy, policy)).spec.ingress).toEqual(ingress);
    const crd = await client.get(CustomResourceDefinition, `widgets.${Widget.apiVersion.split('/')[0]}`);
    const updated = await client.update(CustomResourceDefinition, crd, { dryRun: true });
    expect(updated.spec.versions).toEqual(openCrd('').spec.versions);
  });
});

describe('paths', () => {
  test.each(['', '.', '..', '../secrets', 'a/status', 'a%2Fb', '\ud800', undefined, 7])(
    '%j is refused as a name and a subresource, before any request',
    async (name) => {
      const own = scoped({});
      await own.get(ConfigMap, 'warm');
      const sent = proxy.requests.length;
      const calls = [own.delete(ConfigMap, { name }), own.get(ConfigMap, { name }), own.apply(ConfigMap, named(name))];
      if (name !== undefined) calls.push(own.get(ConfigMap, 'a', { subresource: name }));
      if (name) calls.push(own.list(ConfigMap, { namespace: name }));
      for (const result of await Promise.allSettled(calls)) expect(result.reason?.code).toBe('INVALID_CONFIG');
      expect(proxy.requests.length).toBe(sent);
    },
  );

  test('a write to a namespaced kind needs a namespace, and an apiVersion cannot be a path', async () => {
    await expect(scoped({ namespace: undefined }).deleteAll(ConfigMap)).rejects.toThrow(/needs a namespace/);
    await expect(client.get({ apiVersion: '../api/v1', kind: 'Secret' }, 'a')).rejects.toThrow(/do not name a kind/);
  });
});

describe('discovery', () => {
  test('follows a CRD that is installed later, deleted, and made again with another scope', async () => {
    const group = newGroup();
    const kind = { apiVersion: `${group}/v1`, kind: 'Widget' };
    const memory = createOnceMemory();
    const [one, other] = [1, 2].map(
      () => new Client(transport, new Discovery(transport, new OnceScope(memory)), { namespace }),
    );
    await expect(one.get(kind, 'a')).rejects.toMatchObject({ code: 'NO_KIND_MATCH', kind: 'Widget' });
    await cluster.installCrds([openCrd(group)]);
    const asked = () => proxy.matching({ path: new RegExp(`${group}/v1$`) }).length;
    const before = asked();
    await Promise.all([one, other, one, other].map((each) => each.list(kind)));
    expect(asked() - before).toBe(1);

    await client.delete(CustomResourceDefinition, `widgets.${group}`);
    await expect.poll(() => one.get(kind, 'a').catch(({ code }) => code), { timeout: 30_000 }).toBe('NO_KIND_MATCH');
    await expect.poll(() => client.get(CustomResourceDefinition, `widgets.${group}`)).toBeUndefined();
    await cluster.installCrds([openCrd(group, 'Cluster')]);
    expect((await other.create(kind, named('a'))).metadata.namespace).toBeUndefined();
  });

  test("a proxy's plain-text 404 does not mean that the object is gone", async () => {
    const fault = proxy.inject({ path: '/configmaps/lost' }, { status: 404, body: '404 page not found\n' });
    const error = { status: 404, reason: 'NotFound', message: expect.stringContaining('404 page not found') };
    await expect(scoped({}).get(ConfigMap, 'lost')).rejects.toMatchObject(error);
    await expect(scoped({}).delete(ConfigMap, 'lost')).rejects.toMatchObject(error);
    fault.remove();
  });
});

describe('what a write reports', () => {
  const recording = () => {
    const writes = [];
    return { writes, own: scoped({ afterWrite: (write) => writes.push(write) }) };
  };
  const outcomes = (writes) => writes.map(({ outcome }) => outcome).join();

  test.each(['ConfigMap', 'Widget'])('a %s is stored until its last finalizer goes', async (name) => {
    const kind = name === 'Widget' ? Widget : ConfigMap;
    const { writes, own } = recording();
    const held = await own.create(kind, { metadata: { generateName: 'held-', finalizers: ['example.com/a'] } });
    await own.delete(kind, held);
    await own.patch(kind, held, { metadata: { finalizers: null } });
    await own.delete(kind, await own.create(kind, named('free')));
    expect(outcomes(writes)).toBe('stored,stored,deleted,stored,deleted');
    expect(writes[0]).toMatchObject({ namespace, name: held.metadata.name, object: held });
    expect(JSON.parse(writes[0].text)).toEqual(held);
    expect([writes[2].uid, writes[4].uid]).toEqual([held.metadata.uid, writes[3].object.metadata.uid]);
  });

  test('a graceful pod and a namespace linger, and an unscheduled pod does not', async () => {
    const { writes, own } = recording();
    await own.delete(Pod, await client.create(Pod, named('bound', { spec: { ...podSpec, nodeName: 'a' } })));
    await own.delete(Namespace, await createNamespace(cluster));
    await own.delete(Pod, await client.create(Pod, named('unbound', { spec: podSpec })));
    await own.delete(Pod, 'bound', { gracePeriodSeconds: 0 });
    expect(outcomes(writes)).toBe('stored,stored,deleted,deleted');
  });

  test('refusals, dry runs and reviews report nothing; a scale, deleteAll and a lost answer are unknown', async () => {
    const { writes, own } = recording();
    await client.create(Deployment, deployment('reported'));
    await failureOf(own.create(Deployment, deployment('reported')));
    await own.delete(Deployment, 'reported', { dryRun: true });
    await own.create({ apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' }, {});
    expect(writes).toEqual([]);
    await own.patch(Deployment, 'reported', { spec: { replicas: 2 } }, { subresource: 'scale' });
    await own.deleteAll(Deployment, { labels: 'none' });
    proxy.inject({ method: 'POST' }, { reset: 'after', times: 1 });
    await failureOf(own.create(ConfigMap, { metadata: { generateName: 'lost-' } }));
    expect(outcomes(writes)).toBe('unknown,unknown,unknown');
    expect(writes.map(({ name }) => name)).toEqual(['reported', undefined, undefined]);
  });

  test('the gate stops writes and not reads', async () => {
    const refusal = new Error('not the leader');
    const own = scoped({
      beforeWrite() {
        throw refusal;
      },
    });
    await expect(own.create(ConfigMap, named('gated'))).rejects.toBe(refusal);
    expect(await own.get(ConfigMap, 'gated')).toBeUndefined();
  });
});

describe('errors', () => {
  test('a 403 names the missing permission', async () => {
    await using own = await createClient({ kubeConfig: (await restrictedUser(cluster, [])).kubeconfig, namespace });
    await expect(own.get(Deployment, 'a')).rejects.toThrow(/cannot get resource "deployments" in API group "apps"/);
    await expect(own.apply(Secret, named('a'))).rejects.toThrow(/cannot patch resource "secrets"/);
  });

  test("no error holds a Secret's data, though the server quotes it", async () => {
    const plain = 'hunter2hunter2';
    const encoded = btoa(plain);
    const secret = await client.create(Secret, named('kept', { data: { a: encoded } }));
    const path = `/api/v1/namespaces/${namespace}/secrets/kept`;
    expect(everythingIn(await failureOf(api(cluster, 'PATCH', path, { immutable: 1 })))).toContain(encoded);

    const fieldValidation = 'Strict';
    const errors = await Promise.all(
      [
        client.patch(Secret, 'kept', { immutable: 1 }),
        client.patch(Secret, 'kept', { typo: 1 }, { fieldValidation }),
        client.patch(Secret, 'kept', { stringData: { a: plain }, typo: 1 }, { type: 'strategic', fieldValidation }),
        client.patch(Secret, 'kept', { data: { b: `${plain}!` } }),
        client.patch(Secret, 'kept', [{ op: 'add', path: '/type', value: [] }]),
        client.patch(Secret, 'kept', { data: [plain] }, { type: 'strategic' }),
        client.apply(Secret, named('kept', { stringData: { pin: 7654321 } })),
        client.apply(Secret, named('kept', { stringData: { a: { nested: plain } } })),
        client.create(Secret, named('new', { stringData: { 'bad key': plain } })),
        client.update(Secret, { ...secret, type: 'kubernetes.io/tls' }),
      ].map(failureOf),
    );
    for (const error of errors) expect(everythingIn(error)).not.toMatch(new RegExp(`${plain}|${encoded}|7654321`));
    expect(errors[1].message).toContain('unknown field "typo"');
    expect(errors[3].message).toContain('illegal base64');
    expect(errors[6].message).toContain('.stringData.pin: expected string');
    expect(errors[8].message).toContain('data[bad key]');
    expect(errors[9].message).toMatch(/field is immutable.*data\[tls.crt\]: Required value/);
  });
});
