const LF = 0x0a;
const CR = 0x0d;
/** Far above any real chunk, and still exact in a double. */
const MAX_SIZE = 2 ** 40;

/** The bytes are valid only during the call. */
export type BytesHandler = (bytes: Buffer, start: number, end: number) => void;

/** What node:http must be given in place of the chunks, to go on with the trailers. */
export const LAST_CHUNK: Buffer = Buffer.from('0\r\n');

/**
 * Strips the framing from a chunked body, in place. The API server cuts a watch into chunks of 2 KB, and node:http
 * would copy each into memory of its own, which costs more than all else that an event needs.
 */
export class Unchunker {
  readonly #onBytes: BytesHandler;
  #state: 'size' | 'extension' | 'data' | 'after data' = 'size';
  /** The chunk's bytes that are still to come; -1 before the first digit of its size. */
  #left = -1;

  constructor(onBytes: BytesHandler) {
    this.#onBytes = onBytes;
  }

  /** Gives where the trailers start, or -1 if the body goes on. Throws on framing that is wrong. */
  push(bytes: Buffer, start: number, end: number): number {
    let from = -1;
    let to = -1;
    let trailers = -1;
    for (let at = start; at < end && trailers < 0;) {
      if (this.#state !== 'data') {
        if (this.#frame(bytes[at++])) trailers = at;
        continue;
      }
      const stop = Math.min(end, at + this.#left);
      if (from < 0) from = to = at;
      else bytes.copyWithin(to, at, stop);
      to += stop - at;
      this.#left -= stop - at;
      at = stop;
      if (this.#left === 0) this.#state = 'after data';
    }
    if (from >= 0) this.#onBytes(bytes, from, to);
    return trailers;
  }

  /** Takes one byte of framing. True if it ends the line of the last chunk. */
  #frame(byte: number): boolean {
    if (byte === CR) return false;
    if (this.#state === 'after data') {
      if (byte !== LF) throw new Error('a chunk is longer than its size');
      this.#state = 'size';
      this.#left = -1;
    } else if (byte === LF && this.#left >= 0) {
      this.#state = 'data';
      return this.#left === 0;
    } else if (this.#state === 'size') {
      const digit = hexDigit(byte);
      if (digit >= 0 && this.#left < MAX_SIZE) this.#left = Math.max(this.#left, 0) * 16 + digit;
      else if (byte === 0x3b && this.#left >= 0) this.#state = 'extension';
      else throw new Error("a chunk's size is malformed");
    }
    return false;
  }
}

function hexDigit(byte: number): number {
  if (byte >= 0x30 && byte <= 0x39) return byte - 0x30;
  const letter = byte | 0x20;
  return letter >= 0x61 && letter <= 0x66 ? letter - 0x57 : -1;
}
