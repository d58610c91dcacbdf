import { readdirSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';

export const KUSTOMIZATION_FILES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

export interface Folder {
  path: string;
  /** The names of its files. */
  files: string[];
  parent: Folder | undefined;
}

/** The extensions that kubectl reads in a folder. */
export const isManifestFile = (name: string): boolean => /^[^.].*\.(ya?ml|json)$/.test(name);

/** A folder and those below it, parents first and in order of name, without hidden ones and `node_modules`. */
export function* walkFolders(path: string, parent?: Folder, seen = new Set<string>()): Generator<Folder> {
  // Links may lead in circles.
  const real = realpathSync(path);
  if (seen.has(real)) return;
  seen.add(real);
  const folder: Folder = { path, files: [], parent };
  const below: string[] = [];
  for (const entry of readdirSync(path, { withFileTypes: true })) {
    const target = entry.isSymbolicLink() ? statSync(join(path, entry.name), { throwIfNoEntry: false }) : entry;
    if (target?.isFile()) folder.files.push(entry.name);
    else if (target?.isDirectory() && !entry.name.startsWith('.') && entry.name !== 'node_modules')
      below.push(entry.name);
  }
  folder.files.sort();
  yield folder;
  for (const name of below.sort()) yield* walkFolders(join(path, name), folder, seen);
}

/** A file itself, or the manifest files in and below a folder. */
export const manifestFilesAt = (path: string): string[] =>
  statSync(path).isDirectory()
    ? [...walkFolders(path)].flatMap((folder) =>
        folder.files.filter(isManifestFile).map((name) => join(folder.path, name)),
      )
    : [path];
