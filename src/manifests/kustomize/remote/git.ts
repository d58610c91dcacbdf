import { mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runProgram } from './program.ts';
import type { RepoSpec } from './repo-spec.ts';

interface Clone {
  /** The real path of the working tree. */
  directory: string;
  dispose(): Promise<void>;
}

/** Git sets these for its hooks. Inherited, they would make us check out into the user's own repository. */
const REPOSITORY_VARIABLE =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|PREFIX|QUARANTINE_PATH)$/;

/** Checks one commit out into a temporary folder, with the user's git and so with their credentials. */
export async function cloneRepo({ url, ref, submodules, timeout }: RepoSpec): Promise<Clone> {
  const directory = await realpath(await mkdtemp(join(tmpdir(), 'kubeloom-git-')));
  const dispose = (): Promise<void> => rm(directory, { recursive: true, force: true });
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLE.test(name)));
  const git = (...args: string[]): Promise<Buffer> =>
    runProgram(`clone ${url} at ${ref || 'HEAD'}`, 'git', args, { cwd: directory, env, timeout });
  try {
    await git('init');
    // Submodules with relative URLs are resolved against origin.
    await git('remote', 'add', '--', 'origin', url);
    await git('fetch', '--depth=1', '--', url, ref || 'HEAD');
    await git('checkout', 'FETCH_HEAD');
    if (submodules) await git('submodule', 'update', '--init', '--recursive');
    return { directory, dispose };
  } catch (error) {
    await dispose();
    throw error;
  }
}
