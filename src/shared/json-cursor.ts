import { KubeloomError } from '../api/errors.ts';

export const QUOTE: number = 0x22;
export const COMMA: number = 0x2c;
export const OPEN_OBJECT: number = 0x7b;
export const CLOSE_OBJECT: number = 0x7d;
export const OPEN_ARRAY: number = 0x5b;
export const CLOSE_ARRAY: number = 0x5d;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
const SPACE = 0x20;

/** Never quotes the input, which may be a Secret. */
export const malformed = (what: string): KubeloomError =>
  new KubeloomError('MALFORMED_RESPONSE', `The API server sent malformed JSON: ${what}`);

/** Steps through JSON in bytes without building values. It checks structure only as far as it needs to move on. */
export class JsonCursor {
  readonly bytes: Buffer;
  readonly end: number;
  at: number;
  /** Where the current member's key starts, at its quote. */
  keyStart: number = 0;
  #keyEnd = 0;

  constructor(bytes: Buffer, start: number, end: number) {
    this.bytes = bytes;
    this.at = start;
    this.end = end;
  }

  /** The next byte that is not white space, without consuming it. */
  peek(): number {
    const { bytes, end } = this;
    let { at } = this;
    while (at < end && bytes[at] <= SPACE) at++;
    if (at >= end) throw malformed('it ends early');
    this.at = at;
    return bytes[at];
  }

  expect(byte: number): void {
    if (this.peek() !== byte) throw malformed(`expected ${String.fromCharCode(byte)}`);
    this.at++;
  }

  /** Moves to the next item of an array, or past `close` and returns false. */
  nextItem(close: number): boolean {
    const byte = this.peek();
    if (byte === close || byte === COMMA) this.at++;
    if (byte === COMMA) this.peek();
    return byte !== close;
  }

  /** Moves to the next member's value, or past the object's end and returns false. */
  nextMember(): boolean {
    if (!this.nextItem(CLOSE_OBJECT)) return false;
    if (this.bytes[this.at] !== QUOTE) throw malformed('expected a key');
    this.keyStart = this.at;
    this.at = this.#keyEnd = afterString(this.bytes, this.at + 1, this.end);
    this.expect(COLON);
    this.peek();
    return true;
  }

  /** Enters an object, and moves to the value of its first member with one of these names. False if it has none. */
  seek(names: readonly string[]): boolean {
    for (this.expect(OPEN_OBJECT); this.nextMember(); this.skipValue()) if (this.keyIn(names) >= 0) return true;
    return false;
  }

  /** The index of the current key among these ASCII names, or -1. */
  keyIn(names: readonly string[]): number {
    return this.#match(this.keyStart, this.#keyEnd, names);
  }

  /** Consumes a value, and gives its index among these ASCII strings, or -1. */
  valueIn(names: readonly string[]): number {
    const start = this.at;
    this.skipValue();
    return this.#match(start, this.at, names);
  }

  parseValue(): unknown {
    const start = this.at;
    this.skipValue();
    return this.#parse(start, this.at);
  }

  /** The hottest loop of the main thread. */
  skipValue(): void {
    const { bytes, end } = this;
    let { at } = this;
    let depth = 0;
    // The next `]`, and the last `[` before it.
    let close = -1;
    let open = -1;
    while (at < end) {
      let byte = bytes[at++];
      if (byte === QUOTE) {
        at = afterString(bytes, at, end);
        if (at > end) break;
      } else if (byte === OPEN_OBJECT) {
        depth++;
      } else if (byte === OPEN_ARRAY) {
        // An array with no bracket inside, as managedFields is, can be passed by two native searches.
        if (at > close) {
          close = bytes.indexOf(CLOSE_ARRAY, at);
          if (close < 0 || close >= end) break;
          open = bytes.lastIndexOf(OPEN_ARRAY, close);
        }
        if (at === open + 1 && isOutsideString(bytes, close, end)) at = close + 1;
        else depth++;
      } else if ((byte | 0x20) === CLOSE_OBJECT) {
        if (--depth < 0) break;
      } else if (depth === 0) {
        while (at < end && (byte = bytes[at]) > SPACE && byte !== COMMA && (byte | 0x20) !== CLOSE_OBJECT) at++;
      }
      if (depth === 0) {
        this.at = at;
        return;
      }
    }
    throw malformed('a value is incomplete');
  }

  #match(start: number, end: number, names: readonly string[]): number {
    const { bytes } = this;
    const length = end - start - 2;
    for (let index = 0; index < names.length; index++) {
      const name = names[index];
      if (name.length !== length) continue;
      let i = 0;
      while (i < length && bytes[start + 1 + i] === name.charCodeAt(i)) i++;
      if (i === length) return index;
    }
    for (let at = start; at < end; at++) {
      if (bytes[at] === BACKSLASH) return names.indexOf(this.#parse(start, end) as string);
    }
    return -1;
  }

  #parse(start: number, end: number): unknown {
    try {
      return JSON.parse(this.bytes.toString('utf8', start, end));
    } catch {
      throw malformed('a value does not parse');
    }
  }
}

/** `at` is just inside the string. Past `end` if the string is not closed. */
function afterString(bytes: Buffer, at: number, end: number): number {
  for (let byte; at < end && (byte = bytes[at]) !== QUOTE;) at += byte === BACKSLASH ? 2 : 1;
  return at + 1;
}

/**
 * Never wrongly true of valid JSON. No letter can follow the quote that closes a string, so a quote with one after it
 * opens a string, and the punctuation that leads up to it is part of none.
 */
function isOutsideString(bytes: Buffer, at: number, end: number): boolean {
  while (at < end && (bytes[at] === COMMA || (bytes[at] | 0x20) === CLOSE_OBJECT || bytes[at] === OPEN_OBJECT)) at++;
  return at + 1 < end && bytes[at] === QUOTE && bytes[at + 1] >= 0x61 && bytes[at + 1] <= 0x7a;
}
