import type { Stats } from 'node:fs';
import { contentOf, type Entry } from './file-system.ts';

/** Turns a file into a value that is never changed afterwards. */
export type Reader<T> = (content: string | Uint8Array, name: string) => T;

interface Cached {
  reader: Reader<unknown>;
  value: unknown;
  size: number;
  /** The file's stats once they can be trusted to show a change, and until then its content. */
  proof: Stats | string | Uint8Array;
}

/** The bytes of source that are kept. A parsed file takes two to eight times as much memory. */
const CAPACITY = 6 << 20;
const ENTRY_OVERHEAD = 512;
/** File times are coarse, so a file this young could change again and keep its time. */
const SETTLE_MS = 2500;

/** Parsed files, least recently used first. It can only make a build faster: a hit is what a miss would compute. */
export class FileCache {
  readonly #files = new Map<string, Cached>();
  #size = 0;

  read<T>(entry: Entry, reader: Reader<T>): T {
    const { path, stats } = entry;
    let cached = this.#files.get(path);
    if (cached) this.#remove(path, cached);
    if (cached?.reader !== reader) cached = undefined;
    if (!(cached && stats && sameStats(cached.proof, stats))) {
      const settled = stats !== undefined && Date.now() - Math.max(stats.ctimeMs, stats.mtimeMs) > SETTLE_MS;
      const content = contentOf(entry);
      const value = cached && sameContent(cached.proof, content) ? cached.value : reader(content, path);
      // The caller may reuse the bytes of a file in memory.
      const proof = settled ? stats : stats || typeof content === 'string' ? content : Buffer.from(content);
      cached = { reader, value, size: content.length + ENTRY_OVERHEAD, proof };
    }
    if (cached.size <= CAPACITY) {
      this.#files.set(path, cached);
      this.#size += cached.size;
      if (this.#size > CAPACITY) this.#evict();
    }
    return cached.value as T;
  }

  #evict(): void {
    for (const [path, cached] of this.#files) {
      if (this.#size <= CAPACITY * 0.9) return;
      this.#remove(path, cached);
    }
  }

  #remove(path: string, cached: Cached): void {
    this.#files.delete(path);
    this.#size -= cached.size;
  }
}

const sameStats = (proof: Cached['proof'], stats: Stats): boolean =>
  typeof proof === 'object' &&
  'ino' in proof &&
  proof.ctimeMs === stats.ctimeMs &&
  proof.mtimeMs === stats.mtimeMs &&
  proof.size === stats.size &&
  proof.ino === stats.ino &&
  proof.dev === stats.dev;

const sameContent = (proof: Cached['proof'], content: string | Uint8Array): boolean =>
  typeof content === 'string' ? proof === content : proof instanceof Uint8Array && Buffer.compare(proof, content) === 0;
