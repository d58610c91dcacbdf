import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { kustomize } from 'kubeloom/manifests';
import { beforeAll, expect, test } from 'vitest';
import { kubeloom, runProgram } from '../../support/cli.ts';
import { sameBuild } from '../../support/same-build.ts';
import { serve } from '../../support/serve.ts';
import { tool } from '../../support/tools.ts';
import { configMap, tempTree } from '../../support/tree.ts';

const CHART = {
  'app/charts/demo/Chart.yaml': 'apiVersion: v2\nname: demo\nversion: 1.2.3\n',
  'app/charts/demo/values.yaml':
    '# defaults\nsize: 1\nquoted: "1"\nflag: yes\nempty:\nlist: [a, b]\nmap: {a: 1, b: 2}\nenv: [{name: A}]\n',
  'app/charts/demo/crds/crd.yaml':
    'apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: a.example.com\n',
  'app/charts/demo/templates/cm.yaml': `${configMap('{{ .Release.Name }}', '{{ .Release.Namespace }}')}data:
  values: {{ toJson .Values | quote }}
  kube: {{ .Capabilities.KubeVersion.Version }}
  apis: "{{ .Capabilities.APIVersions.Has "a/v1" }} {{ .Capabilities.APIVersions.Has "b/v1" }}"
---
${configMap('{{ .Release.Name }}-bare')}---
${configMap('{{ .Release.Name }}-fixed', 'kube-system')}---
${configMap('{{ .Release.Name }}-hook')}  annotations: {helm.sh/hook: pre-install}
---
${configMap('{{ .Release.Name }}-test')}  annotations: {helm.sh/hook: test}
`,
  'app/charts/demo/templates/off.yaml': '# nothing\n{{ if .Values.fail }}{{ fail "told to fail" }}{{ end }}',
  'app/own.yaml': 'size: 5\nmap: {c: 3}\n',
  'app/more.yaml': 'size: 6\n',
  'app/blank.yaml': '',
  'outside.yaml': 'size: 7\n',
};
const INLINE =
  'valuesInline: {size: 2000000, quoted: 2, flag: "no", list: [c], map: {a: null, z: 1}, env: [{name: B}]}';

let command: string, flags: string[];
beforeAll(async () => {
  command = await tool('helm');
  flags = ['--enable-helm', '--helm-command', command];
});

const withChart = (fields, more = '') =>
  join(tempTree({ ...CHART, 'app/kustomization.yaml': `helmCharts: [{name: demo, ${fields}}]\n${more}` }), 'app');

test.each([
  ['', '', 0],
  ['releaseName: r, namespace: own, includeCRDs: true, skipTests: true', 'namespace: outer\nnamePrefix: p-', 0],
  ['nameTemplate: t, skipHooks: true', 'namespace: outer\nbuildMetadata: [originAnnotations]', 0],
  [INLINE, '', 0],
  [`${INLINE}, valuesMerge: merge`, '', 0],
  [`${INLINE}, valuesMerge: replace, valuesFile: own.yaml`, '', 0],
  ['valuesFile: own.yaml, additionalValuesFiles: [more.yaml]', '', 0],
  ['valuesFile: blank.yaml', '', 0],
  ['valuesFile: ../outside.yaml', '', 1],
  ['valuesMerge: other', '', 1],
  ['valuesInline: {fail: true}', '', 1],
  ['', 'helmGlobals: {chartHome: elsewhere}', 1],
])('a chart with {%s} %j renders as with kustomize', async (fields, more, code) => {
  await sameBuild([withChart(fields, more), ...flags], { code });
});

test.each(['', 'kubeVersion: 1.30.0, apiVersions: [a/v1]'])(
  'capabilities come from the flags and {%s}',
  async (fields) => {
    await sameBuild([withChart(fields), ...flags, '--helm-kube-version=1.31.0', '--helm-api-versions=b/v1']);
  },
);

test("an overlay's namespace, the old field and the plugin's own configuration work as with kustomize", async () => {
  const folder = tempTree({
    ...CHART,
    'app/kustomization.yaml':
      'helmChartInflationGenerator: [{chartName: demo, releaseName: old}]\ngenerators: [plugin.yaml]',
    'app/plugin.yaml':
      'apiVersion: builtin\nkind: HelmChartInflationGenerator\nmetadata: {name: g}\nname: demo\nreleaseName: plugin',
    'overlay/kustomization.yaml': 'resources: [../app]\nnamespace: top',
  });
  await sameBuild([join(folder, 'overlay'), ...flags]);
});

test('builds that start together pull a chart into the place where kustomize keeps it', async () => {
  const site = tempTree(CHART);
  const host = await serve(({ url }, response) => response.end(readFileSync(join(site, url))));
  execFileSync(command, ['package', 'app/charts/demo'], { cwd: site });
  execFileSync(command, ['repo', 'index', '.'], { cwd: site });
  const files = {
    'kustomization.yaml': `helmCharts: [{name: demo, version: 1.2.3, repo: 'http://${host}', releaseName: r}]`,
  };
  const [ours, theirs] = [tempTree(files), tempTree(files)];
  const { stdout } = await runProgram(await tool('kustomize'), ['build', theirs, ...flags]);
  const builds = [1, 2, 3].map(() => kustomize(ours, { helm: { command }, remote: true, output: 'yaml' }));
  expect(await Promise.all(builds)).toEqual([stdout, stdout, stdout]);
  expect(readdirSync(join(ours, 'charts/demo-1.2.3/demo'))).toEqual(
    readdirSync(join(theirs, 'charts/demo-1.2.3/demo')),
  );
});

test('helm runs only when asked, and inside the confines', async () => {
  expect((await sameBuild([withChart('')], { code: 1 })).stderr).toContain('helm');
  await expect(kustomize(withChart(''))).rejects.toThrow(/helm/);
  const root = withChart('valuesFile: own.yaml', `helmGlobals: {chartHome: ${withChart('')}/charts}`);
  expect(await kustomize(root, { helm: { command } })).toHaveLength(5);
  await expect(kustomize(root, { helm: { command }, confineTo: root })).rejects.toThrow(/outside/);
});

test('a release name is never a flag of helm, and a missing helm is named', async () => {
  const { stderr } = await kubeloom(['build', withChart('releaseName: --help'), ...flags]);
  expect(stderr).toMatch(/release name/);
  await expect(kustomize(withChart(''), { helm: { command: 'no-such-helm' } })).rejects.toThrow(
    "'no-such-helm' is not installed",
  );
});
