import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { CLI, kubeloom } from '../support/cli.ts';

test('--version prints the version of the package', async () => {
  expect(await kubeloom(['--version'])).toEqual({ code: 0, stdout: `${manifest.version}\n`, stderr: '' });
});

test('every command has an example, its own help, and a usage error for an unknown flag', async () => {
  const { code, stdout } = await kubeloom(['--help']);
  expect(code).toBe(0);
  for (const [, name] of stdout.split('Options:')[0].matchAll(/^ {2}(\w+)/gm)) {
    expect(stdout).toMatch(new RegExp(`Examples:[^]*kubeloom ${name}`));
    const [help, wrong] = await Promise.all([kubeloom([name, '--help']), kubeloom([name, '--nonsense'])]);
    expect(help).toMatchObject({ code: 0, stdout: expect.stringMatching(`Examples:[^]*kubeloom ${name}`) });
    expect(wrong).toMatchObject({ code: name === 'build' ? 1 : 2, stderr: expect.stringContaining('--nonsense') });
  }
});

test.each([[[]], [['constructor']]])('the arguments %j are a usage error', async (args) => {
  expect(await kubeloom(args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('Usage:') });
});

test('a closed pipe is no error', async () => {
  const child = spawn(process.execPath, [CLI, '--help']);
  child.stdout.destroy();
  expect(await Promise.all([text(child.stderr), once(child, 'exit')])).toEqual(['', [0, null]]);
});
