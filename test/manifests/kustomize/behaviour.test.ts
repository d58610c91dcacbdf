// Each case is built by the kustomize binary too, and must match it byte for byte. Its pattern shows what it is about.
import { describe, expect, test } from 'vitest';
import { tool } from '../../support/tools.ts';
import { buildBoth } from '../differential/compare.ts';

const json = JSON.stringify;
const object = (type: string, name: string, rest = '', metadata = '') =>
  `apiVersion: ${type.split(' ')[0]}\nkind: ${type.split(' ')[1]}\nmetadata:\n  name: ${name}\n${metadata}${rest}\n`;
const thing = (rest: string, metadata = '') => object('x/v1 Thing', 'a', rest, metadata);
const pod = (spec: string) => object('v1 Pod', 'a', `spec: ${spec}`);
const deployment = (rest = '', metadata = '') => object('apps/v1 Deployment', 'a', rest, metadata);
const all = (...documents: string[]) => documents.join('---\n');

/** A base with the objects, under one overlay for each kustomization; the last is the root. */
function tree(resources: string, ...layers: any[]) {
  const files = {};
  (layers.length > 0 ? layers : [{}]).forEach(({ files: extra = {}, ...fields }, index, { length }) => {
    const folder = index === length - 1 ? 'root' : `layer${index}`;
    if (index === 0) files[`${folder}/r.yaml`] = resources;
    files[`${folder}/kustomization.yaml`] = json({
      resources: [index === 0 ? 'r.yaml' : `../layer${index - 1}`],
      ...fields,
    });
    for (const [name, text] of Object.entries(extra))
      files[name.startsWith('../') ? name.slice(3) : `${folder}/${name}`] = text;
  });
  return files;
}

const merge = (patch: string, rest = {}) => ({ patches: [{ patch, ...rest }] });
const operations = (...list: object[]) => ({ patches: [{ target: { name: 'a' }, patch: json(list) }] });
const replace = (source: object, fieldPaths: string[], options = {}) => ({
  replacements: [{ ...source, targets: [{ select: { name: 'a' }, fieldPaths, options }] }],
});
const builtin = (kind: string, fields: object) =>
  json({ apiVersion: 'builtin', kind, metadata: { name: 'p' }, ...fields });
const REFUSED = null;

