import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { kubeloom } from '../support/cli.ts';
import { manifestsIn } from '../support/deployed.ts';
import { tempProject, typeErrors } from '../support/project.ts';

// Installing and running the project is in test/package.
test('a project with a kind of the user’s choice compiles and generates', async () => {
  const folder = tempProject();
  expect(
    await kubeloom(['init', 'new/policies', '--group', 'acme.dev', '--kind', 'Policy'], { cwd: folder }),
  ).toMatchObject({ code: 0 });
  const cwd = join(folder, 'new/policies');
  const { dependencies } = JSON.parse(readFileSync(join(cwd, 'package.json'), 'utf8'));
  expect(existsSync(join(cwd, dependencies.kubeloom.replace('file:', '')))).toBe(true);
  expect(readFileSync(join(cwd, 'test/operator.test.ts'), 'utf8')).toContain("import { test } from 'node:test';");
  expect(await typeErrors(folder)).toBe('');
  expect(await kubeloom(['generate', 'src/operator.ts'], { cwd })).toMatchObject({ code: 0 });
  expect(manifestsIn(join(cwd, 'deploy/crds.yaml'))[0].metadata.name).toBe('policies.acme.dev');
});

test('nothing is written where a file would be replaced', async () => {
  const cwd = tempProject({ 'mine/README.md': 'mine' });
  expect(await kubeloom(['init', 'mine'], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('README.md'),
  });
  expect(readFileSync(join(cwd, 'mine/README.md'), 'utf8')).toBe('mine');
  expect(existsSync(join(cwd, 'mine/package.json'))).toBe(false);
});

test.each([[[]], [['My Operator']], [['a', '--group', 'nodot']], [['a', '--kind', "A'"]], [['a', '--plural', 'As']]])(
  'init %j is a usage error',
  async (args) => {
    expect((await kubeloom(['init', ...args], { cwd: tempProject() })).code).toBe(2);
  },
);

test.each(['init', 'run', 'generate', 'types'])('%s --help has an example', async (name) => {
  expect(await kubeloom([name, '--help'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`Examples:\n  kubeloom ${name} `),
  });
});
