// Builds the roots in a JSON file on a pool, and writes each result to a numbered file beside it.
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ManifestPool, type KustomizeOptions } from 'kubeloom/manifests';

const list = process.argv[2];
const roots = JSON.parse(readFileSync(list, 'utf8')) as { dir: string; options: KustomizeOptions }[];
const pool = new ManifestPool();
await Promise.all(
  roots.map(async ({ dir, options }, i) => {
    writeFileSync(join(dirname(list), `${i}.yaml`), await pool.kustomize(dir, { ...options, output: 'bytes' }));
  }),
);
await pool.close();
