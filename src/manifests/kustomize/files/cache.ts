import type { Stats } from 'node:fs';
import { contentOf, type Entry } from './file-system.ts';

/** Turns a file into a value that is never changed afterwards. */
export type Reader<T> = (content: string | Uint8Array, name: string) => T;

/** Emptied when its file is dropped, as a `WeakRef` keeps its target alive until the thread next yields. */
interface Parsed {
  value: unknown;
}

interface Cached {
  reader: Reader<unknown>;
  held: Parsed | WeakRef<Parsed>;
  /** Whether a build has wanted the file after it was collected. */
  missed: boolean;
  size: number;
  /** The file's stats once they can be trusted to show a change, and until then its content. */
  proof: Stats | string | Uint8Array;
}

/** The bytes of source that are kept. A parsed file takes two to eight times as much memory. */
const CAPACITY = 6 << 20;
const ENTRY_OVERHEAD = 512;
/**
 * A file of this size is held weakly, until a build has missed it after it was collected. V8 lets garbage grow to several
 * times what is alive, and most large files are used by a few builds in a row and never again.
 */
const LARGE_BYTES = 64 << 10;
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
    let parsed = cached && parsedOf(cached);
    if (!(cached && parsed && stats && sameStats(cached.proof, stats))) {
      const settled = stats !== undefined && Date.now() - Math.max(stats.ctimeMs, stats.mtimeMs) > SETTLE_MS;
      const content = contentOf(entry);
      const size = content.length + ENTRY_OVERHEAD;
      const missed = cached !== undefined && (!parsed || cached.missed);
      if (!(cached && parsed && sameContent(cached.proof, content))) {
        if (parsed) parsed.value = undefined;
        parsed = { value: reader(content, path) };
      }
      if (size > CAPACITY) return parsed.value as T;
      // The caller may reuse the bytes of a file in memory.
      const proof = settled ? stats : stats || typeof content === 'string' ? content : Buffer.from(content);
      cached = { reader, held: size < LARGE_BYTES || missed ? parsed : new WeakRef(parsed), missed, size, proof };
    }
    const value = parsed.value as T;
    this.#files.set(path, cached);
    this.#size += cached.size;
    if (this.#size > CAPACITY) this.#evict();
    return value;
  }

  #evict(): void {
    for (const [path, cached] of this.#files) {
      if (this.#size <= CAPACITY * 0.9) return;
      this.#remove(path, cached);
      const parsed = parsedOf(cached);
      if (parsed) parsed.value = undefined;
    }
  }

  #remove(path: string, cached: Cached): void {
    this.#files.delete(path);
    this.#size -= cached.size;
  }
}

const parsedOf = ({ held }: Cached): Parsed | undefined => (held instanceof WeakRef ? held.deref() : held);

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
