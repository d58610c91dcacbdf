import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineResource } from 'kubeloom';
import {
  ConfigMap,
  CustomResourceDefinition,
  Event,
  Lease,
  Namespace,
  Secret,
  Service,
  ValidatingWebhookConfiguration,
} from 'kubeloom/kinds';
import { createClient } from 'kubeloom/manager';
import { startCluster } from 'kubeloom/testing';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { CLI, kubeloom } from '../support/cli.ts';
import { api, uniqueName } from '../support/cluster.ts';
import { deploy, manifestsIn, startNode } from '../support/deployed.ts';
import { eventually } from '../support/operator.ts';
import { tempProject } from '../support/project.ts';

const names = { group: 'example.com', version: 'v1', kind: 'Site', plural: 'sites' };
const Site = defineResource<any>(names);
const module = (
  body,
) => `import { allow, controller, controllerFactory, conversionWebhook, defineOperator, defineResource, validatingWebhook } from 'kubeloom';
  import { ConfigMap, Namespace, Pod, Secret, Service } from 'kubeloom/kinds';
  import { z } from 'zod';
  const names = ${JSON.stringify(names)};
  const Site = defineResource({ ...names, spec: z.object({ pages: z.array(z.string()) }), status: z.object({ key: z.string() }) });
  const operator = (parts) => defineOperator(import.meta.url, parts);
  ${body}`;

/** Uses everything for which the engine calls the API server. */
const FULL = module(`
  const Absent = defineResource({ group: 'absent.example.com', version: 'v1', kind: 'Absent', plural: 'absents' });
  const sites = controller('site')
    .for(Site)
    .owns(ConfigMap, { prune: true })
    .reads(Secret, { fields: { 'metadata.name': 'site-key' } })
    .reads(Absent, { optional: true })
    .allow(Namespace, ['get'])
    .finalizer('example.com/site', (site, { log }) => log.info('cleaned up'))
    .reconcile(async (site, { apply, cache, client, status, event }) => {
      await client.get(Namespace, site.metadata.namespace);
      for (const name of site.spec.pages) await apply(ConfigMap, { metadata: { name } });
      status.set({ key: (await cache.get(Secret, 'site-key'))?.data.key });
      for (let repeat = 0; repeat < 2; repeat++) event('Normal', 'Published', 'the same again');
    });
  export default operator({ controllers: [sites] });`);

const HOOKED = module(`
  const pages = { ...names, kind: 'Page', plural: 'pages' };
  const Old = defineResource({ ...pages, version: 'v1beta1', spec: z.object({ text: z.string() }) });
  const Page = defineResource({ ...pages, spec: z.object({ html: z.string() }), otherVersions: [Old] });
  const convert = { toStored: ({ spec }) => ({ spec: { html: spec.text } }), fromStored: ({ spec }) => ({ spec: { text: spec.html } }) };
  export default operator({ webhooks: [validatingWebhook('check', Page, { handle() {} }), conversionWebhook(Page).version(Old, convert)] });`);

const generate = (cwd, ...args) => kubeloom(['generate', 'operator.js', ...args], { cwd });

/** Each rule as `place: resource verbs`. */
async function grants(source, ...args) {
  const cwd = tempProject({ 'operator.js': source });
  expect(await generate(cwd, ...args)).toMatchObject({ code: 0, stderr: '' });
  return manifestsIn(join(cwd, 'deploy/rbac.yaml')).flatMap(({ metadata, rules = [] }) =>
    rules.map(
      ({ resources, resourceNames, verbs }) =>
        `${metadata.namespace ?? 'cluster'}: ${resources}${resourceNames ? `(${resourceNames})` : ''} ${verbs}`,
    ),
  );
}