const CASES: Record<string, [string, Record<string, string>, RegExp | null][]> = {
  YAML: [
    ['keys are in natural order', tree(thing('m: {a10: 1, a2: 1, B: 1, _x: 1, "9": 1}')), /_x.*"9".*B.*a2.*a10/s],
    ['strings are quoted in two ways', tree(thing(`m: [yes, "1e3", "12:30", "*a", "a: b", -a, ""]`)), /"yes".*'\*a'/s],
    [
      'long lines are broken',
      tree(thing(`a: ${'word '.repeat(40)}\nb: "\\t${'two  '.repeat(40)}"\nc: '#${' x'.repeat(90)}'`)),
      /\n {2}\\ two/,
    ],
    ['a long key is explicit', tree(thing(`${'k'.repeat(129)}: [1]\n"word\\nmore": 1`)), /\? k+\n: - 1/],
    ['unusual characters', tree(thing('m: ["😀\\n", "a\\Nb", "\\uFEFFa", "\\n\\L", "a \u2028 b", é]')), /U0001F600/],
    [
      'a folded scalar can change',
      tree(thing('a: >\n  x\n   y\n  z\nb: >+\n  x\n\nc: >2\n   x\n  y\n\n  z')),
      /x\n\n {3}y/,
    ],
    [
      'numbers and timestamps',
      tree(thing('m:\n- 1.10\n- 1e6\n- 1000000.5\n- 1e20\n- -0.0\n- 18446744073709551615\n- 2001-1-2 3:04:05.50')),
      /1\.0000005e\+06/,
    ],
    ['brackets make a blank a string', tree(thing('a: {b: , c: 2001-01-01T10:00:00.50Z}\nd:')), /b: ""/],
    ['a list under an explicit key', tree(thing('? k\n:\n- 1')), /k:\n- 1/],
    ['the later of two nested anchors wins', tree(thing('a: &x {b: &x 1}\nc: *x')), /c: 1/],
    [
      'annotations keep their text',
      tree(thing('', '  annotations: {a: 1.0, b: 010, c: null, config.kubernetes.io/path: p}\n')),
      /"010"/,
    ],
    [
      'lists are flattened',
      tree(all(`kind: XList\nitems: [{kind: A, metadata: {name: b, annotations: {z: -0.0}}}]\n`, thing('')), {
        sortOptions: { order: 'fifo' },
      }),
      /Thing.*"-0"/s,
    ],
    ['duplicate keys', tree(thing('m: {a: 1, a: 2}')), REFUSED],
    ['integer keys', tree(thing('m: {1: a}')), REFUSED],
    ['text after a separator', tree(`${thing('')}--- {}\n`), REFUSED],
  ],
  'strategic merge': [
    [
      'patched items come first',
      tree(pod('{containers: [{name: a}, {name: b}]}'), merge(pod('{containers: [{name: c}, {name: b, image: i}]}'))),
      /c\n.*b\n.*a\n/s,
    ],
    ['a value takes over the old quotes', tree(thing('a: "1"\nb: 1'), merge(thing('a: 2\nb: "2"'))), /a: "2".*b: "2"/s],
    [
      'blanks and repeated keys go',
      tree(
        object('v1 Pod', 'a', 'x:\nz: ~\nspec: {containers: [{name: a, image: p}, {name: a, image: q}]}'),
        merge(pod('{}')),
      ),
      /containers:\n {2}- image: q\n.*\nz: null/,
    ],
    [
      'ports merge on two keys',
      tree(
        pod('{containers: [{name: a, ports: [{containerPort: 53, protocol: UDP}, {containerPort: 80}]}]}'),
        merge(
          pod('{containers: [{name: a, ports: [{containerPort: 53, name: x}, {containerPort: 53, protocol: TCP}]}]}'),
        ),
      ),
      /TCP/,
    ],
    [
      'a long list',
      tree(
        pod(json({ volumes: Array.from({ length: 40 }, (_, n) => ({ name: `v${n % 35}` })) })),
        merge(pod('{volumes: [{name: v3, $patch: delete}, {name: v30, a: b}]}')),
      ),
      /a: b/,
    ],
    [
      'a list is replaced on request',
      tree(pod('{volumes: [{name: a}]}'), merge(pod('{volumes: [{name: b}, {$patch: replace}]}'))),
      /volumes:\n {2}- name: b\n$/,
    ],
    ['an object is deleted', tree(all(pod('{}'), thing('')), merge(`${pod('{}')}$patch: delete`)), /^apiVersion: x/],
    ['an object is not replaced', tree(thing('a: 1'), merge(thing('$patch: replace'))), /^a: 1/],
    [
      'a missing apiVersion becomes null',
      tree('kind: A\nmetadata:\n  name: a\n', merge('kind: A\nmetadata:\n  name: a', { target: { kind: 'A' } })),
      /apiVersion: null/,
    ],
    [
      'null annotations wipe the need for a hash',
      tree('', {
        configMapGenerator: [{ name: 'c' }],
        ...merge(object('v1 ConfigMap', 'c', '', '  annotations: null\n')),
      }),
      /name: c\n/,
    ],
    [
      'a name may change',
      tree(
        all(object('v1 Secret', 's'), pod('{imagePullSecrets: [{name: s}]}')),
        merge(object('v1 Secret', 't'), { target: { kind: 'Secret' }, options: { allowNameChange: true } }),
      ),
      /- name: t/,
    ],
    ['a patch must match', tree(thing(''), merge(pod('{}'))), REFUSED],
  ],
  targets: [
    [
      'a late schema changes the scope of an earlier object',
      tree(thing(''), {
        configMapGenerator: [{ name: 'c' }],
        components: ['c'],
        files: {
          'c/kustomization.yaml': json({ kind: 'Component', resources: ['s'], ...merge(thing('z: 1')) }),
          'c/s/kustomization.yaml': 'openapi: {path: s.json}',
          'c/s/s.json': json({
            paths: {
              '/things': { get: { 'x-kubernetes-group-version-kind': { group: 'x', version: 'v1', kind: 'Thing' } } },
            },
          }),
        },
      }),
      /z: 1/,
    ],
    [
      'a patch that selects nothing notices a duplicate',
      tree(all(thing(''), object('x/v1 Thing', 'b')), {
        patches: [
          ...operations({ op: 'replace', path: '/metadata/name', value: 'b' }).patches,
          { patch: thing(''), target: { kind: 'None' } },
          ...operations({ op: 'replace', path: '/metadata/name', value: 'c' }).patches,
        ],
      }),
      REFUSED,
    ],
    [
      'a dot matches any character',
      tree(
        all(object('v1 X', 'a.b'), object('v1 X', 'a-b'), object('v1 X', 'a-c')),
        merge(thing('z: 1'), { target: { name: 'a.b' } }),
      ),
      /z: 1.*z: 1/s,
    ],
    ['RE2 syntax', tree(thing(''), merge(thing('z: 1'), { target: { name: '(?i)[[:alpha:]]+' } })), /z: 1/],
    [
      'a label set by an earlier patch',
      tree(thing(''), {
        patches: [
          { patch: thing('p: 1'), target: { labelSelector: 'l=v' } },
          { patch: thing('', '  labels: {l: v}\n') },
          { patch: thing('z: 1'), target: { labelSelector: 'l=v,!m' } },
        ],
      }),
      /name: a\nz: 1/,
    ],
  ],
  'JSON patch': [
    [
      'absent keys and negative indexes',
      tree(
        thing('l: [1]'),
        operations(
          { op: 'replace', path: '/z', value: 1 },
          { op: 'add', path: '/l/-1', value: 2 },
          { op: 'copy', from: '/l', path: '/c' },
        ),
      ),
      /- 2.*- 2/s,
    ],
    [
      'annotations always exist',
      tree(thing(''), operations({ op: 'add', path: '/metadata/annotations/a', value: 2000000 })),
      /"2e\+06"/,
    ],
    [
      'but not for patchesJson6902',
      tree(thing(''), {
        patchesJson6902: operations({ op: 'add', path: '/metadata/annotations/a', value: 1 }).patches,
      }),
      REFUSED,
    ],
    [
      'yes is true',
      tree(thing(''), merge('- {op: add, path: /z, value: yes}', { target: { kind: 'Thing' } })),
      /z: true/,
    ],
    [
      'origins make annotations text first',
      tree(
        thing('', '  annotations: {a: 0644}\n'),
        { namespace: 'x' },
        { ...operations({ op: 'add', path: '/z', value: 1 }), buildMetadata: ['originAnnotations'] },
      ),
      /"0644"/,
    ],
  ],
  transformers: [
    [
      'a common label is one node in all its places',
      tree(deployment(), { commonLabels: { app: 'p' } }, { labels: [{ pairs: { app: 'q' } }] }),
      /matchLabels:\n +app: q/,
    ],
    [
      'until a JSON patch parts them',
      tree(
        deployment(),
        { commonLabels: { app: 'p' } },
        { ...operations({ op: 'add', path: '/z', value: 1 }), labels: [{ pairs: { app: 'q' } }] },
      ),
      /matchLabels:\n +app: p/,
    ],
    [
      'subjects follow their accounts',
      tree(
        all(
          object('v1 ServiceAccount', 's'),
          object(
            'rbac.authorization.k8s.io/v1 ClusterRoleBinding',
            'b',
            'subjects: [{kind: ServiceAccount, name: s, namespace: default}, {name: default}, {name: other}]',
          ),
        ),
        { namespace: 'z', namePrefix: 'p-' },
      ),
      /name: p-s\n {2}namespace: z\n- name: default\n {2}namespace: z/,
    ],
    [
      'images chain, and match as patterns',
      tree(pod('{containers: [{image: "aXb/c:1@sha256:f"}, {image: "r:5/d"}], volumes: null}'), {
        images: [
          { name: 'a.b/c', newName: 'e' },
          { name: 'e', newTag: '2' },
          { name: '.*/d', digest: 'sha256:0' },
        ],
      }),
      /e:2\n.*d@sha256:0/,
    ],
    ['replicas', tree(deployment(), { nameSuffix: '-s' }, { replicas: [{ name: 'a', count: 3 }] }), /replicas: 3/],
    [
      'vars keep their type',
      tree(object('v1 Pod', 'a', 'port: 80\nspec: {containers: [{args: [$(P), x$(P), $$(P), $(Q)]}]}'), {
        vars: [{ name: 'P', objref: { apiVersion: 'v1', kind: 'Pod', name: 'a' }, fieldref: { fieldPath: 'port' } }],
      }),
      /- 80\n +- x80\n +- \$\(P\)/,
    ],
    [
      'a narrow field spec displaces a wide one',
      tree(all(thing(''), pod('{}')), {
        namePrefix: 'p-',
        configurations: ['c.yaml'],
        files: { 'c.yaml': 'namePrefix: [{kind: Thing, path: metadata/name}]' },
      }),
      /name: p-a.*name: a/s,
    ],
    [
      "a component's specs may conflict",
      tree('', {
        components: ['c'],
        configurations: ['f.yaml'],
        files: {
          'f.yaml': 'varReference: [{path: data, create: true}]',
          'c/f.yaml': 'varReference: [{path: data, kind: W}]',
          'c/kustomization.yaml': '{kind: Component, configurations: [f.yaml]}',
        },
      }),
      REFUSED,
    ],
    [
      'a generated object has annotations to add to',
      tree('', {
        configMapGenerator: [{ name: 'c' }],
        transformers: [
          builtin('AnnotationsTransformer', {
            annotations: { a: 'b' },
            fieldSpecs: [{ path: 'metadata/annotations' }],
          }),
        ],
      }),
      /a: b/,
    ],
    [
      'a value goes into a path',
      tree(thing('p: /a/b'), {
        transformers: [builtin('ValueAddTransformer', { targets: [{ fieldPath: 'p', filePathPosition: 2 }] })],
      }),
      /\/a\/root\/b/,
    ],
    [
      'a validator must change nothing',
      tree(thing(''), {
        validators: [builtin('PrefixTransformer', { prefix: 'p', fieldSpecs: [{ path: 'metadata/name' }] })],
      }),
      REFUSED,
    ],
    [
      'every transformer is recorded',
      tree(
        thing(''),
        { images: [{ name: 'i' }, { name: 'j' }], labels: [{ pairs: { a: 'b' } }] },
        {
          secretGenerator: [{ name: 's' }],
          namespace: 'x',
          buildMetadata: ['originAnnotations', 'transformerAnnotations', 'managedByLabel'],
        },
      ),
      /ImageTag.*ImageTag/s,
    ],
  ],
  replacements: [
    [
      'the target keeps its type',
      tree(thing('i: 1\ns: "1"\nl: [a]'), replace({ sourceValue: '5' }, ['i', 's', 'z', 'l.1'], { create: true })),
      /i: 5.*s: "5"/s,
    ],
    [
      'patterns and delimiters',
      tree(
        pod('{containers: [{name: web, image: "i:1"}, {name: web2, image: j}]}'),
        replace({ sourceValue: 'z' }, ['spec.containers.[name=web].image'], { delimiter: ':', index: 1 }),
      ),
      /i:z.*j:z/s,
    ],
    [
      'later targets see a changed source',
      tree(
        thing('s: p\nt: q'),
        replace({ source: { name: 'a', fieldPath: 's' } }, ['s', 't'], { delimiter: '-', index: 9 }),
      ),
      /t: q-p-p/,
    ],
    [
      'into JSON in a string',
      tree(thing(`f: '{"b": "<", "a": {"c": 1}}'`), replace({ sourceValue: '2' }, ['f.a.c'])),
      /"c":2.*u003c/,
    ],
    [
      'into YAML in a string',
      tree(
        thing(
          `f: ${json("# top\n\nz: 'p' # line\nl:\n    # head\n    - {a: 1}\n    - b\n    # foot\n\nm: |\n  t\nq: 1 # last\n")}`,
        ),
        replace({ sourceValue: 'v' }, ['f.z', 'f.k'], { create: true }),
      ),
      /z: 'v' # line.*# last\n +k: v/s,
    ],
    ['a missing field', tree(thing(''), replace({ sourceValue: 'v' }, ['z'])), REFUSED],
  ],
  generators: [
    [
      'env files and literals',
      tree('', {
        configMapGenerator: [{ name: 'c', envs: ['e'], literals: ['q="<"'], files: ['k=e'] }],
        files: { e: '\ufeff A="1" \r\n# c\nB\nexport C=1' },
      }),
      /export C/,
    ],
    [
      'long secrets are wrapped',
      tree('', { secretGenerator: [{ name: 's', literals: [`a=${'x'.repeat(60)}`] }] }),
      /a: \|/,
    ],
    [
      'merging reaches references',
      tree(
        pod('{volumes: [{configMap: {name: c}}]}'),
        { namePrefix: 'p-', configMapGenerator: [{ name: 'c', literals: ['a=1'] }] },
        { configMapGenerator: [{ name: 'c', behavior: 'merge', literals: ['b=2'] }] },
      ),
      /name: (p-c-\w{10})\n.*name: \1/s,
    ],
    [
      'the hash sees patches',
      tree('', {
        configMapGenerator: [{ name: 'c' }],
        ...merge(object('v1 ConfigMap', 'c', 'data: {a: -0.0, b: 9007199254740993}')),
      }),
      /a: 0/,
    ],
    ['a numeric key', tree('', { configMapGenerator: [{ name: 'c', literals: ['1=a'] }] }), REFUSED],
  ],
};

