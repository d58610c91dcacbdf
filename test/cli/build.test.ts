import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, kubeloom, runProgram } from '../support/cli.ts';
import { sameBuild } from '../support/same-build.ts';
import { tool } from '../support/tools.ts';
import { configMap, tempTree } from '../support/tree.ts';

const ROLE = 'apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: System:Reader\n';
const FILES = {
  'kustomization.yaml': 'resources: [all.yaml]',
  'all.yaml': [configMap('z', 'One'), configMap('a'), ROLE].join('---\n'),
  'one/kustomization.yaml': 'resources: [cm.yaml]\nnamespace: one',
  'one/cm.yaml': [configMap('a'), ROLE].join('---\n'),
  'outside/kustomization.yaml': 'resources: [../all.yaml]',
  'apps/two/kustomization.yaml': 'bases: [../../one]\nnamePrefix: two-',
};

const contentsOf = (folder) =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true, encoding: 'utf8' })
      .filter((path) => statSync(join(folder, path)).isFile())
      .map((path) => [path, readFileSync(join(folder, path), 'utf8')]),
  );

test.each([
  ['', 0],
  ['one --enable-managedby-label', 0],
  ['--enable-managedby-label=false --enable-helm=true --enable-alpha-plugins --enable-exec one', 0],
  ['--reorder none', 0],
  ['outside --load-restrictor=LoadRestrictionsNone', 0],
  ['outside', 1],
  ['missing', 1],
  ['all.yaml', 1],
  ['one apps/two', 1],
  ['--reorder=random', 1],
  ['--load-restrictor none', 1],
  ['-o missing/out.yaml', 1],
])('build %s prints and exits as kustomize does', async (line, code) => {
  const { stderr } = await sameBuild(line.split(' ').filter(Boolean), { cwd: tempTree(FILES), code });
  expect(stderr).toMatch(code === 0 ? /^$/ : /^Error: /);
});

test.each([
  ['.', ''],
  ['one', ''],
  ['.', 'out.yaml'],
])('-o writes the same files for %s into "%s"', async (root, file) => {
  const [cwd, ours, theirs] = [tempTree(FILES), tempTree(), tempTree()];
  expect(await kubeloom(['build', root, '-o', join(ours, file)], { cwd })).toMatchObject({ code: 0, stdout: '' });
  await runProgram(await tool('kustomize'), ['build', root, '-o', join(theirs, file)], { cwd });
  expect(contentsOf(ours)).toEqual(contentsOf(theirs));
});

test.each([
  ['leaves the folder', [configMap('a'), configMap('/../../escaped')]],
  ["is another object's", [configMap('a'), configMap('A')]],
])('-o writes nothing if a file name %s', async (_, objects) => {
  const [cwd, out] = [tempTree({ ...FILES, 'all.yaml': objects.join('---\n') }), tempTree()];
  expect(await kubeloom(['build', '-o', out], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Cannot write'),
  });
  expect(readdirSync(out)).toEqual([]);
});

test('--out-dir builds every root that can be built, and says which failed', async () => {
  const cwd = tempTree(FILES);
  const { code, stdout, stderr } = await kubeloom(
    ['build', 'outside', 'one', './one/', 'apps/two', '--out-dir', 'out'],
    { cwd },
  );
  expect([code, stdout]).toEqual([1, '']);
  expect(stderr).toMatch(/^Error: outside: /m);
  expect(stderr).toMatch(/^# Warning: apps\/two: .*bases/m);
  expect(stderr).toContain('2 of 3, 1 failed');
  expect(stderr).not.toContain('\r');
  expect(contentsOf(join(cwd, 'out'))).toEqual({
    'one.yaml': (await sameBuild(['one'], { cwd })).stdout,
    'apps/two.yaml': (await sameBuild(['apps/two'], { cwd })).stdout,
  });
});

test('--out-dir keeps its files inside the folder, and refuses two roots with one file', async () => {
  const cwd = join(tempTree(FILES), 'apps');
  expect((await kubeloom(['build', '../one', '--out-dir', 'out'], { cwd })).code).toBe(0);
  expect(existsSync(join(cwd, 'out/one.yaml'))).toBe(true);
  const { stderr } = await kubeloom(['build', '../one', 'one', '--out-dir', 'out'], { cwd });
  expect(stderr).toContain('would both be written to');
});

test('a large output arrives whole through a slow pipe, and a reader may stop early', async () => {
  const cwd = tempTree({ ...FILES, 'all.yaml': `${configMap('big')}data:\n  a: ${'x'.repeat(500_000)}\n` });
  const pipe = (reader) =>
    runProgram('sh', ['-c', `("$0" "$1" build; echo $? >&2) | ${reader}`, process.execPath, CLI], { cwd });
  expect((await pipe('(sleep 0.5; cat)')).stdout).toBe((await sameBuild([], { cwd })).stdout);
  expect(await pipe('head -n 1')).toEqual({ code: 0, stdout: 'apiVersion: v1\n', stderr: '0\n' });
});
