const EMPTY = Buffer.alloc(0);

/** Bytes that arrive in pieces. It keeps its memory when it is cleared, so one can serve many bodies in turn. */
export class ByteBuffer {
  /** Replaced when it grows. What lies past `length` means nothing. */
  bytes: Buffer = EMPTY;
  length: number = 0;

  /** Valid until the next `clear`. */
  get content(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  append(source: Buffer, start: number, end: number): void {
    const length = this.length + end - start;
    if (length > this.bytes.length) {
      const grown = Buffer.allocUnsafe(this.length === 0 ? length : length * 2);
      if (this.length > 0) this.bytes.copy(grown, 0, 0, this.length);
      this.bytes = grown;
    }
    source.copy(this.bytes, this.length, start, end);
    this.length = length;
  }

  clear(): void {
    this.length = 0;
  }
}
