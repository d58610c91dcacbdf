import { readFileSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { KustomizeOptions } from '../../manifests/kustomize/options.ts';
import { countLines, nextDocument, type Input } from '../../manifests/schema/validation/documents.ts';
import {
  isManifestFile,
  KUSTOMIZATION_FILES,
  walkFolders,
  type Folder,
} from '../../manifests/schema/validation/manifest-files.ts';
import { readYaml } from '../../manifests/yaml/read.ts';
import { usageError } from '../command.ts';

export interface Work {
  input: Input;
  /** What it costs, in bytes of YAML. */
  weight: number;
}

/** A file is cut into parts of about this size, so that several threads can share it. */
const PART_BYTES = 4 * 2 ** 20;
const KUSTOMIZATION_WEIGHT = 256 * 2 ** 10;

function* parts(path: string, content: Buffer, discovered: boolean): Generator<Work> {
  // Shared memory reaches a worker without a copy, however many tasks refer to it.
  const bytes = Buffer.from(new SharedArrayBuffer(content.length));
  content.copy(bytes);
  for (let start = 0, line = 1; start < bytes.length;) {
    const end = nextDocument(bytes, start + PART_BYTES);
    yield {
      input: { type: 'file', path, discovered, part: { bytes: bytes.subarray(start, end), line } },
      weight: end - start,
    };
    if (end < bytes.length) line += countLines(bytes, start, end);
    start = end;
  }
}

function* fileWork(path: string, discovered: boolean): Generator<Work> {
  const stats = statSync(path);
  // A pipe can be read only once, and an input may be needed twice.
  if (stats.isFile() && stats.size <= 2 * PART_BYTES)
    yield { input: { type: 'file', path, discovered }, weight: stats.size };
  else yield* parts(path, readFileSync(path), discovered);
}

const kustomizationIn = (folder: Folder): string | undefined =>
  KUSTOMIZATION_FILES.find((name) => folder.files.includes(name));

/** A component is only a part of the kustomizations that use it. */
function isComponent(file: string): boolean {
  try {
    return readYaml(readFileSync(file)).some(({ value }) => (value as { kind?: unknown }).kind === 'Component');
  } catch {
    // The build says what is wrong with the file.
    return false;
  }
}

const isWithin = (folder: Folder | undefined, test: (folder: Folder) => unknown): boolean =>
  folder !== undefined && (Boolean(test(folder)) || isWithin(folder.parent, test));

const isChart = (folder: Folder): boolean => folder.files.includes('Chart.yaml');

const build = (path: string, file: string, options: KustomizeOptions): Work => ({
  input: { type: 'kustomization', path, file, options },
  weight: KUSTOMIZATION_WEIGHT,
});

/** Files in or below a kustomization's folder may be patches, and a chart's are templates, so neither is read alone. */
function* folderWork(root: string, options: KustomizeOptions): Generator<Work> {
  for (const folder of walkFolders(root)) {
    const kustomization = kustomizationIn(folder);
    if (kustomization) {
      const file = join(folder.path, kustomization);
      if (!folder.parent || !isComponent(file)) yield build(folder.path, file, options);
    } else if (!isWithin(folder, (outer) => kustomizationIn(outer) ?? isChart(outer))) {
      for (const name of folder.files.filter(isManifestFile)) yield* fileWork(join(folder.path, name), true);
    }
  }
}

/** What the operands of the command stand for, in order. */
export async function findWork(paths: string[], options: KustomizeOptions): Promise<Work[]> {
  const work: Work[] = [];
  for (const path of new Set(paths)) {
    let found: Iterable<Work>;
    if (path === '-') found = parts('<stdin>', Buffer.concat(await process.stdin.toArray()), false);
    else {
      const stats = statSync(path, { throwIfNoEntry: false });
      if (!stats) throw usageError(`There is no file or folder ${path}.`);
      if (stats.isDirectory()) found = folderWork(path, options);
      else if (KUSTOMIZATION_FILES.includes(basename(path))) found = [build(dirname(path), path, options)];
      else found = fileWork(path, false);
    }
    for (const item of found) work.push(item);
  }
  return work;
}
