// How watch streams and list pages frame their objects.
import { ByteBuffer } from '../../client/byte-buffer.ts';
import { CLOSE_ARRAY, CLOSE_OBJECT, JsonCursor, malformed, OPEN_ARRAY, OPEN_OBJECT } from '../../shared/json-cursor.ts';

const EVENT_TYPES = ['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK', 'ERROR'] as const;
export type EventType = (typeof EVENT_TYPES)[number];

/** The bytes are valid only during the call. */
export type EventHandler = (type: EventType, bytes: Buffer, start: number, end: number) => void;

const NEWLINE = 0x0a;
const EVENT_KEYS = ['type', 'object'];
const LIST_KEYS = ['items', 'metadata'];
/** etcd stores 1.5 MiB an object by default, and JSON escapes make that six times as long at worst. */
const MAX_EVENT_BYTES = 64 * 2 ** 20;

/** Splits a watch stream into events, wherever its chunks end. An event that the stream cuts short is never delivered. */
export class EventSplitter {
  readonly #onEvent: EventHandler;
  readonly #onMalformed: (error: unknown) => void;
  readonly #partial = new ByteBuffer();

  constructor(onEvent: EventHandler, onMalformed: (error: unknown) => void) {
    this.#onEvent = onEvent;
    this.#onMalformed = onMalformed;
  }

  push(bytes: Buffer, start: number, end: number): void {
    const partial = this.#partial;
    while (start < end) {
      const newline = bytes.indexOf(NEWLINE, start);
      if (newline < 0 || newline >= end) return this.#keep(bytes, start, end);
      if (partial.length === 0) {
        this.#line(bytes, start, newline);
      } else {
        this.#keep(bytes, start, newline);
        const { length } = partial;
        partial.clear();
        this.#line(partial.bytes, 0, length);
      }
      start = newline + 1;
    }
  }

  #keep(bytes: Buffer, start: number, end: number): void {
    if (this.#partial.length + end - start > MAX_EVENT_BYTES) throw malformed('an event is longer than 64 MiB');
    this.#partial.append(bytes, start, end);
  }

  #line(bytes: Buffer, start: number, end: number): void {
    while (end > start && bytes[end - 1] <= 0x20) end--;
    if (end === start) return;
    const cursor = new JsonCursor(bytes, start, end);
    let type = -1;
    let objectStart = 0;
    let objectEnd = 0;
    try {
      if (bytes[end - 1] !== CLOSE_OBJECT) throw malformed('an event is incomplete');
      cursor.expect(OPEN_OBJECT);
      while ((type < 0 || objectEnd === 0) && cursor.nextMember()) {
        const key = cursor.keyIn(EVENT_KEYS);
        if (key === 0) {
          type = cursor.valueIn(EVENT_TYPES);
        } else if (key === 1) {
          objectStart = cursor.at;
          // An event has these two members only, so the second one ends with the line and need not be read.
          if (type < 0) cursor.skipValue();
          objectEnd = type < 0 ? cursor.at : end - 1;
        } else {
          cursor.skipValue();
        }
      }
      if (type < 0 || objectEnd === 0) throw malformed('an event lacks its type or its object');
    } catch (error) {
      return this.#onMalformed(error);
    }
    this.#onEvent(EVENT_TYPES[type], bytes, objectStart, objectEnd);
  }
}

export interface ListMeta {
  resourceVersion?: string;
  continue?: string;
}

/** Yields where each item of a list page starts and ends, and returns the page's metadata. */
export function* splitPage(page: Buffer): Generator<[start: number, end: number], ListMeta> {
  const cursor = new JsonCursor(page, 0, page.length);
  let metadata: ListMeta | undefined;
  cursor.expect(OPEN_OBJECT);
  while (cursor.nextMember()) {
    const key = cursor.keyIn(LIST_KEYS);
    if (key === 0 && cursor.peek() === OPEN_ARRAY) {
      cursor.expect(OPEN_ARRAY);
      while (cursor.nextItem(CLOSE_ARRAY)) {
        const start = cursor.at;
        cursor.skipValue();
        yield [start, cursor.at];
      }
    } else if (key === 1) {
      metadata = cursor.parseValue() as ListMeta;
    } else {
      cursor.skipValue();
    }
  }
  if (!metadata?.resourceVersion) throw malformed('a list has no resourceVersion');
  return metadata;
}
