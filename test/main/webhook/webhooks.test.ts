// The real API server calls these. They share one CRD, whose conversion each of them sets, so they share a file.
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { connect as connectTls } from 'node:tls';
import { ConfigMap, CustomResourceDefinition, MutatingWebhookConfiguration, Secret } from 'kubeloom/kinds';
import { createClient } from 'kubeloom/manager';
import { customResourceDefinition, webhookManifests } from 'kubeloom/manifests';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { issueCertificate } from '../../../src/main/webhook/certificate.ts';
import { createNamespace, restrictedUser, sharedCluster, uniqueName } from '../../support/cluster.ts';
import { eventually, startManager } from '../../support/operator.ts';
import { InKilos, InText, Parcel, parcels, withController } from './fixtures/operators.js';

const CRD_NAME = 'parcels.webhooks.example.com';
const warnings = [];
let cluster, client, namespace;

const parcel = (name, spec, metadata = {}) => ({ metadata: { name, ...metadata }, spec });
const dryRun = true;
/** The API server learns of a configuration through a watch. */
const allCalled = () =>
  eventually(async () => {
    const mutated = (await client.create(Parcel, parcel('probe', { grams: 1 }), { dryRun })).spec.carrier;
    const converted = (await client.create(InKilos, parcel('probe', { kilos: 1 }), { dryRun })).spec?.kilos;
    const heavy = await client.create(Parcel, parcel('probe', { grams: 1e6 }), { dryRun }).catch((error) => error);
    return mutated && converted === 1 && /at most 30 kg/.test(heavy.message);
  });
const noneCalled = () =>
  eventually(async () => !(await client.create(Parcel, parcel('probe', { grams: 1e6 }), { dryRun })).spec.carrier);

async function start(operator, options = {}) {
  const run = startManager(operator, { kubeConfig: cluster.kubeconfig, webhooks: { local: true }, ...options });
  await run.manager.ready;
  return run;
}

beforeAll(async () => {
  cluster = await sharedCluster();
  await cluster.installCrds([Parcel]);
  namespace = await createNamespace(cluster);
  client = await createClient({ kubeConfig: cluster.kubeconfig, namespace, onWarning: (text) => warnings.push(text) });
});
afterAll(async () => {
  await client.delete(CustomResourceDefinition, CRD_NAME);
  await client.close();
});

test.each([2, 0])('all three kinds of webhook work with workers: %i, and leave nothing behind', async (workers) => {
  const { logged, line, stop } = await start(parcels, { workers, config: { carrier: 'owl' } });
  const name = uniqueName();

  const extra = { big: 2n ** 60n + 1n, 'a/b~c': [null, 'é'] };
  const labels = { 'example.com/draft': 'yes', kept: 'yes' };
  const created = await client.create(Parcel, parcel(name, { grams: 500, extra }, { labels, annotations: { a: 'b' } }));
  expect(created.spec).toEqual({ grams: 500, carrier: 'owl', extra });
  expect(created.metadata.labels).toEqual({ kept: 'yes' });

  warnings.length = 0;
  await expect(client.patch(Parcel, name, { spec: { grams: 40_000 } })).rejects.toMatchObject({
    status: 403,
    message: expect.stringContaining('denied the request: A parcel weighs at most 30 kg'),
  });
  expect(warnings).toEqual(['That is heavy']);
  const seen = await line('validating', (entry) => entry.name === name && entry.operation === 'UPDATE');
  expect(seen).toMatchObject({ old: 500, dryRun: false, webhook: 'limits', namespace, user: expect.any(String) });
  expect(seen.threadId > 0).toBe(workers > 0);

  await client.patch(Parcel, name, { status: { seen: true } }, { subresource: 'status' });
  expect(await client.get(InKilos, name)).toMatchObject({ spec: { kilos: 0.5 }, status: { seen: true } });
  await client.patch(InKilos, name, { spec: { kilos: 2 } });
  const [text] = await client.list(InText, { namespace });
  expect([text.spec, text.metadata.annotations]).toEqual([{ weight: '2000 g' }, { a: 'b', unit: 'kg' }]);
  expect((await client.get(InKilos, name)).metadata.annotations).toEqual({ a: 'b' });
  await expect(client.create(InText, parcel('bad', { weight: '7' }))).rejects.toThrow(/bad.*The weight has no unit/);

  await client.create(ConfigMap, { metadata: { name } });
  await expect(client.delete(Parcel, name)).rejects.toThrow('It is on hold');
  await client.delete(ConfigMap, name);
  await client.delete(Parcel, name);

  await stop();
  expect(logged('disposed')).toHaveLength(1);
  expect((await client.get(CustomResourceDefinition, CRD_NAME)).spec.conversion).toEqual({ strategy: 'None' });
  await noneCalled();
});

test('an informer that needs conversion syncs, and admission goes on while every reconcile worker spins', async () => {
  await client.create(Parcel, parcel('early', { grams: 1500 }));
  const { line, stop } = await start(withController, { workers: 1, namespaces: [namespace], shutdownTimeout: 1 });
  await line('reconciling', ({ kilos }) => kilos === 1.5);
  await allCalled();
  await client.create(Parcel, parcel('spin', { grams: 1 }));
  await line('reconciling', ({ name }) => name === 'spin');
  expect((await client.create(Parcel, parcel('later', { grams: 1 }))).spec.carrier).toBe('post');
  await client.deleteAll(Parcel);
  await stop().catch(() => {});
  await noneCalled();
});

