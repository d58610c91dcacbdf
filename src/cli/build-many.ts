import { mkdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { messageOf } from '../api/errors.ts';
import { ManifestPool } from '../main/pool/manifest-pool.ts';
import type { KustomizeOptions } from '../manifests/kustomize/options.ts';
import { redactUrls } from '../manifests/kustomize/remote/redact.ts';
import { parseRepoSpec } from '../manifests/kustomize/remote/repo-spec.ts';
import { usageError } from './command.ts';

/** A root's path from the current folder, without any way up. It does not depend on the other roots. */
function outputName(root: string): string {
  const repo = parseRepoSpec(root);
  const path = repo ? `${repo.url.replace(/^\w+:\/\/|[^/]*@/g, '')}/${repo.path}/${repo.ref}` : relative('.', root);
  const parts = path.split(repo ? /[/\\:]/ : /[/\\]/).filter((part) => !['', '.', '..'].includes(part));
  return `${parts.join('/') || basename(resolve(root))}.yaml`;
}

/** Builds each root into its own file, and gives the exit code. The file of a root that fails is left as it was. */
export async function buildMany(
  roots: string[],
  outDir: string,
  options: KustomizeOptions,
  workers?: number,
): Promise<number> {
  const rootByFile = new Map<string, string>();
  for (const root of roots) {
    const file = join(outDir, outputName(root));
    const other = rootByFile.get(file) ?? root;
    if (resolve(other) !== resolve(root))
      throw usageError(redactUrls(`${other} and ${root} would both be written to ${file}.`));
    rootByFile.set(file, root);
  }

  const progress = new Progress(rootByFile.size);
  const pool = new ManifestPool({ workers });
  const build = async ([file, root]: [string, string]): Promise<void> => {
    const onWarning = (message: string): void => progress.say(`# Warning: ${redactUrls(root)}: ${message}`);
    try {
      const yaml = await pool.kustomize(root, { ...options, output: 'bytes', onWarning });
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, yaml);
      progress.built++;
    } catch (error) {
      progress.failed++;
      progress.say(`Error: ${redactUrls(root)}: ${messageOf(error)}`);
    }
    progress.draw();
  };
  progress.draw();
  await Promise.all([...rootByFile].map(build));
  progress.finish(outDir);
  await pool.close();
  return progress.failed > 0 ? 1 : 0;
}

/** Messages on stderr, above a status line if that is a terminal. */
class Progress {
  built = 0;
  failed = 0;
  readonly #total: number;
  readonly #start = performance.now();
  readonly #erase = process.stderr.isTTY ? '\r\x1b[K' : '';

  constructor(total: number) {
    this.#total = total;
  }

  say(line: string): void {
    console.error(this.#erase + line);
  }

  draw(): void {
    if (this.#erase) process.stderr.write(`${this.#erase}Building: ${this.#counts()}`);
  }

  finish(outDir: string): void {
    this.say(`Built into ${outDir}: ${this.#counts()} (${((performance.now() - this.#start) / 1000).toFixed(1)} s)`);
  }

  #counts(): string {
    return `${this.built} of ${this.#total}${this.failed > 0 ? `, ${this.failed} failed` : ''}`;
  }
}
