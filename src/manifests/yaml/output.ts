import { NodeError } from './source.ts';

const SPACE = 32;
/** Indentation can make the text of a deep tree hundreds of times larger than its source. */
const MAX_BYTES = 256 << 20;

/** Whether each ASCII character may be in a word, which has nothing to quote or to break. */
const IN_WORD = Uint8Array.from({ length: 128 }, (_, code) => Number(/[\w./-]/.test(String.fromCharCode(code))));

/**
 * Text being written, as UTF-8. Joining strings would allocate several for each line. What is not yet written is
 * spaces, so indenting is only a step forward.
 */
export class Output {
  #bytes = Buffer.alloc(4096, SPACE);
  #length = 0;

  /** The bytes so far, not copied. */
  get bytes(): Buffer {
    return this.#bytes.subarray(0, this.#length);
  }

  #reserve(count: number): Buffer {
    if (this.#length + count > this.#bytes.length) this.#grow(count);
    return this.#bytes;
  }

  #grow(count: number): void {
    if (this.#length >= MAX_BYTES - count) throw new NodeError(`the YAML would be larger than ${MAX_BYTES >> 20} MiB`);
    const bytes = Buffer.alloc(Math.max(this.#length + count, 2 * this.#bytes.length), SPACE);
    this.#bytes.copy(bytes, 0, 0, this.#length);
    this.#bytes = bytes;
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
    this.#length += this.#reserve(text.length < 4096 ? 3 * text.length : Buffer.byteLength(text)).write(
      text,
      this.#length,
    );
  }
}
