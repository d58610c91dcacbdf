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