/** One base many times over, so that each name in it has many owners. */
function tenants(fields: (index: number) => object) {
  const binding = object(
    'rbac.authorization.k8s.io/v1 RoleBinding',
    'b',
    'subjects: [{kind: ServiceAccount, name: s, namespace: default}]',
  );
  const names = Array.from({ length: 12 }, (_, index) => `t${index}`);
  const files = Object.fromEntries(
    names.map((name, index) => [`${name}/kustomization.yaml`, json({ resources: ['../../layer0'], ...fields(index) })]),
  );
  return tree(
    all(object('v1 ServiceAccount', 's'), pod('{serviceAccountName: s}'), binding),
    {},
    { resources: names, files },
  );
}

CASES.references = [
  [
    'stay in their namespace',
    tenants((index) => ({ namespace: `n${index}` })),
    /name: s\n {2}namespace: n11\n---\napiVersion: rbac/,
  ],
  ['stay with their prefix', tenants((index) => ({ namePrefix: `p${index}-` })), /serviceAccountName: p11-s/],
  [
    'stay with their suffix',
    tenants((index) => ({ namespace: `n${index % 2}`, nameSuffix: `-${index}` })),
    /serviceAccountName: s-11/,
  ],
];

describe.each(Object.entries(CASES))('%s', (_, cases) => {
  test.each(cases)('%s', async (_, files, pattern) => {
    const { ours, theirs } = await buildBoth(await tool('kustomize'), files);
    expect(ours.yaml ?? ours.error).toEqual(pattern === REFUSED ? ours.error : (theirs.yaml ?? theirs.error));
    if (pattern === REFUSED) expect(theirs.error).toBeDefined();
    else expect(ours.yaml).toMatch(pattern);
  });
});

describe('where we differ on purpose', () => {
  const both = async (files) => buildBoth(await tool('kustomize'), files);

  test('a tagSuffix is added once', async () => {
    const { ours, theirs } = await both(
      tree(pod('{containers: [{image: "i:1"}]}'), { images: [{ name: 'i', tagSuffix: '-x' }] }),
    );
    expect(ours.yaml).toBe(theirs.yaml!.replace('i:1-x-x', 'i:1-x'));
  });

  test('a JSON patch leaves large integers exact', async () => {
    const { ours, theirs } = await both(
      tree(thing('big: 9007199254740993'), operations({ op: 'add', path: '/z', value: 1 })),
    );
    expect(ours.yaml).toBe(theirs.yaml!.replace('0992', '0993'));
  });

  test('an env file is not cut short at a long line', async () => {
    const { ours, theirs } = await both(
      tree('', { configMapGenerator: [{ name: 'c', envs: ['e'] }], files: { e: `A=${'x'.repeat(70_000)}\nB=1` } }),
    );
    expect(theirs.yaml).not.toContain('B:');
    expect(ours.error).toContain('e:1: the line is over 64 KiB');
  });
});
