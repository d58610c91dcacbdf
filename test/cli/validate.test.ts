import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { crdWith } from '../manifests/schema/validation/differential/schemas.ts';
import { kubeloom, runProgram } from '../support/cli.ts';
import { api, createNamespace, sharedCluster, uniqueName } from '../support/cluster.ts';
import { tool } from '../support/tools.ts';
import { tempTree } from '../support/tree.ts';

/** The JSON report, with each finding also as `file:line code path`. */
async function report(cwd: string, args: string[], input?: string) {
  const { code, stdout, stderr } = await kubeloom(['validate', '-o', 'json', ...args], { cwd, input });
  expect(stderr).toBe('');
  const summary = JSON.parse(stdout);
  expect(code).toBe(summary.valid ? 0 : 1);
  return { ...summary, places: summary.findings.map((f) => `${f.file}:${f.line} ${f.code} ${f.path}`.trim()) };
}

const configMap = (name: string, rest = '') => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n${rest}`;
const sample = (spec: string, group = 'example.com') =>
  `apiVersion: ${group}/v1\nkind: Sample\nmetadata: {name: a}\nspec: ${spec}\n`;
const crd = (spec: object, group = 'example.com') =>
  `${JSON.stringify(crdWith(group, { type: 'object', properties: { spec } }))}\n`;

const DEPLOYMENT = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: proxy
          image: proxy
        - name: web
          image: web
`;

test('a finding is one line with the file, line, object, field and suggestion', async () => {
  const cwd = tempTree({ 'app.yaml': `${configMap('a')}---\n${DEPLOYMENT}          imagePulPolicy: Always\n` });
  const { code, stdout, stderr } = await kubeloom(['validate', 'app.yaml'], { cwd });
  expect(stdout).toBe(
    'app.yaml:22: Deployment web: spec.template.spec.containers[1].imagePulPolicy is an unknown field; did you mean "imagePullPolicy"?\n',
  );
  expect(stderr).toContain('2 objects checked: 1 finding.');
  expect(code).toBe(1);
});

test('control characters in a name cannot reach the terminal', async () => {
  const { stdout } = await kubeloom(['validate', '-'], { input: configMap('"a\\n\\e\\x9b\\x7f"') });
  expect(stdout).toContain('ConfigMap a\\x0a\\x1b\\x9b\\x7f: metadata.name');
});

test('the advice on a missing schema names options that exist', async () => {
  const { stderr } = await kubeloom(['validate', '-'], { input: sample('1') });
  const { stdout: help } = await kubeloom(['validate', '--help']);
  const advised = stderr.match(/--[a-z-]+/g)!;
  expect(advised).toHaveLength(3);
  for (const flag of advised) expect(help).toContain(` ${flag} `);
});

test('valid input exits with 0 and says what was not checked', async () => {
  const input = `${crd({ type: 'integer', 'x-kubernetes-validations': [{ rule: 'self > 0' }] })}---\n${sample('1')}`;
  const { code, stdout, stderr } = await kubeloom(['validate', '-'], { input });
  expect({ code, stdout }).toEqual({ code: 0, stdout: '' });
  expect(stderr).toContain('Not checked: CEL rules (Sample).');
});

test.each([
  [[], 'Name a file or folder'],
  [['absent.yaml'], 'no file or folder absent.yaml'],
  [['-o', 'xml', 'a.yaml'], '--output must be text or json'],
  [['--context', 'a', 'a.yaml'], 'need --from-cluster or --server'],
  [['--crds', 'a.yaml', 'a.yaml'], 'a.yaml holds no CustomResourceDefinition'],
  [['--server', '--kubeconfig', 'absent', 'a.yaml'], 'absent'],
  [['-'], 'no manifests in standard input'],
])('%j is misuse', async (args, message) => {
  const { code, stdout, stderr } = await kubeloom(['validate', ...args], {
    cwd: tempTree({ 'a.yaml': configMap('a') }),
  });
  expect(stderr).toContain(message);
  expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
});

