// Reads the objects of a file or of a kustomization, and says where each field of them was written.
import { readFileSync } from 'node:fs';
import { KubeloomError, messageOf } from '../../../api/errors.ts';
import type { KustomizeOptions } from '../../kustomize/options.ts';
import { readYaml } from '../../yaml/read.ts';
import { listItems } from './lists.ts';
import type { FieldPath } from './report.ts';

/** A unit of work. It is plain data, so that any thread can read it. */
export type Input =
  | {
      type: 'file';
      path: string;
      /** Found in a folder, where YAML that is no manifest is to be expected. */
      discovered?: boolean;
      /** In place of the file: standard input, or some whole documents of a large file. */
      part?: { bytes: Uint8Array; line: number };
    }
  | { type: 'kustomization'; path: string; file: string; options: KustomizeOptions };

export interface Place {
  file: string;
  line: number;
}

export interface Entry {
  object: unknown;
  placeOf(keys: FieldPath): Place;
}

/** Gives the objects of one document, which is parsed on each call, or why it cannot be read. */
export type Document = () => Entry[] | Unreadable;

export interface Unreadable extends Place {
  message: string;
}

const NEWLINE = 10;

/** Where the first document that starts after `from` does. As in kubectl, every line that starts with `---` parts two. */
export function nextDocument(bytes: Buffer, from: number): number {
  for (let at = bytes.indexOf('\n---', from); at >= 0; at = bytes.indexOf('\n---', at + 1)) {
    if (at + 4 === bytes.length || bytes[at + 4] <= 32) return at + 1;
  }
  return bytes.length;
}

export function countLines(bytes: Buffer, start: number, end: number): number {
  let lines = 0;
  for (let at = bytes.indexOf(NEWLINE, start); at >= 0 && at < end; at = bytes.indexOf(NEWLINE, at + 1)) lines++;
  return lines;
}

/** Each document is parsed apart from the others, so a broken one hides no findings and memory holds one at a time. */
function fileDocuments({ path: file, part }: Input & { type: 'file' }): Document[] {
  const bytes = part ? Buffer.from(part.bytes.buffer, part.bytes.byteOffset, part.bytes.length) : readFileSync(file);
  // Lines are counted only for findings, onward from the last one.
  const top = { offset: 0, lines: (part?.line ?? 1) - 1 };
  let counted = top;
  const place = (offset: number, line: number): Place => {
    const from = counted.offset <= offset ? counted : top;
    counted = { offset, lines: from.lines + countLines(bytes, from.offset, offset) };
    return { file, line: counted.lines + line };
  };
  const read = (start: number, end: number): ReturnType<Document> => {
    try {
      return readYaml(bytes.subarray(start, end), '').flatMap((document) => {
        const entry = (object: unknown, at: FieldPath): Entry => ({
          object,
          placeOf: (keys) => place(start, document.lineOf([...at, ...keys])),
        });
        return (
          listItems(document.value)?.map((item, index) => entry(item, ['items', index])) ?? entry(document.value, [])
        );
      });
    } catch (error) {
      if (!(error instanceof KubeloomError)) throw error;
      const [, line = 1, reason] = /^(?::(\d+))?:? *(.*)$/s.exec(error.message)!;
      return { ...place(start, Number(line)), message: reason };
    }
  };
  const documents: Document[] = [];
  for (let start = 0; start < bytes.length;) {
    const end = nextDocument(bytes, start);
    documents.push(read.bind(undefined, start, end));
    start = end;
  }
  return documents;
}

export async function documentsOf(input: Input): Promise<Document[]> {
  try {
    if (input.type === 'file') return fileDocuments(input);
    const { builtEntries } = await import('./built-entries.ts');
    return (await builtEntries(input)).map((entry) => () => [entry]);
  } catch (error) {
    // Errors of the file system and of kustomize have a code. Any other is a bug.
    if (typeof (error as { code?: unknown }).code !== 'string') throw error;
    const file = input.type === 'file' ? input.path : input.file;
    return [() => ({ file, line: 1, message: messageOf(error) })];
  }
}
