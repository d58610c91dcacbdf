// A built object has no lines of its own, so each finding is traced back to the file that most likely wrote its field.
import { readFileSync } from 'node:fs';
import { isAbsolute, relative } from 'node:path';
import { kustomize } from '../../kustomize/kustomize.ts';
import { readYaml, type YamlDocument } from '../../yaml/read.ts';
import type { Entry, Input, Place } from './documents.ts';
import { fieldsOf, isObject, own, textOf, type JsonObject } from './json-value.ts';
import type { FieldPath } from './report.ts';

interface Written {
  file: string;
  document: YamlDocument;
  name: string;
}

const metadataOf = ({ metadata }: JsonObject, field: 'name' | 'namespace'): string => textOf(fieldsOf(metadata)[field]);

function documentsIn(file: string): YamlDocument[] {
  try {
    return readYaml(readFileSync(file));
  } catch {
    // A generator's data is not YAML, and a remote base is gone by now.
    return [];
  }
}

/** The resources and patches in the files that a build read. */
class WrittenObjects {
  /** By kind and name, then by namespace. */
  readonly #objects = new Map<string, Map<string, Written[]>>();
  readonly #nameLengths = new Set<number>();

  constructor(files: Iterable<string>) {
    for (const file of files) {
      for (const document of documentsIn(file)) {
        if (isObject(document.value)) this.#add(file, document, document.value);
      }
    }
  }

  #add(file: string, document: YamlDocument, object: JsonObject): void {
    const name = metadataOf(object, 'name');
    const namespace = metadataOf(object, 'namespace');
    const key = `${textOf(object.kind)} ${name}`;
    if (!this.#objects.has(key)) this.#objects.set(key, new Map());
    const namesakes = this.#objects.get(key)!;
    if (!namesakes.has(namespace)) namesakes.set(namespace, []);
    namesakes.get(namespace)!.push({ file, document, name });
    this.#nameLengths.add(name.length);
  }

  /** Those that a built object may come from. Prefixes and suffixes only add to a name. */
  *sourcesOf(built: JsonObject): Generator<Written> {
    const name = metadataOf(built, 'name');
    const namespace = metadataOf(built, 'namespace');
    for (const length of this.#nameLengths) {
      for (let start = 0; start + length <= name.length; start++) {
        const namesakes = this.#objects.get(`${textOf(built.kind)} ${name.slice(start, start + length)}`);
        if (!namesakes) continue;
        // If none was written in the object's namespace, the build has moved it there.
        for (const each of namesakes.has(namespace) ? new Set([namespace, '']) : namesakes.keys()) {
          yield* namesakes.get(each) ?? [];
        }
      }
    }
  }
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
  let written: WrittenObjects | undefined;

  const placeOf = (object: JsonObject, keys: FieldPath): Place => {
    let best: (Written & ReturnType<typeof follow>) | undefined;
    for (const candidate of (written ??= new WrittenObjects(files)).sourcesOf(object)) {
      const match = { ...candidate, ...follow(object, candidate.document.value, keys) };
      // The longest name that fits is the object's own.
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
