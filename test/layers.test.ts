import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const root = join(import.meta.dirname, '..');

/** Imports point down this list. The two folders of one line never import each other. */
const LAYERS = [
  [/^src\/([^/]+\.ts$|cli\/|testing\/)/],
  [/^src\/main\//, /^workers\//],
  [/^src\/manifests\//],
  [/^src\/client\//],
  [/^src\/shared\//],
  [/^src\/(api|kinds)\//],
];

const files = ['src', 'workers']
  .flatMap((folder) => readdirSync(join(root, folder), { recursive: true }).map((name) => join(folder, String(name))))
  .filter((path) => path.endsWith('.ts'))
  .map((path) => ({ path, text: readFileSync(join(root, path), 'utf8') }));

function placeOf(path) {
  const layer = LAYERS.findIndex((folders) => folders.some((folder) => folder.test(path)));
  return { layer, side: LAYERS[layer]?.findIndex((folder) => folder.test(path)) };
}

const importsOf = ({ path, text }) =>
  [...text.matchAll(/(?:from|import\(?) ?'(\.[^']+)'/g)].map(([, target]) => join(dirname(path), target));

test('every file is in a layer, and imports point down', () => {
  const edges = files.flatMap((file) => importsOf(file).map((target) => [file.path, target]));
  expect(edges.length).toBeGreaterThan(files.length);
  const wrong = edges.filter(([from, to]) => {
    const [source, target] = [placeOf(from), placeOf(to)];
    return (
      source.layer < 0 || target.layer < source.layer || (target.layer === source.layer && target.side !== source.side)
    );
  });
  expect(wrong.map((edge) => edge.join(' -> '))).toEqual([]);
});

test('only src/shared uses Atomics', () => {
  const folders = files.filter(({ text }) => /\bAtomics\./.test(text)).map(({ path }) => dirname(path));
  expect([...new Set(folders)]).toEqual(['src/shared']);
});
