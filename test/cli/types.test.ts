import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { asCrd, crdTypes } from '../../src/manifests/schema/typescript/crd-types.ts';
import { printYaml } from '../../src/manifests/yaml/print.ts';
import { readYaml } from '../../src/manifests/yaml/read.ts';
import { kubeloom } from '../support/cli.ts';
import { sharedCluster, uniqueName } from '../support/cluster.ts';
import { tempProject, typeErrors, writeFiles } from '../support/project.ts';
import { tempTree } from '../support/tree.ts';

const string = { type: 'string' };
const version = (name, spec, rest = {}) => ({
  name,
  served: true,
  storage: true,
  schema: { openAPIV3Schema: { type: 'object', properties: { spec } } },
  ...rest,
});
const crd = (group, kind, versions = [version('v1', string)], scope = 'Namespaced') => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${kind.toLowerCase()}s.${group}` },
  spec: { group, scope, names: { kind, plural: `${kind.toLowerCase()}s` }, versions },
});

test('the types describe the wire JSON, and a schema’s text stays text', async () => {
  const spec = {
    type: 'object',
    description: 'ends a comment */ early\u2028',
    required: ['mode'],
    properties: {
      mode: { type: 'string', enum: ['a', "it's \\", '"\n'] },
      port: { 'x-kubernetes-int-or-string': true },
      size: { type: 'integer', format: 'int64', nullable: true },
      'odd-name': { type: 'array', items: { type: 'string', enum: ['x', 'y'] } },
      labels: { type: 'object', additionalProperties: string },
      values: { type: 'object', properties: { known: string }, 'x-kubernetes-preserve-unknown-fields': true },
    },
  };
  const versions = [
    version('v1alpha1', string, { served: false, storage: false }),
    version('v1beta1', string, { storage: false }),
    version('v1', spec),
  ];
  const cwd = tempProject({
    'crds/a.yaml': printYaml([
      crd('a.example.com', 'Widget', versions),
      { kind: 'ConfigMap' },
      crd('a.example.com', 'WidgetSpec'),
    ]),
    'crds/b.json': JSON.stringify({
      kind: 'List',
      items: [
        crd('a.example.com', 'Zone', undefined, 'Cluster'),
        crd('b.example.com', 'Zone'),
        crd('b.example.com', 'ObjectMeta'),
      ],
    }),
    'use.ts': `import type { ObjectOf } from 'kubeloom';
      import { AExampleComZone, Widget, type WidgetV1beta1 } from './out/crds.ts';
      export const spec: ObjectOf<typeof Widget>['spec'] = { mode: "it's \\\\", port: '1%', size: null, 'odd-name': ['x'], labels: { a: '' }, values: { any: 1 } };
      export const old: WidgetV1beta1['spec'] = '';
      export const namespace = (widget: Widget): string => widget.metadata.namespace;
      // @ts-expect-error
      export const none = (zone: AExampleComZone): string => zone.metadata.namespace;
      // @ts-expect-error
      export const misspelt: Widget['spec'] = { mode: 'a', prot: 1 };
      // @ts-expect-error
      export const incomplete: Widget['spec'] = {};`,
  });
  expect(await kubeloom(['types', 'crds', '-o', 'out/crds.ts'], { cwd })).toMatchObject({ code: 0, stderr: '' });
  expect(await typeErrors(cwd)).toBe('');
  const module = await import(join(cwd, 'out/crds.ts'));
  expect(Object.keys(module).toSorted()).toEqual([
    'AExampleComZone',
    'BExampleComZone',
    'ObjectMeta2',
    'Widget',
    'WidgetSpec',
    'WidgetV1beta1',
  ]);
  expect(module.WidgetV1beta1).toMatchObject({
    apiVersion: 'a.example.com/v1beta1',
    kind: 'Widget',
    plural: 'widgets',
  });
});

test('a file with a BOM, CRLF and empty documents gives what a clean one does', async () => {
  const clean = printYaml([crd('a.example.com', 'Widget')]);
  const { stdout } = await kubeloom(['types', '-'], { input: clean });
  expect(stdout).toContain('export const Widget =');
  expect(
    (await kubeloom(['types', '-'], { input: `\ufeff---\n---\n${clean}---\n`.replaceAll('\n', '\r\n') })).stdout,
  ).toBe(stdout);
});

test('a folder is read without its dependencies, and a list as the server writes it', async () => {
  const { apiVersion, kind, ...item } = crd('a.example.com', 'Widget');
  const cwd = tempTree({
    'crds.json/list.json': JSON.stringify({ apiVersion, kind: `${kind}List`, items: [item] }),
    'node_modules/other/crd.yaml': printYaml([crd('a.example.com', 'Gadget')]),
  });
  expect(await kubeloom(['types', '.'], { cwd })).toEqual(
    await kubeloom(['types', '-'], { input: printYaml([crd('a.example.com', 'Widget')]) }),
  );
});

test('--from-cluster gives what the file does', async () => {
  const cluster = await sharedCluster();
  const group = `${uniqueName()}.example.com`;
  await cluster.installCrds([crd(group, 'Widget'), crd(`other.${group}`, 'Gadget')]);
  const fromCluster = (name) => kubeloom(['types', '--from-cluster', name, '--kubeconfig', cluster.kubeconfig]);
  expect(await fromCluster(group)).toEqual(
    await kubeloom(['types', '-'], { input: printYaml([crd(group, 'Widget')]) }),
  );
  expect(await fromCluster('absent.example.com')).toMatchObject({ code: 1, stderr: expect.stringContaining('no CRD') });
});

test.each([
  [[{ kind: 'ConfigMap' }], 'There is no CustomResourceDefinition'],
  [[{ ...crd('a.b', 'A'), spec: { group: 'a.b' } }], 'standard input:1: this CRD has no valid spec.names.kind'],
  [[{ ...crd('a.b', 'A'), apiVersion: 'apiextensions.k8s.io/v1beta1' }], 'v1beta1'],
  [[crd('a.b', 'A'), crd('a.b', 'A', undefined, 'Cluster')], 'as.a.b is defined differently'],
])('bad input is refused (%#)', async (documents, message) => {
  expect(await kubeloom(['types', '-'], { input: printYaml(documents) })).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
});

test('no input is a usage error', async () => expect((await kubeloom(['types'])).code).toBe(2));

const corpus = process.env.KUBELOOM_CRD_CORPUS;
test.runIf(corpus)('the types of all CRDs under the folder KUBELOOM_CRD_CORPUS compile', async () => {
  const modules = new Set<string>();
  for (const entry of readdirSync(corpus!, { recursive: true, withFileTypes: true })) {
    if (!entry.isFile() || !/\.ya?ml$/.test(entry.name)) continue;
    const text = readFileSync(join(entry.parentPath, entry.name), 'utf8');
    if (!/^kind: "?CustomResourceDefinition/m.test(text) || !text.includes('openAPIV3Schema')) continue;
    for (const { value } of readYaml(text, entry.name) as any[]) {
      // The others are patches.
      if (value.apiVersion === 'apiextensions.k8s.io/v1' && value.spec?.names)
        modules.add(crdTypes([asCrd(value, entry.name)]));
    }
  }
  const folder = tempProject();
  writeFiles(folder, Object.fromEntries([...modules].map((text, index) => [`${index}.ts`, text])));
  console.log(`${modules.size} distinct CRDs`);
  expect(modules.size).toBeGreaterThan(0);
  expect(await typeErrors(folder)).toBe('');
});
