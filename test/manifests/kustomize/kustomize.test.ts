import { execFileSync } from 'node:child_process';
import { symlinkSync, utimesSync, writeFileSync } from 'node:fs';

import { join } from 'node:path';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { DEFAULT_CONFIG } from '../../../src/manifests/kustomize/config/default-config.ts';
import { EMPTY_CONFIG, mergeConfigs } from '../../../src/manifests/kustomize/config/field-specs.ts';
import { FileCache } from '../../../src/manifests/kustomize/files/cache.ts';
import { kustomize } from '../../../src/manifests/kustomize/kustomize.ts';
import { Resource } from '../../../src/manifests/kustomize/resources/resource.ts';
import { createOnceMemory, OnceScope, withOnce } from '../../../src/shared/once.ts';
import { tempTree } from '../../support/tree.ts';

const json = JSON.stringify;
const configMap = (name: string, value = 'v') =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata:\n  k: ${value}\n`;
const BASE = { 'base/kustomization.yaml': 'resources: [cm.yaml]', 'base/cm.yaml': configMap('a') };

const inMemory = (files, options = {}) => kustomize('/app', { files, disk: false, ...options });
const errorOf = (build: Promise<unknown>) =>
  build.then(
    () => expect.unreachable('the build succeeded'),
    (error) => error,
  );

afterEach(() => void vi.useRealTimers());

describe('input and output', () => {
  test('objects are plain data that the caller may change', async () => {
    const files = {
      'kustomization.yaml': 'resources: [r.yaml]',
      'r.yaml': `${configMap('a')}big: 9007199254740993\n__proto__: {polluted: 1}`,
    };
    const [first] = await inMemory(files);
    expect(first.big).toBe(9007199254740993n);
    expect(Object.keys(first)).toContain('__proto__');
    expect(first.polluted).toBeUndefined();
    first.metadata.name = 'changed';
    expect((await inMemory(files))[0].metadata.name).toBe('a');
  });

  test('an overlay in memory lies over a base on disk, through a link too, and can hide its files', async () => {
    const folder = tempTree(BASE);
    symlinkSync(folder, join(folder, 'link'));
    const files = { 'kustomization.yaml': 'resources: [../base]\nnamePrefix: p-' };
    const read: string[] = [];
    expect(await kustomize(join(folder, 'link/overlay'), { files, onRead: (path) => read.push(path) })).toMatchObject([
      { metadata: { name: 'p-a' } },
    ]);
    expect(read).toEqual(Object.keys(BASE).map((path) => join(folder, path)));
    expect(
      await kustomize(join(folder, 'overlay'), { files: { ...files, '../base/cm.yaml': configMap('b') } }),
    ).toMatchObject([{ metadata: { name: 'p-b' } }]);
    await expect(kustomize(join(folder, 'overlay'), { files, disk: false })).rejects.toThrow('base does not exist');
  });

  test('the YAML can be had as text or as bytes', async () => {
    const files = { 'kustomization.yaml': 'resources: [r.yaml]', 'r.yaml': configMap('a', 'é') };
    const yaml = 'apiVersion: v1\ndata:\n  k: é\nkind: ConfigMap\nmetadata:\n  name: a\n';
    expect(await inMemory(files, { output: 'yaml' })).toBe(yaml);
    expect(await inMemory(files, { output: 'bytes' })).toEqual(Buffer.from(yaml));
  });

  test('bytes that are not text become binaryData', async () => {
    const [object] = await inMemory({
      'kustomization.yaml': 'configMapGenerator: [{name: c, files: [b]}]',
      b: new Uint8Array([255, 0]),
    });
    expect(object.binaryData).toEqual({ b: '/wA=' });
  });

  test('a patch file with no document changes nothing', async () => {
    const files = {
      ...BASE,
      'p.yaml': '# later',
      'kustomization.yaml': 'resources: [base]\npatches: [{path: p.yaml}]',
    };
    expect(await inMemory(files)).toMatchObject([{ data: { k: 'v' } }]);
  });

  test('deprecated fields are reported', async () => {
    const warnings: string[] = [];
    await inMemory(
      { ...BASE, 'kustomization.yaml': 'bases: [base]' },
      { onWarning: (message) => warnings.push(message) },
    );
    expect(warnings).toEqual(["/app/kustomization.yaml: 'bases' is deprecated; use 'resources' instead"]);
  });

  test('a misspelt option value is refused', async () => {
    expect(await errorOf(inMemory({}, { loadRestrictor: 'None' }))).toMatchObject({ code: 'INVALID_CONFIG' });
  });
});

describe('bad input', () => {
  test('an error names the file, the line and the chain of kustomizations', async () => {
    const files = {
      ...BASE,
      'base/cm.yaml': `${configMap('a')}\tx: 1`,
      'kustomization.yaml': 'namespace: x\nresources:\n- base',
    };
    expect(await errorOf(inMemory(files))).toMatchObject({
      code: 'INVALID_YAML',
      message:
        '/app/base/cm.yaml:7: a tab cannot indent a line; use spaces\n  in resources[0] at /app/base/kustomization.yaml:1\n  in resources[0] at /app/kustomization.yaml:3',
    });
  });

  const doubling = {
    replacements: Array.from({ length: 60 }, (_, n) => ({
      source: { name: 'a', fieldPath: 'data' },
      targets: [{ select: {}, fieldPaths: [`data.k${n}`], options: { create: true } }],
    })),
  };
  test.each([
    ['resource: []', 'kustomization.yaml:1: unknown field resource'],
    ['images:\n- newTag: 1.10', 'kustomization.yaml:2: images[0].newTag must be a string'],
    ['# nothing', 'the kustomization is empty'],
    ['resources: [.]', 'cycle detected'],
    ['resources: [base, base/cm.yaml]', 'two objects have the same kind, namespace and name'],
    [
      'resources: [base]\npatches: [{patch: "{kind: ConfigMap, apiVersion: v1, metadata: {name: a}, data: [hunter2]}"}]',
      'cm.yaml:5: ConfigMap a: the patch has a list where the object has a mapping',
    ],
    ['resources: [base]\npatches: [{target: {name: "("}, path: base/cm.yaml}]', 'not a valid regular expression'],
    ['patchesStrategicMerge: ["{data: {password: hunter2}}"]', 'this object has no kind'],
    ['secretGenerator: [{name: s, literals: [hunter2]}]', 'literals[0] must be of the form key=value'],
    ['resources: ["https://me:hunter2@127.0.0.1:1/r.yaml"]', 'nothing is fetched without the option remote'],
    ['resources: ["file:///app/repo//base"]', 'nothing is fetched without the option remote'],
    [`resources: ["https://me:it's-hunter2@127.0.0.1:1/r.yaml"]`, 'nothing is fetched without the option remote'],
    ['components: ["https://me:hunter2@127.0.0.1:1/repo"]', 'does not exist'],
    ['secretGenerator: [{name: s, files: ["https://127.0.0.1:1/f?a=b&token=hunter2"]}]', 'path or key=path'],
    ['helmCharts: [{name: c}]', 'needs the option helm'],
    [
      json({ transformers: ['{apiVersion: x/v1, kind: Fancy, metadata: {name: f}}'] }),
      'Fancy (x/v1) is a function or exec plugin',
    ],
    [json({ resources: ['base'], ...doubling }), 'replacements copy more than 64 MB'],
  ])('case %# is refused with its cause and no secret', async (text, cause) => {
    const error = await errorOf(inMemory({ ...BASE, 'kustomization.yaml': text }));
    expect(error.code).toMatch(/^(KUSTOMIZE_FAILED|INVALID_YAML)$/);
    expect(error.message).toContain(cause);
    expect(error.message).not.toContain('hunter2');
  });

  test('bases that double at every level are refused', async () => {
    const level = (n) => [
      `l${n}/kustomization.yaml`,
      json({ resources: n === 40 ? [] : [`../l${n + 1}`, `../l${n + 1}`] }),
    ];
    const files = {
      'kustomization.yaml': 'resources: [l0]',
      ...Object.fromEntries(Array.from({ length: 41 }, (_, n) => level(n))),
    };
    await expect(inMemory(files)).rejects.toThrow('kustomizations are included more than');
  });

  test('the deepest nesting that is read can be patched and printed', async () => {
    const deep = `${configMap('a')}deep: ${'{a: '.repeat(498)}1${'}'.repeat(498)}`;
    const patches = [
      { path: 'r.yaml' },
      { target: { name: 'a' }, patch: '[{"op":"copy","from":"/deep","path":"/z"}]' },
    ];
    const yaml = await inMemory(
      { 'r.yaml': deep, 'kustomization.yaml': json({ resources: ['r.yaml'], patches, images: [{ name: 'i' }] }) },
      { output: 'yaml' },
    );
    expect(yaml).toContain(`${' '.repeat(996)}a: 1`);
  });

  test('a pattern that would backtrack for ever does not', async () => {
    const patches = [{ target: { name: '(a+)+b' }, patch: '[{"op":"add","path":"/z","value":1}]' }];
    const [object] = await inMemory({
      'r.yaml': configMap('a'.repeat(200)),
      'kustomization.yaml': json({ resources: ['r.yaml'], patches }),
    });
    expect(object.z).toBeUndefined();
  });

  test('a pipe is not read', async () => {
    const folder = tempTree({ 'kustomization.yaml': 'resources: [pipe]' });
    execFileSync('mkfifo', [join(folder, 'pipe')]);
    await expect(kustomize(folder)).rejects.toThrow('is not a regular file');
  });
});

test.each([
  ['patches', (namespace) => ({ target: { name: 'a', namespace }, patch: '[{"op":"add","path":"/z","value":1}]' })],
  [
    'replacements',
    (namespace) => ({ source: { name: 'a', namespace }, targets: [{ select: { namespace }, fieldPaths: ['data.k'] }] }),
  ],
  ['vars', (namespace) => ({ name: namespace, objref: { version: 'v1', kind: 'ConfigMap', name: 'a', namespace } })],
])('%s for each of many namespaces do not each test every object of their name', async (field, entryFor) => {
  const namespaces = Array.from({ length: 300 }, (_, n) => `n${n}`);
  const reads = vi.spyOn(Resource.prototype, 'scope', 'get');
  const tests = vi.spyOn(Resource.prototype, 'everWas');
  onTestFinished(() => void vi.restoreAllMocks());
  const objects = await inMemory({
    'r.yaml': namespaces.map((namespace) => configMap(`a\n  namespace: ${namespace}`)).join('---\n'),
    'kustomization.yaml': json({ resources: ['r.yaml'], [field]: namespaces.map(entryFor) }),
  });
  expect(objects).toHaveLength(300);
  expect(reads.mock.calls.length + tests.mock.calls.length).toBeLessThan(30 * 300);
});

describe('bounds', () => {
  function tenant(text: string): string {
    const folder = tempTree({
      ...BASE,
      'tenant/app/kustomization.yaml': text,
      'tenant/shared.yaml': configMap('s'),
      'tenant-2/cm.yaml': configMap('o'),
    });
    for (const [link, target] of [
      ['file', 'base/cm.yaml'],
      ['folder', 'base'],
      ['broken', 'missing'],
    ])
      symlinkSync(join(folder, target), join(folder, 'tenant/app', link));
    return join(folder, 'tenant');
  }

  test.each(['../shared.yaml', 'file', 'folder/cm.yaml'])('the file %s is outside the root', async (path) => {
    const root = join(tenant(`resources: [${path}]`), 'app');
    await expect(kustomize(root)).rejects.toThrow('is not in or below');
    expect(await kustomize(root, { loadRestrictor: 'none' })).toHaveLength(1);
  });

  test.each([
    ...['../../base', '../../missing', '../../tenant-2/cm.yaml', 'file', 'folder', 'folder/cm.yaml', 'broken'].map(
      (path) => `resources: [${path}]`,
    ),
    'components: [folder]',
    'secretGenerator: [{name: s, files: [file]}]',
    'openapi: {path: file}',
  ])('a confined build refuses %s', async (text) => {
    const confineTo = tenant(text);
    await expect(kustomize(join(confineTo, 'app'), { confineTo, loadRestrictor: 'none' })).rejects.toThrow(
      'to which this build is confined',
    );
  });

  test('a confined build reads its own folder, under any name', async () => {
    const folder = tenant('resources: [../shared.yaml]');
    symlinkSync(folder, `${folder}-link`);
    expect(await kustomize(`${folder}-link/app`, { confineTo: `${folder}-link`, loadRestrictor: 'none' })).toHaveLength(
      1,
    );
  });
});

describe('builds on one thread', () => {
  test.each([0, 60_000])(
    'a file that changes %i ms after it was written is read again, whatever its size and time',
    async (age) => {
      const folder = tempTree(BASE);
      const file = join(folder, 'base/cm.yaml');
      vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + age });
      for (const value of ['p', 'q', 'r']) {
        // Lets the change time move on, which it would have in a real minute.
        if (age > 0) await new Promise((resolve) => setTimeout(resolve, 30));
        writeFileSync(file, configMap('a', value));
        utimesSync(file, 1, 1);
        expect((await kustomize(join(folder, 'base')))[0].data).toEqual({ k: value });
      }
    },
  );

  test('the cache parses a file once, and drops the least recently used when it is full', () => {
    const cache = new FileCache();
    const parsed: string[] = [];
    const reader = (_, name) => parsed.push(name);
    for (const path of ['a', 'b', 'a', 'c', 'a', 'b'])
      cache.read({ path, isFolder: false, content: 'x'.repeat(5 << 19) }, reader);
    expect(parsed).toEqual(['a', 'b', 'c', 'b']);
  });

  test('a large file is held weakly until a build has missed it', () => {
    const targets = new Map();
    vi.stubGlobal(
      'WeakRef',
      class {
        constructor(target) {
          targets.set(this, target);
        }
        deref = () => targets.get(this);
      },
    );
    onTestFinished(() => void vi.unstubAllGlobals());
    const cache = new FileCache();
    let parses = 0;
    const reader = () => ++parses;
    const read = (path = 'a') => cache.read({ path, isFolder: false, content: 'x'.repeat(4 << 20) }, reader);
    expect([read(), read()]).toEqual([1, 1]);
    targets.clear();
    expect(read()).toBe(2);
    targets.clear();
    expect(read()).toBe(2);
    // A real WeakRef would keep these for as long as the thread builds without yielding.
    read('b');
    read('c');
    expect([...targets.values()]).toEqual([{ value: undefined }, { value: 4 }]);
  });

  test('bytes that the caller reuses are noticed', async () => {
    const files = { 'kustomization.yaml': 'resources: [r.yaml]', 'r.yaml': Buffer.from(configMap('a')) };
    await inMemory(files);
    files['r.yaml'].write(configMap('b'));
    expect((await inMemory(files))[0].metadata.name).toBe('b');
  });

  test("a build's schema, configurations and edits reach no other, and the tables are made once", async () => {
    const widget = (item) => json({ apiVersion: 'x/v1', kind: 'W', metadata: { name: 'w' }, list: [{ id: item }] });
    const list = { type: 'array', 'x-kubernetes-patch-strategy': 'merge', 'x-kubernetes-patch-merge-key': 'id' };
    const schema = {
      definitions: {
        W: { properties: { list }, 'x-kubernetes-group-version-kind': [{ group: 'x', version: 'v1', kind: 'W' }] },
      },
    };
    const build = (extra) =>
      inMemory({
        'r.yaml': widget('a'),
        's.json': json(schema),
        'c.yaml': 'commonLabels: [{path: extra, create: true}]',
        'kustomization.yaml': json({
          resources: ['r.yaml'],
          patches: [{ patch: widget('b') }],
          commonLabels: { l: 'v' },
          ...extra,
        }),
      });
    const scope = new OnceScope(createOnceMemory());
    const made: string[] = [];
    const run = scope.run.bind(scope);
    scope.run = (name, init) => run(name, () => (made.push(name), init()));
    const custom = { openapi: { path: 's.json' }, configurations: ['c.yaml'] };
    const results = await withOnce(scope, () => Promise.all([custom, {}, custom, {}].map(build)));
    const merged = [[{ id: 'b' }, { id: 'a' }], { l: 'v' }];
    const replaced = [[{ id: 'b' }], undefined];
    expect(results.map(([object]) => [object.list, object.extra])).toEqual([merged, replaced, merged, replaced]);
    expect(made.toSorted()).toEqual(['kubeloom/kustomize/merge-keys', 'kubeloom/kustomize/scopes']);
  });

  test('no default field spec displaces another, which lets builds skip merging them', () => {
    expect(mergeConfigs(EMPTY_CONFIG, DEFAULT_CONFIG)).toEqual(DEFAULT_CONFIG);
  });
});