describe('RBAC', () => {
  test('grants what the declarations need, where they need it, and nothing else', async () => {
    expect(await grants(FULL, '--namespaces', 'team')).toEqual([
      'cluster: namespaces get',
      'sample-operator-system: leases create,list,update,watch',
      'team: configmaps create,delete,get,list,patch,watch',
      'team: events create,patch',
      'team: secrets(site-key) get,list,watch',
      'team: absents get,list,watch',
      'team: sites get,list,patch,watch',
      'team: sites/finalizers update',
      'team: sites/status patch',
    ]);
  });

  test('with cert-manager, webhooks need no access at all', async () => {
    expect(await grants(HOOKED, '--cert-manager')).toEqual(['sample-operator-system: leases create,list,update,watch']);
  });

  test('gives a controller of a built-in kind no write that it did not ask for', async () => {
    const source = module(`export default operator({
      controllers: [controller('pod').for({ apiVersion: 'v1', kind: 'Pod' }).reads(Service, { namespaces: ['dns'] }).reads(Pod, { namespaces: ['dns'] }).reconcile(() => {})],
      permissions: [allow(Pod, ['create'], { subresource: 'eviction', names: ['a'] })],
    });`);
    expect(await grants(source)).toEqual([
      'cluster: events create,patch',
      'cluster: pods get,list,watch',
      'cluster: pods/eviction(a) create',
      'dns: services get,list,watch',
      'sample-operator-system: leases create,list,update,watch',
    ]);
  });
});

describe('with only the generated RBAC', () => {
  let cluster, client;
  beforeAll(async () => {
    cluster = await startCluster({
      garbageCollector: false,
      apiServerArgs: ['--enable-admission-plugins=OwnerReferencesPermissionEnforcement'],
    });
    client = await createClient({ kubeConfig: cluster.kubeconfig });
  });
  afterAll(() => Promise.all([client?.close(), cluster?.stop()]));

  test.each([
    ['one leader in listed namespaces', (team) => ['--namespaces', team]],
    ['shards in selected namespaces', (team) => ['--namespace-selector', `team=${team}`, '--shards', '2']],
  ])('%s reconciles, prunes, reports and cleans up', async (_, flags) => {
    const [name, namespace] = [uniqueName('operator'), uniqueName('team')];
    await client.create(Namespace, { metadata: { name: namespace, labels: { team: namespace } } });
    await client.create(Secret, { metadata: { name: 'site-key', namespace }, data: { key: 'YQ==' } });
    const cwd = tempProject({ 'operator.js': FULL });
    expect(await generate(cwd, '--name', name, ...flags(namespace))).toMatchObject({ code: 0 });
    const pod = await deploy(cluster, cwd);
    const run = startNode([CLI, 'run', 'operator.js', '--workers=1', ...pod.args], { cwd, env: pod.env });

    const at = (name) => ({ name, namespace });
    await client.create(Site, { metadata: at('blog'), spec: { pages: ['a', 'b'] } });
    await eventually(async () => (await client.get(Site, at('blog'))).status?.key === 'YQ==');
    await client.patch(Site, at('blog'), { spec: { pages: ['a'] } });
    await eventually(async () => !(await client.get(ConfigMap, at('b'))));
    await client.delete(Site, at('blog'));
    await eventually(async () => !(await client.get(Site, at('blog'))));
    await eventually(async () => (await client.list(Event, { namespace })).length > 0);
    expect((await client.get(Lease, { name, namespace: pod.namespace })).spec.holderIdentity).toBeTruthy();
    await expect(api(pod.account, 'GET', `/api/v1/namespaces/${namespace}/secrets`)).rejects.toMatchObject({
      status: 403,
    });

    expect(await run.stop()).toBe(0);
    expect(run.output).toContain('cleaned up');
    expect(run.output).not.toMatch(/forbidden|"level":"error"/i);
  });

  test('an operator with webhooks issues its certificate and has it trusted', async () => {
    const cwd = tempProject({ 'operator.js': HOOKED });
    expect(await generate(cwd, '--name', 'hooked')).toMatchObject({ code: 0 });
    const pod = await deploy(cluster, cwd);
    const run = startNode([CLI, 'run', 'operator.js', '--workers=1', ...pod.args], { cwd, env: pod.env });
    await run.printed(/"Started"/);

    const { data } = await client.get(Secret, { name: 'hooked-webhook-certificate', namespace: pod.namespace });
    const { webhooks } = await client.get(ValidatingWebhookConfiguration, 'hooked');
    const { spec } = await client.get(CustomResourceDefinition, 'pages.example.com');
    for (const { service, caBundle } of [webhooks[0].clientConfig, spec.conversion.webhook.clientConfig]) {
      expect(atob(caBundle)).toContain(atob(data['tls.crt']).trim());
      expect((await client.get(Service, service)).spec.ports).toMatchObject([
        { port: service.port, targetPort: 'webhooks' },
      ]);
    }
    expect(await run.stop()).toBe(0);
    expect(run.output).not.toMatch(/forbidden|"level":"(warn|error)"/i);
  });
});

