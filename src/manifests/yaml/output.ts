import { NodeError } from './source.ts';

const SPACE = 32;
/** Indentation can make the text of a deep tree hundreds of times larger than its source. */
const MAX_BYTES = 256 << 20;
const FIRST_CHUNK_BYTES = 4096;
const CHUNK_BYTES = 64 << 10;

/** Whether each ASCII character may be in a word, which has nothing to quote or to break. */
const IN_WORD = Uint8Array.from({ length: 128 }, (_, code) => Number(/[\w./-]/.test(String.fromCharCode(code))));

/**
 * Text being written, as UTF-8. Joining strings would allocate several for each line. What is not yet written is
 * spaces, so indenting is only a step forward.
 */
export class Output {
  readonly #fullChunks: Buffer[] = [];
  #fullLength = 0;
  #chunk = Buffer.alloc(FIRST_CHUNK_BYTES, SPACE);
  #length = 0;

  /** The bytes so far, in memory of their own and of their exact size, which can be handed to another thread. */
  toBytes(): Buffer {
    const bytes = Buffer.allocUnsafeSlow(this.#fullLength + this.#length);
    let at = 0;
    for (const chunk of this.#fullChunks) at += chunk.copy(bytes, at);
    this.#chunk.copy(bytes, at, 0, this.#length);
    return bytes;
  }

  #reserve(count: number): Buffer {
    if (this.#length + count > this.#chunk.length) this.#startChunk(count);
    return this.#chunk;
  }

  #startChunk(count: number): void {
    this.#fullChunks.push(this.#chunk.subarray(0, this.#length));
    this.#fullLength += this.#length;
    this.#length = 0;
    if (this.#fullLength + count > MAX_BYTES)
      throw new NodeError(`the YAML would be larger than ${MAX_BYTES >> 20} MiB`);
    this.#chunk = Buffer.alloc(Math.max(count, CHUNK_BYTES), SPACE);
  }

  /** An ASCII character and the spaces after it. */
  put(code: number, spaces: number): void {
    this.#reserve(1 + spaces)[this.#length] = code;
    this.#length += 1 + spaces;
  }

  /** Writes the text if it is a word, and otherwise nothing. */
  word(text: string): boolean {
    const { length } = text;
    const bytes = this.#reserve(length);
    const start = this.#length;
    for (let index = 0; index < length; index++) {
      const code = text.charCodeAt(index);
      if (code > 127 || IN_WORD[code] === 0 || (index === 0 && code < 47)) {
        while (index > 0) bytes[start + --index] = SPACE;
        return false;
      }
      bytes[start + index] = code;
    }
    this.#length = start + length;
    return true;
  }

  text(text: string): void {
    const chunk = this.#reserve(text.length < 4096 ? 3 * text.length : Buffer.byteLength(text));
    this.#length += chunk.write(text, this.#length);
  }
}
