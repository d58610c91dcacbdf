// The shared memory behind `once`: a hash table of named blocks, guarded by one lock that records its holder.
//
// A thread can die at any instruction. A block's STATE is therefore written after its contents, and is the only truth:
// the buckets and free lists are an index that `reclaim` builds again from the states. Blocks are never split or
// joined, so an offset that was a block's header stays one, and its SERIAL can be read without the lock.
import { KubeloomError } from '../api/errors.ts';

// The table's header, in 32-bit words.
const LOCK = 0;
const END = 1;
const FREE_LISTS = 2; // One for each power of two.
const BUCKETS = FREE_LISTS + 30;
const BUCKET_COUNT = 4096;
const FIRST_BLOCK = BUCKETS + BUCKET_COUNT;

// A block's header. The name and the value follow it.
const ORDER = 0; // The block takes 2 ** ORDER words.
const STATE = 1; // FREE, PUBLISHED, or the thread that claimed the name.
const SERIAL = 2; // Advances whenever the block is freed.
const NEXT = 3;
const BUCKET = 4;
const NAME_BYTES = 5;
const VALUE_BYTES = 6;
const AWAITED_BLOCK = 7; // The claim that this claim's initialiser waits for.
const AWAITED_SERIAL = 8;
const HEADER_WORDS = 9;

const FREE = 0;
const PUBLISHED = -1;
const MAX_BYTES = 2 ** 30;

/** One use of a block. It is current until the block is freed. */
export interface Entry {
  readonly block: number;
  readonly serial: number;
}

export const createTableBuffer = (): SharedArrayBuffer => {
  const buffer = new SharedArrayBuffer(FIRST_BLOCK * 4, { maxByteLength: MAX_BYTES });
  new Int32Array(buffer)[END] = FIRST_BLOCK;
  return buffer;
};

const ownerOf = (threadId: number): number => threadId + 1;
// UTF-8 would give every lone surrogate the same bytes.
const encode = (name: string): Buffer => Buffer.from(name, 'utf16le');

function bucketOf(name: string): number {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1);
  return BUCKETS + ((hash >>> 16) % BUCKET_COUNT);
}

/** Apart from `locked`, `isCurrent`, `whileCurrent` and `reclaim`, methods may be called only inside `locked`. */
export class OnceTable {
  readonly #buffer: SharedArrayBuffer;
  readonly #words: Int32Array;
  readonly #self: number = ownerOf(process.getBuiltinModule('node:worker_threads').threadId);
  #lastTurn: Promise<unknown> = Promise.resolve();

  constructor(buffer: SharedArrayBuffer) {
    this.#buffer = buffer;
    this.#words = new Int32Array(buffer);
  }

