import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { runProgram } from './cli.ts';

export const ROOT = join(import.meta.dirname, '../..');

export function writeFiles(folder: string, files: Record<string, string | Uint8Array>) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
}

/** A folder outside the checkout that lasts for one test, in which `kubeloom`, `zod` and the other `packages` can be imported. */
export function tempProject(files: Record<string, string | Uint8Array> = {}, packages: string[] = []) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'kubeloom-project-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  writeFiles(folder, { 'package.json': '{ "name": "sample-operator", "type": "module" }', ...files });
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(ROOT, join(folder, 'node_modules/kubeloom'));
  for (const name of ['zod', ...packages])
    symlinkSync(join(ROOT, 'node_modules', name), join(folder, 'node_modules', name));
  return folder;
}

/** The compiler's findings in a project's files. They are checked against the source, which needs no declarations built. */
export async function typeErrors(folder: string) {
  const compilerOptions = {
    rootDir: '/',
    declaration: false,
    typeRoots: [join(ROOT, 'node_modules/@types')],
    paths: { kubeloom: [join(ROOT, 'src/index.ts')], 'kubeloom/*': [join(ROOT, 'src/*.ts')] },
  };
  writeFiles(folder, {
    'tsconfig.json': JSON.stringify({ extends: join(ROOT, 'tsconfig.json'), compilerOptions, include: ['**/*.ts'] }),
  });
  const { code, stdout, stderr } = await runProgram(join(ROOT, 'node_modules/.bin/tsc'), ['-p', folder]);
  return code === 0 ? '' : `exit ${code}: ${stdout}${stderr}`;
}