describe('the files', () => {
  const simple = module(
    `export default operator({ controllers: [controller('site').for(Site).reconcile(() => {})] });`,
  );

  test('--check passes on fresh files, whatever their line ends, and fails without writing on stale ones', async () => {
    const cwd = tempProject({ 'operator.js': simple });
    expect((await generate(cwd, '--check')).code).toBe(1);
    expect(existsSync(join(cwd, 'deploy'))).toBe(false);
    await generate(cwd);
    const path = join(cwd, 'deploy/rbac.yaml');
    const saved = `\ufeff${readFileSync(path, 'utf8').replaceAll('\n', '\r\n')}`;
    writeFileSync(path, saved);
    expect((await generate(cwd, '--check')).code).toBe(0);
    writeFileSync(join(cwd, 'operator.js'), simple.replace('.for(Site)', '.for(Site).owns(Secret)'));
    expect(await generate(cwd, '--check')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^Stale: deploy.rbac.yaml\n/),
    });
    expect(readFileSync(path, 'utf8')).toBe(saved);
  });

  test('a file that is no longer generated is removed, and the user’s own are never touched', async () => {
    const cwd = tempProject({ 'operator.js': simple, 'deploy/mine.yaml': '', 'taken/rbac.yaml': 'mine' });
    await generate(cwd);
    await generate(cwd, '--install-namespace', 'shared');
    expect(readdirSync(join(cwd, 'deploy'))).toEqual([
      'crds.yaml',
      'deployment.yaml',
      'kustomization.yaml',
      'mine.yaml',
      'rbac.yaml',
    ]);
    expect(await generate(cwd, '-o', 'taken')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('was not written by kubeloom'),
    });
    expect(readdirSync(join(cwd, 'taken'))).toEqual(['rbac.yaml']);
  });
});

test.each([
  [
    `export default operator({ controllers: [controller('a').for(Site).ownsAny().reconcile(() => {})] })`,
    'say which kinds it may write',
  ],
  [`export default operator({ factories: [controllerFactory('f', () => {})] })`, "The factory 'f'"],
  [
    `export default operator({ controllers: [controller('a').for({ apiVersion: 'a.b/v1', kind: 'A' }).reconcile(() => {})] })`,
    'plural and scope of A',
  ],
  [`export default operator({ permissions: [allow(Pod, ['read'])] })`, 'needs a list of the verbs'],
  [`export default operator({ permissions: [allow(Secret, ['get'], { names: [] })] })`, 'at least one name'],
  [
    `export const A = Site, B = defineResource({ ...names, version: 'v2', spec: z.object({}) }); export default operator({})`,
    'defined more than once (v1, v2)',
  ],
  [
    `export const B = defineResource({ ...names, version: 'v2', spec: z.object({}), otherVersions: [Site] }); export default operator({})`,
    'different fields in v2 and v1',
  ],
])('what cannot be derived safely is refused (%#)', async (body, message) => {
  const cwd = tempProject({ 'operator.js': module(body) });
  expect(await generate(cwd)).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  expect(existsSync(join(cwd, 'deploy'))).toBe(false);
});