  /** Runs `step` under the lock, after this thread's earlier steps. It never blocks: the holder may be dead. */
  locked<T>(step: () => T): Promise<T> {
    const turn = this.#lastTurn.then(async () => {
      for (let holder; (holder = Atomics.compareExchange(this.#words, LOCK, 0, this.#self)) !== 0;) {
        await this.#whileEqual(LOCK, holder);
      }
      return this.#thenUnlock(step);
    });
    this.#lastTurn = turn.then(
      () => {},
      () => {},
    );
    return turn;
  }

  isCurrent({ block, serial }: Entry): boolean {
    return Atomics.load(this.#words, block + SERIAL) === serial;
  }

  whileCurrent({ block, serial }: Entry): Promise<void> {
    return this.#whileEqual(block + SERIAL, serial);
  }

  /** Releases the lock and the claims of a thread that has exited. */
  async reclaim(threadId: number): Promise<void> {
    const dead = ownerOf(threadId);
    const rebuild = (): void => this.#rebuildWithout(dead);
    if (Atomics.compareExchange(this.#words, LOCK, dead, this.#self) === dead) return this.#thenUnlock(rebuild);
    // It may have died between releasing the lock and saying so.
    Atomics.notify(this.#words, LOCK);
    await this.locked(rebuild);
  }

  /** The published value or the claim of that name. A value hides the claim of a thread that died publishing it. */
  find(name: string): Entry | undefined {
    const words = this.#words;
    const wanted = encode(name);
    let claim: Entry | undefined;
    for (let block = words[bucketOf(name)]; block !== 0; block = words[block + NEXT]) {
      if (!wanted.equals(this.#bytes(block, 0, words[block + NAME_BYTES]))) continue;
      if (words[block + STATE] === PUBLISHED) return this.#entry(block);
      claim = this.#entry(block);
    }
    return claim;
  }

  isPublished({ block }: Entry): boolean {
    return this.#words[block + STATE] === PUBLISHED;
  }

  /** A private copy of a published value. */
  read({ block }: Entry): Buffer {
    return Buffer.from(this.#bytes(block, this.#words[block + NAME_BYTES], this.#words[block + VALUE_BYTES]));
  }

  claim(name: string): Entry {
    return this.#insert(name, new Uint8Array(), this.#self);
  }

  publish(name: string, value: Uint8Array): Entry {
    return this.#insert(name, value, PUBLISHED);
  }

  free({ block }: Entry): void {
    const words = this.#words;
    let link = words[block + BUCKET];
    while (words[link] !== block) link = words[link] + NEXT;
    words[link] = words[block + NEXT];
    Atomics.store(words, block + STATE, FREE);
    this.#retire(block);
  }

  /** Records that the initialiser of `claim` waits for that of `awaited`. */
  setAwaited(claim: Entry, awaited: Entry): void {
    this.#words[claim.block + AWAITED_BLOCK] = awaited.block;
    this.#words[claim.block + AWAITED_SERIAL] = awaited.serial;
  }

  /** The unfinished claim that the initialiser of `claim` last waited for. */
  awaitedBy(claim: Entry): Entry | undefined {
    const words = this.#words;
    const awaited = { block: words[claim.block + AWAITED_BLOCK], serial: words[claim.block + AWAITED_SERIAL] };
    return awaited.block !== 0 && this.isCurrent(awaited) ? awaited : undefined;
  }

  #insert(name: string, value: Uint8Array, state: number): Entry {
    const words = this.#words;
    const nameBytes = encode(name);
    const block = this.#allocate(HEADER_WORDS + Math.ceil((nameBytes.length + value.length) / 4), name);
    words[block + BUCKET] = bucketOf(name);
    words[block + NAME_BYTES] = nameBytes.length;
    words[block + VALUE_BYTES] = value.length;
    words[block + AWAITED_BLOCK] = 0;
    this.#bytes(block, 0, nameBytes.length).set(nameBytes);
    this.#bytes(block, nameBytes.length, value.length).set(value);
    Atomics.store(words, block + STATE, state);
    this.#push(words[block + BUCKET], block);
    return this.#entry(block);
  }

  #allocate(wordCount: number, name: string): number {
    const words = this.#words;
    const order = Math.ceil(Math.log2(wordCount));
    const reused = words[FREE_LISTS + order];
    if (reused > 0) {
      words[FREE_LISTS + order] = words[reused + NEXT];
      return reused;
    }
    const block = words[END];
    const end = block + 2 ** order;
    if (end * 4 > MAX_BYTES) {
      throw new KubeloomError('ONCE_FULL', `once('${name}'): the values of one pool must fit in 1 GiB.`);
    }
    if (end * 4 > this.#buffer.byteLength) this.#buffer.grow(end * 4);
    words[block + ORDER] = order;
    Atomics.store(words, END, end);
    return block;
  }

  #rebuildWithout(dead: number): void {
    const words = this.#words;
    words.fill(0, FREE_LISTS, FIRST_BLOCK);
    for (let block = FIRST_BLOCK; block < words[END]; block += 2 ** words[block + ORDER]) {
      if (words[block + STATE] === dead) words[block + STATE] = FREE;
      if (words[block + STATE] === FREE) this.#retire(block);
      else this.#push(words[block + BUCKET], block);
    }
  }

  #retire(block: number): void {
    Atomics.add(this.#words, block + SERIAL, 1);
    Atomics.notify(this.#words, block + SERIAL);
    this.#push(FREE_LISTS + this.#words[block + ORDER], block);
  }

  #push(list: number, block: number): void {
    this.#words[block + NEXT] = this.#words[list];
    this.#words[list] = block;
  }

  #entry(block: number): Entry {
    return { block, serial: this.#words[block + SERIAL] };
  }

  #bytes(block: number, offset: number, length: number): Uint8Array {
    return new Uint8Array(this.#buffer, (block + HEADER_WORDS) * 4 + offset, length);
  }

  #thenUnlock<T>(step: () => T): T {
    try {
      return step();
    } finally {
      Atomics.store(this.#words, LOCK, 0);
      Atomics.notify(this.#words, LOCK);
    }
  }

  async #whileEqual(index: number, value: number): Promise<void> {
    const wait = Atomics.waitAsync(this.#words, index, value);
    if (!wait.async) return;
    // A pending waitAsync does not keep the event loop alive.
    const keepAlive = setInterval(() => {}, 2 ** 30);
    await wait.value;
    clearInterval(keepAlive);
  }
}
