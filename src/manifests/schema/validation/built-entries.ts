// A built object has no lines of its own, so each finding is traced back to the file that most likely wrote its field.
import { readFileSync } from 'node:fs';
import { isAbsolute, relative } from 'node:path';
import { kustomize } from '../../kustomize/kustomize.ts';
import { readYaml, type YamlDocument } from '../../yaml/read.ts';
import type { Entry, Input, Place } from './documents.ts';
import { isObject, own, type JsonObject } from './json-value.ts';
import type { FieldPath } from './report.ts';

interface Written {
  file: string;
  document: YamlDocument;
  name: string;
}

function nameOf({ metadata }: JsonObject): string {
  return isObject(metadata) && typeof metadata.name === 'string' ? metadata.name : '';
}

/** The resources and patches in the files that a build read, by kind. */
function writtenIn(files: Iterable<string>): Map<unknown, Written[]> {
  const byKind = new Map<unknown, Written[]>();
  for (const file of files) {
    let documents: YamlDocument[];
    try {
      documents = readYaml(readFileSync(file));
    } catch {
      // A generator's data is not YAML, and a remote base is gone by now.
      continue;
    }
    for (const document of documents) {
      const { value } = document;
      if (!isObject(value)) continue;
      if (!byKind.has(value.kind)) byKind.set(value.kind, []);
      byKind.get(value.kind)!.push({ file, document, name: nameOf(value) });
    }
  }
  return byKind;
}

/** How far a written object has the built one's field, and whether it has the same value there. */
function follow(built: unknown, written: unknown, keys: FieldPath): { path: FieldPath; score: number } {
  const path: FieldPath = [];
  for (const key of keys) {
    let step = key;
    built = typeof built === 'object' && built ? own(built as JsonObject, String(key)) : undefined;
    // A patch lists only the items that it changes, so they are matched by name.
    if (Array.isArray(written) && isObject(built) && built.name !== undefined) {
      const { name } = built;
      step = written.findIndex((item) => isObject(item) && item.name === name);
    }
    written = typeof written === 'object' && written ? own(written as JsonObject, String(step)) : undefined;
    if (written === undefined) return { path, score: path.length };
    path.push(step);
  }
  return { path, score: path.length + Number(written === built) };
}

export async function builtEntries(input: Input & { type: 'kustomization' }): Promise<Entry[]> {
  const files = new Set<string>();
  const objects = await kustomize(input.path, {
    ...input.options,
    output: 'objects',
    onRead: (path) => files.add(path),
  });
  let written: Map<unknown, Written[]> | undefined;

  const placeOf = (object: JsonObject, keys: FieldPath): Place => {
    const builtName = nameOf(object);
    let best: (Written & ReturnType<typeof follow>) | undefined;
    for (const candidate of (written ??= writtenIn(files)).get(object.kind) ?? []) {
      // Prefixes and suffixes only add to a name, and the longest name that fits is the object's own.
      if (!builtName.includes(candidate.name)) continue;
      const match = { ...candidate, ...follow(object, candidate.document.value, keys) };
      if (!best || (match.score - best.score || match.name.length - best.name.length) > 0) best = match;
    }
    if (!best) return { file: input.file, line: 1 };
    return {
      file: isAbsolute(input.path) ? best.file : relative('.', best.file),
      line: best.document.lineOf(best.path),
    };
  };
  return (objects as unknown as JsonObject[]).map((object) => ({ object, placeOf: (keys) => placeOf(object, keys) }));
}
