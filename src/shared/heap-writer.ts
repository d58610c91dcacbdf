import { KubeloomError } from '../api/errors.ts';
import { FreeSpace } from './free-space.ts';
import { EPOCH, FIRST_BLOCK, Heap, readerWord, SEED, SIZE } from './heap.ts';

export const MIN_HEAP_BYTES: number = 2 ** 20;

/** The main thread's side of the heap. */
export class HeapWriter extends Heap {
  readonly #readers: number;
  readonly #space = new FreeSpace(this, FIRST_BLOCK, (words) => this.#reserve(words));
  /** Unlinked during this epoch. */
  #retired: number[] = [];
  /** Unlinked before this epoch: free once no reader is in an older one. */
  #expiring: number[] = [];

  constructor(maxBytes: number, readers: number) {
    super(new SharedArrayBuffer(MIN_HEAP_BYTES, { maxByteLength: maxBytes - (maxBytes % 4) }));
    this.#readers = readers;
    this.words[SIZE] = this.words.length;
    this.words[EPOCH] = 1;
    // Object names are other people's input, so they must not be able to choose colliding ones.
    this.words[SEED] = Math.random() * 2 ** 32;
  }

  get usedBytes(): number {
    return this.#space.used * 4;
  }

  /** The block's content is undefined. */
  allocate(words: number): number {
    return this.#space.allocate(words);
  }

  putText(text: string): number {
    const length = Buffer.byteLength(text);
    const block = this.allocate(1 + ((length + 3) >>> 2));
    this.words[block] = this.bytes.write(text, (block + 1) * 4, length);
    return block;
  }

  publish(address: number, value: number): void {
    Atomics.store(this.words, address, value);
  }

  /** For a block that no reader can be looking at. */
  free(block: number): void {
    this.#space.free(block);
  }

  /** For a block that was published and is now unlinked. It stays intact at least until the next `reclaim`. */
  retire(block: number): void {
    this.#retired.push(block);
  }

  /** Only after the reader's thread has exited. */
  forgetReader(reader: number): void {
    Atomics.store(this.words, readerWord(reader), 0);
  }

  reclaim(): void {
    while (this.#readersCaughtUp()) {
      for (const block of this.#expiring) this.#space.free(block);
      this.#expiring.length = 0;
      if (this.#retired.length === 0) return;
      [this.#expiring, this.#retired] = [this.#retired, this.#expiring];
      Atomics.store(this.words, EPOCH, (this.words[EPOCH] % 0x3fffffff) + 1);
    }
  }

  #readersCaughtUp(): boolean {
    for (let reader = 0; reader < this.#readers; reader++) {
      const epoch = Atomics.load(this.words, readerWord(reader));
      if (epoch !== 0 && epoch !== this.words[EPOCH]) return false;
    }
    return true;
  }

  #reserve(words: number): void {
    if (words <= this.words.length) return;
    const limit = this.buffer.maxByteLength;
    if (words * 4 > limit) {
      throw new KubeloomError(
        'CACHE_FULL',
        `The cache has reached its limit of ${Math.round(limit / 2 ** 20)} MiB. Raise cache.maxBytes (4 GiB at most), ` +
          'or cache less with namespaces, labels, metadataOnly or transform',
      );
    }
    // Pages cost nothing until they are written, so doubling wastes no memory.
    this.buffer.grow(Math.min(limit, words * 8));
    this.remap();
    Atomics.store(this.words, SIZE, this.words.length);
  }
}