test('a broken document hides no other, and no message quotes a secret', async () => {
  const secret = (value: string) => `apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata:\n  a: ${value}\n`;
  const result = await report(
    '.',
    ['-'],
    ['*hunter2', '"hunter2\\q"', 'hunter2: x', 'hunter2'].map(secret).join('---\n'),
  );
  expect(result.places).toEqual([
    '<stdin>:5 SYNTAX',
    '<stdin>:11 SYNTAX',
    '<stdin>:17 SYNTAX',
    '<stdin>:23 FORMAT data.a',
  ]);
  expect(JSON.stringify(result)).not.toMatch(/hunter2|\\q/);
});

test('a byte order mark, CRLF, UTF-16, empty documents and lists keep their lines', async () => {
  const text = `---\n# nothing\n---\n${configMap('a', 'data:\n  on-call: yes\n')}`;
  const cwd = tempTree({
    'crlf.yaml': `\ufeff${text.replaceAll('\n', '\r\n')}`,
    'list.json': JSON.stringify(
      { apiVersion: 'v1', kind: 'List', items: [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: {} }] },
      null,
      2,
    ),
  });
  writeFileSync(join(cwd, 'wide.yaml'), `\ufeff${text}`, 'utf16le');
  expect((await report(cwd, ['.'])).places).toEqual([
    'crlf.yaml:9 TYPE data.on-call',
    'list.json:8 REQUIRED metadata.name',
    'wide.yaml:9 TYPE data.on-call',
  ]);
});

test('in a folder, what is no manifest is skipped; a file that is named never is', async () => {
  const cwd = tempTree({
    'app/config.yml': configMap('a'),
    'app/values.yaml': 'replicas: 2\n',
    'app/notes.txt': '{',
    '.hidden/bad.yaml': '{',
    'chart/Chart.yaml': 'apiVersion: v2\nname: chart\n',
    'chart/templates/bad.yaml': '{{ template }}',
  });
  symlinkSync(cwd, join(cwd, 'app/loop'));
  expect(await report(cwd, ['.'])).toMatchObject({ valid: true, objects: 1, skipped: 1 });
  expect((await report(cwd, ['app/values.yaml'])).places).toEqual([
    'app/values.yaml:1 REQUIRED apiVersion',
    'app/values.yaml:1 REQUIRED kind',
  ]);
});

test('a CRD comes from the same file, else from --crds, else from any other input', async () => {
  const cwd = tempTree({
    'in/a.yaml': sample('text'),
    'in/b.yaml': `${sample('true')}---\n${crd({ type: 'boolean' })}`,
    'in/c.yaml': crd({ type: 'integer' }),
    'crds/a.json': crd({ type: 'string' }),
  });
  expect((await report(cwd, ['in'])).findings).toMatchObject([
    { file: 'in/a.yaml', message: 'must be an integer, not a string' },
  ]);
  expect(await report(cwd, ['in', '--crds', 'crds'])).toMatchObject({ valid: true, objects: 4 });
  expect((await report(cwd, ['in/a.yaml'])).places).toEqual(['in/a.yaml:2 NO_SCHEMA kind']);
  expect(await report(cwd, ['in/a.yaml', '--allow-missing-schemas'])).toMatchObject({
    valid: true,
    unchecked: [{ code: 'NO_SCHEMA' }],
  });
});

test('the last CRD decides, whichever is read first', async () => {
  const cwd = tempTree({
    'a-crd.yaml': crd({ type: 'string' }),
    'b.yaml': `${sample('text')}---\n${sample('1', 'example.org').replace('Sample', 'Smaple')}`,
    'c.yaml': `${crd({ type: 'integer' })}---\n${crd({ type: 'integer' }, 'example.org')}`,
  });
  expect((await report(cwd, ['.'])).findings).toMatchObject([{ code: 'TYPE' }, { suggestion: 'Sample' }]);
});

