import { exec } from 'node:child_process';
import { cp, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';

export interface Vendored {
  fileName: string;
  archive: Buffer;
  /** The ranges that kubeloom itself is built and tested with. */
  versions: Record<string, string>;
}

/** Packs the running kubeloom. A project that carries the archive installs anywhere, in a Docker build too. */
export async function packSelf(): Promise<Vendored> {
  const path = createRequire(import.meta.url).resolve('kubeloom/package.json');
  // Packing runs `prepare`, which needs the sources, and an installed copy has none.
  const { scripts: _, ...manifest } = JSON.parse(await readFile(path, 'utf8')) as {
    scripts?: object;
    version: string;
    dependencies: Record<string, string>;
    devDependencies: Record<string, string>;
  };
  const stage = await mkdtemp(join(tmpdir(), 'kubeloom-pack-'));
  try {
    await writeFile(join(stage, 'package.json'), JSON.stringify(manifest, undefined, 2));
    for (const name of ['dist', 'LICENSE']) await cp(join(dirname(path), name), join(stage, name), { recursive: true });
    await promisify(exec)('npm pack --loglevel=error --dry-run=false --pack-destination=.', { cwd: stage });
    const fileName = `kubeloom-${manifest.version}.tgz`;
    return {
      fileName,
      archive: await readFile(join(stage, fileName)),
      versions: { ...manifest.devDependencies, ...manifest.dependencies },
    };
  } finally {
    await rm(stage, { recursive: true, force: true });
  }
}
