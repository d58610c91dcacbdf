// For a long run: SEED=1000 CASES=20000 npx vitest run test/manifests/differential
import { expect, test } from 'vitest';
import { configMap } from '../../support/tree.ts';
import { tool } from '../../support/tools.ts';
import { agree, buildBoth, minimise } from './compare.ts';
import { generateTree } from './kustomizations.ts';

const first = Number(process.env.SEED ?? 0);
const cases = Number(process.env.CASES ?? 120);

test(
  'generated kustomizations build, or fail, as with the kustomize binary',
  { timeout: 300_000 + cases * 1000 },
  async () => {
    const binary = await tool('kustomize');
    let built = 0;
    for (let seed = first; seed < first + cases; seed++) {
      const files = generateTree(seed);
      const { ours, theirs } = await buildBoth(binary, files);
      if (theirs.yaml) built++;
      if (agree({ ours, theirs })) continue;
      const small = await minimise(files, async (candidate) => !agree(await buildBoth(binary, candidate)));
      const both = await buildBoth(binary, small);
      expect.fail(`Seed ${seed}: ${JSON.stringify({ files: small, ...both }, null, 2)}`);
    }
    expect(built).toBeGreaterThan(cases / 2);
  },
);

test('a patch that matches nothing still refuses two objects that a rename has made alike', async () => {
  const { ours, theirs } = await buildBoth(await tool('kustomize'), {
    'root/cm.yaml': configMap('a'),
    'root/kustomization.yaml': `resources: [cm.yaml]
configMapGenerator: [{name: b}]
patches:
- {target: {kind: ConfigMap}, patch: '[{"op": "replace", "path": "/metadata/name", "value": "same"}]'}
- {target: {name: none}, patch: '{kind: Any, metadata: {name: any}}'}`,
  });
  expect([ours.error, theirs.error]).toEqual([expect.stringContaining('same'), expect.stringContaining('same')]);
});

test('entries find their objects among many of one name, also after these have moved', async () => {
  const tenants = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i', 'j'];
  const set = (path, value) => JSON.stringify([{ op: 'add', path, value }]);
  const base = `${configMap('app.x')}---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app.x, labels: {role: main}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: app.x}, spec: {serviceAccountName: app.x}}`;
  const { ours, theirs } = await buildBoth(await tool('kustomize'), {
    'base/r.yaml': base,
    'base/kustomization.yaml': 'resources: [r.yaml]',
    ...Object.fromEntries(
      tenants.map((name) => [
        `${name}/kustomization.yaml`,
        `{resources: [../base], namespace: t${name}, namePrefix: ${name}-}`,
      ]),
    ),
    'root/kustomization.yaml': JSON.stringify({
      resources: tenants.map((name) => `../${name}`),
      patches: tenants.flatMap((name) => [
        { target: { name: 'app.x', namespace: `t${name}` }, patch: set('/first', name) },
        { target: { kind: 'ConfigMap', namespace: `t${name}` }, patch: set('/metadata/namespace', `u${name}`) },
        { target: { namespace: `u${name}` }, patch: set('/moved', name) },
        { target: { labelSelector: 'role=main', namespace: 'default' }, patch: set(`/all-${name}`, 1) },
      ]),
      replacements: tenants.map((name) => ({
        source: { kind: 'ConfigMap', namespace: `u${name}` },
        targets: [{ select: { kind: 'Pod', namespace: `t${name}` }, fieldPaths: ['first'] }],
      })),
    }),
  });
  expect(theirs.yaml).toContain('first: j-app.x');
  expect(ours).toEqual(theirs);
});