test("a manager logs each of the server's warnings once", async () => {
  const { manager, logged, line } = await start(parcels);
  await manager.add({
    name: 'warned',
    async run(_signal, context) {
      const heavy = parcel('heavy', { grams: 2000 }, { namespace });
      for (let i = 0; i < 2; i++) await context.client.create(Parcel, heavy, { dryRun });
      context.log.info('created');
    },
  });
  await line('created');
  expect(logged('gave a warning').map(({ warning }) => warning)).toEqual(['That is heavy']);
});

describe('a certificate that the operator issues', () => {
  /** Stands in for a Service: each new connection goes to the next replica. */
  async function service() {
    const ports = [];
    const sockets = new Set<any>();
    let turn = 0;
    const server = createServer({ allowHalfOpen: true }, (socket) => {
      sockets.add(socket.on('close', () => sockets.delete(socket)));
      pipeline(socket, connect(ports[turn++ % ports.length] ?? 1, '127.0.0.1'), socket, () => {});
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    /** Resolves once the API server has closed its side too, so that its next request needs a handshake. */
    const hangUp = () =>
      Promise.all([...sockets].map((socket) => new Promise((done) => socket.end().resume().on('close', done))));
    return { url: `https://127.0.0.1:${(server.address() as any).port}`, ports, hangUp };
  }

  async function presentedBy(port) {
    const socket = connectTls({ host: '127.0.0.1', port, rejectUnauthorized: false });
    await once(socket, 'secureConnect');
    const { fingerprint256 } = socket.getPeerCertificate();
    socket.destroy();
    return fingerprint256;
  }

  test('is shared by replicas and replaced with no failed request, with only the stated permissions', async () => {
    const name = uniqueName();
    const { url, ports, hangUp } = await service();
    const { configurations, conversions, clusterRules, namespaceRules } = webhookManifests(parcels, { name, url });
    const leases = { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['*'] };
    const { kubeconfig } = await restrictedUser(cluster, [...clusterRules, ...namespaceRules, leases]);
    const crd = customResourceDefinition(Parcel, { conversion: conversions[CRD_NAME] });
    await client.update(crd, { ...(await client.get(crd, crd)), spec: crd.spec });
    for (const configuration of configurations) await client.create(configuration, configuration);
    onTestFinished(async () => {
      for (const configuration of configurations) await client.delete(configuration, configuration);
    });

    const options = {
      kubeConfig: kubeconfig,
      leaderElection: { id: name, namespace },
      webhooks: { name, namespace, hosts: ['127.0.0.1'], port: 0, checkInterval: 400 },
    };
    const replica = async () => ports.push((await start(parcels, options)).manager.stats().webhookPort);
    const secret = `${name}-webhook-certificate`;
    const stored = async () =>
      new X509Certificate(atob((await client.get(Secret, secret)).data['tls.crt'])).fingerprint256;
    const presented = async () => [...new Set(await Promise.all(ports.map(presentedBy)))];
    await Promise.all([replica(), replica()]);
    const first = await stored();
    expect(await presented()).toEqual([first]);
    await allCalled();

    /** Writes through all three webhooks, on new connections, until every replica presents a new certificate. */
    async function trafficUntilReplaced(...old) {
      for (let done = false; !done;) {
        const [only, ...others] = await presented();
        done = others.length === 0 && !old.includes(only);
        await hangUp();
        const writes = [1, 2, 3].map(() => client.create(InKilos, parcel('traffic', { kilos: 3 }), { dryRun }));
        for (const { spec } of await Promise.all(writes)) expect(spec).toEqual({ kilos: 3 });
      }
      expect(await presented()).toEqual([await stored()]);
    }

    await client.delete(Secret, secret);
    await trafficUntilReplaced(first);
    const second = await stored();

    // An aged certificate, as the Secret would hold it ten months on.
    const aged = await issueCertificate([`${name}.${namespace}.svc`, '127.0.0.1'], Date.now() - 300 * 86_400_000);
    await client.patch(Secret, secret, { stringData: { 'tls.crt': aged.cert, 'tls.key': aged.key } });
    await trafficUntilReplaced(second, new X509Certificate(aged.cert).fingerprint256);

    const wipe = [{ op: 'remove', path: '/webhooks/0/clientConfig/caBundle' }];
    await client.patch(MutatingWebhookConfiguration, name, wipe);
    await eventually(
      async () => (await client.get(MutatingWebhookConfiguration, name)).webhooks[0].clientConfig.caBundle,
    );
    await hangUp();
    await allCalled();
  });

  test('names the permission that it lacks', async () => {
    const { kubeconfig } = await restrictedUser(cluster, []);
    const { running } = startManager(parcels, { kubeConfig: kubeconfig, webhooks: { name: 'a', port: 0 } });
    await expect(running).rejects.toThrow(/cannot get resource "secrets"/);
  });
});
