import { execFile } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, relative } from 'node:path';
import { promisify } from 'node:util';
import { buildSync } from 'esbuild';

const BENCH = join(import.meta.dirname, '..');
const PEERS = join(BENCH, 'peers');

/** Outside the checkout, so that every checkout shares the slow compiles. */
export const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'kubeloom', 'bench');

/** A peer cannot be built on this machine. The harness says so and goes on without it. */
export class MissingTool extends Error {}

export interface Built {
  command: string[];
  version: string;
}

async function tool(name: string, args: string[], cwd?: string, env?: NodeJS.ProcessEnv): Promise<string> {
  try {
    const { stdout } = await promisify(execFile)(name, args, { cwd, env: { ...process.env, ...env } });
    return stdout.trim();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') throw new MissingTool(`${name} is not on the PATH`);
    throw error;
  }
}

/** Builds the main package `bench/peers/go/NAME`. Its version is that of `module`, the library under test. */
export async function goPeer(name: string, module: string): Promise<Built> {
  const cwd = join(PEERS, 'go');
  const binary = join(CACHE, 'go', name);
  await tool('go', ['build', '-buildvcs=false', '-o', binary, `./${name}`], cwd);
  const version = await tool('go', ['list', '-m', '-f', '{{.Version}}', module], cwd);
  return { command: [binary], version: `${version.slice(1)} (${await tool('go', ['env', 'GOVERSION'], cwd)})` };
}

/** Builds the crate `bench/peers/NAME`, whose binary is `NAME-peer`, in a copy that takes its lock file and `target`. */
export async function rustPeer(name: string, crate: string): Promise<Built> {
  const cwd = join(CACHE, name);
  // Cargo goes by timestamps, so a file that has not changed is left alone.
  const differs = (from: string, to: string): boolean =>
    !existsSync(to) || statSync(from).isDirectory() || !readFileSync(from).equals(readFileSync(to));
  cpSync(join(PEERS, name), cwd, { recursive: true, filter: differs });
  await tool('cargo', ['build', '--release', '--quiet'], cwd, { CARGO_TARGET_DIR: 'target' });
  const version = (await tool('cargo', ['pkgid', crate], cwd)).split('@').at(-1);
  const compiler = (await tool('rustc', ['--version'], cwd)).split(' ', 2).join(' ');
  return { command: [join(cwd, 'target/release', `${name}-peer`)], version: `${version} (${compiler})` };
}

/** Installs the requirements of `bench/peers/NAME`, the first of which is the library under test, for its `main.py`. */
export async function pythonPeer(name: string): Promise<Built> {
  const requirements = join(PEERS, name, 'requirements.txt');
  const python = join(CACHE, name, 'bin/python');
  if (!existsSync(python)) await tool('python3', ['-m', 'venv', join(CACHE, name)]);
  await tool(python, ['-m', 'pip', 'install', '--quiet', '-r', requirements]);
  const version = /==(\S+)/.exec(readFileSync(requirements, 'utf8'))?.[1];
  return {
    command: [python, join(PEERS, name, 'main.py')],
    version: `${version} (${await tool(python, ['--version'])})`,
  };
}

/**
 * Compiles each `.ts` file of a folder of bench/ to its own `.js` file, so that no timed process pays for a loader,
 * and gives the folder that they are in. That stays inside the package, where `kubeloom` resolves to `dist/`.
 */
export function buildScripts(folder: string): string {
  const outdir = join(BENCH, '.build', relative(BENCH, folder));
  buildSync({
    entryPoints: readdirSync(folder)
      .filter((name) => name.endsWith('.ts'))
      .map((name) => join(folder, name)),
    outdir,
    bundle: true,
    packages: 'external',
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
  });
  return outdir;
}
