// Writes the package's JavaScript. It is bundled because every worker and every command pays for each file it loads.
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';

const root = join(import.meta.dirname, '..');
const entriesIn = (folder) =>
  readdirSync(join(root, folder))
    .filter((name) => name.endsWith('.ts'))
    .map((name) => `${folder}/${name}`);

rmSync(join(root, 'dist/chunks'), { recursive: true, force: true });
buildSync({
  absWorkingDir: root,
  entryPoints: [...entriesIn('src'), ...entriesIn('workers'), 'src/cli/main.ts'],
  outdir: 'dist',
  outbase: '.',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  logLevel: 'warning',
});
