/** The largest growable buffer that Node 20 gives. */
export const MAX_HEAP_BYTES: number = 2 ** 32;
export const MAX_READERS: number = 256;

// The heap's first words. Each reader's word has a cache line to itself.
export const SIZE: number = 0;
export const EPOCH: number = 1;
export const SEED: number = 2;
const LINE = 16;
export const readerWord = (reader: number): number => LINE * (reader + 1);
export const FIRST_BLOCK: number = readerWord(MAX_READERS);

/**
 * One thread's view of the memory that holds every cache of a manager. Addresses count 4-byte words, and 0 is null.
 *
 * The main thread is the only writer. It fills a block, publishes its address with one atomic store, and reuses a
 * block only after every reader that could have seen it has left (see HeapWriter). So readers neither lock nor retry.
 */
export class Heap {
  readonly buffer: SharedArrayBuffer;
  /** Replaced when the buffer grows, so fetch these again after each `load`. */
  words!: Int32Array;
  bytes!: Buffer;
  chars!: Uint16Array;
  readonly #reader: number;

  /** `reader` is the worker's place in the pool. The writer needs none. */
  constructor(buffer: SharedArrayBuffer, reader?: number) {
    this.buffer = buffer;
    this.#reader = reader === undefined ? 0 : readerWord(reader);
    this.remap();
  }

  /** Addresses stay valid until `leave`. Sections do not nest, and run neither user code nor an await. */
  enter(): void {
    if (this.#reader !== 0) Atomics.store(this.words, this.#reader, Atomics.load(this.words, EPOCH));
  }

  leave(): void {
    if (this.#reader !== 0) Atomics.store(this.words, this.#reader, 0);
  }

  /** Follows a published address. */
  load(address: number): number {
    const value = Atomics.load(this.words, address);
    if (this.words[SIZE] > this.words.length) this.remap();
    return value;
  }

  /** The string in a block made by `HeapWriter.putText`. */
  text(block: number): string {
    const start = (block + 1) * 4;
    return this.bytes.toString('utf8', start, start + this.words[block]);
  }

  /** Views of a fixed length are faster than ones that track growth, which Node 20's Buffer cannot do anyway. */
  protected remap(): void {
    const size = this.buffer.byteLength;
    this.words = new Int32Array(this.buffer, 0, size / 4);
    this.chars = new Uint16Array(this.buffer, 0, size / 2);
    this.bytes = Buffer.from(this.buffer, 0, size);
  }
}