test('a large input is shared among threads, and keeps its order and lines', async () => {
  const filler = configMap('a', `data:\n  a: ${'x'.repeat(100_000)}\n`);
  const documents = [sample('1'), ...Array(200).fill(filler), configMap('A'), crd({ type: 'string' })];
  const result = await report('.', ['-'], documents.join('---\n'));
  expect(result.objects).toBe(203);
  expect(result.places).toEqual(['<stdin>:4 TYPE spec', `<stdin>:${5 + 200 * 7 + 4} METADATA metadata.name`]);
});

describe('kustomizations', () => {
  const patch =
    'apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  template:\n    spec:\n      containers:\n';
  const tree = {
    'base/kustomization.yaml': 'resources: [web.yaml]\n',
    'base/web.yaml': `${DEPLOYMENT}          stdin: 1\n`,
    'part/kustomization.yaml': 'kind: Component\npatches: [{path: absent.yaml}]\n',
    'prod/kustomization.yaml': 'namePrefix: prod-\nresources: [../base]\npatches: [{path: patches/web.yaml}]\n',
    'prod/patches/web.yaml': `${patch}        - name: proxy\n          tty: 1\n`,
  };

  test('are built, and a finding points to the file that wrote its field', async () => {
    const { places, findings, objects } = await report(tempTree(tree), ['.']);
    expect(objects).toBe(2);
    expect(places).toEqual([
      'base/web.yaml:17 TYPE spec.template.spec.containers[1].stdin',
      'prod/patches/web.yaml:9 TYPE spec.template.spec.containers[0].tty',
      'base/web.yaml:17 TYPE spec.template.spec.containers[1].stdin',
    ]);
    expect(findings[1]).toMatchObject({ object: 'Deployment prod-web', kustomization: 'prod' });
  });

  test('objects of one name are told apart by their namespace', async () => {
    const cwd = tempTree({
      'kustomization.yaml': 'namePrefix: x-\nresources: [a.yaml, b.yaml]\n',
      'a.yaml': configMap('same', '  namespace: a\ndata: {size: 1}\n'),
      'b.yaml': configMap('same', '  namespace: b\ndata: {size: 1}\n'),
    });
    expect((await report(cwd, ['.'])).places).toEqual(['a.yaml:6 TYPE data.size', 'b.yaml:6 TYPE data.size']);
  });

  test('one that fails to build is a finding', async () => {
    const { findings } = await report(tempTree({ 'app/kustomization.yaml': 'resources: [absent.yaml]\n' }), [
      'app/kustomization.yaml',
    ]);
    expect(findings).toMatchObject([
      { file: 'app/kustomization.yaml', message: expect.stringContaining('absent.yaml') },
    ]);
  });
});

describe('with a cluster', () => {
  test('the verdict on YAML is that of kubectl apply', async () => {
    const [cluster, kubectl] = await Promise.all([sharedCluster(), tool('kubectl')]);
    const group = `${uniqueName()}.example.com`;
    const definition = crd(
      { type: 'object', required: ['a'], properties: { a: { type: 'integer', nullable: true } } },
      group,
    );
    await cluster.installCrds([JSON.parse(definition)]);
    const texts = [
      ...['a: yes', 'a: "yes"', 'a: 010', 'a: 1:30', 'a: 2024-01-01', 'on: x', 'a: x, a: z', 'a: ~'].map((entry) =>
        configMap('a', `data: {${entry}}\n`),
      ),
      configMap('a', 'unheard:\n'),
      ...['{a: 1.0}', '{a: null}', '{a: 1, b: null}', '{<<: {a: 0x1f}}'].map((spec) => sample(spec, group)),
    ];
    const cwd = tempTree({
      crd: definition,
      ...Object.fromEntries(texts.map((text, index) => [`${index}.yaml`, text])),
    });
    const { findings } = await report(cwd, ['--crds', 'crd', '.']);
    const flags = ['--kubeconfig', cluster.kubeconfig, '--cache-dir', join(cwd, '.cache')];
    const verdicts = [];
    for (const [index, text] of texts.entries()) {
      const { code, stderr } = await runProgram(
        kubectl,
        ['apply', '--dry-run=server', ...flags, '-f', `${index}.yaml`],
        { cwd },
      );
      expect(!findings.some(({ file }) => file === `${index}.yaml`), `${text}${stderr}`).toBe(code === 0);
      verdicts.push(code === 0);
    }
    expect(new Set(verdicts).size).toBe(2);
  });

  test('the threads of a large input share the schemas of the cluster', async () => {
    const { kubeconfig } = await sharedCluster();
    const filler = configMap('a', `data:\n  a: ${'x'.repeat(1_000_000)}\nimmutible: true\n`);
    const result = await report(
      '.',
      ['--from-cluster', '--kubeconfig', kubeconfig, '-'],
      Array(20).fill(filler).join('---\n'),
    );
    expect(result.findings.map(({ suggestion }) => suggestion)).toEqual(Array(20).fill('immutable'));
  });

  test("the command's bundle can load the library behind auth-provider oidc", async () => {
    const { server } = await sharedCluster();
    const config = {
      'current-context': 'a',
      contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
      clusters: [{ name: 'a', cluster: { server } }],
      users: [{ name: 'a', user: { 'auth-provider': { name: 'oidc', config: {} } } }],
    };
    const cwd = tempTree({ config: JSON.stringify(config), 'a.yaml': configMap('a') });
    const { code, stderr } = await kubeloom(['validate', '--from-cluster', '--kubeconfig', 'config', 'a.yaml'], {
      cwd,
    });
    expect(stderr).toMatch(/^Error: .*the id-token of auth-provider 'oidc' is missing/);
    expect(code).toBe(2);
  });

  test('--server adds what only the server knows, and changes nothing', async () => {
    const cluster = await sharedCluster();
    const namespace = await createNamespace(cluster);
    const [group, future] = [`${uniqueName()}.example.com`, uniqueName()];
    const maps = `/api/v1/namespaces/${namespace}/configmaps`;
    await cluster.installCrds([
      JSON.parse(crd({ type: 'integer', 'x-kubernetes-validations': [{ rule: 'self > 0' }] }, group)),
    ]);
    await api(cluster, 'POST', maps, { metadata: { name: 'fixed' }, immutable: true, data: { a: 'old' } });
    const cwd = tempTree({
      'cel.yaml': sample('0', group),
      'immutable.yaml': configMap('fixed', `  namespace: ${namespace}\ndata: {a: new}\n`),
      'later.yaml': `apiVersion: v1\nkind: Namespace\nmetadata: {name: ${future}}\n---\n${configMap('a', `  namespace: ${future}\n`)}`,
      'new-kind.yaml': `${crd({ type: 'integer' }, `new.${group}`)}---\n${sample('1', `new.${group}`)}`,
      'nowhere.yaml': configMap('a', '  namespace: no-such-namespace\n'),
      'secret.yaml':
        'apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ntype: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: hunter2}\n',
      'valid.yaml': configMap('fresh', `  namespace: ${namespace}\n`),
    });
    const run = (flag: string) => report(cwd, [flag, '--kubeconfig', cluster.kubeconfig, '.']);
    await expect.poll(() => run('--from-cluster'), { timeout: 60_000 }).toMatchObject({ valid: true });

    const { places, findings, unchecked } = await run('--server');
    expect(places).toEqual([
      'cel.yaml:4 SERVER spec',
      'immutable.yaml:6 SERVER data',
      'nowhere.yaml:1 SERVER',
      'secret.yaml:1 SERVER data[".dockerconfigjson"]',
    ]);
    expect(findings[0].message).toContain('self > 0');
    expect(findings[3].message).toBe(
      'is refused by the server: FieldValueInvalid (its message is withheld for a Secret)',
    );
    expect(unchecked).toMatchObject([
      { code: 'DRY_RUN', kind: 'ConfigMap' },
      { code: 'DRY_RUN', kind: 'Sample' },
    ]);
    expect((await api(cluster, 'GET', maps)).items).toMatchObject([{ data: { a: 'old' } }]);
  });
});
