import type { HeapWriter } from '../../shared/heap-writer.ts';
import { FIELDS, JSON_START, NAME, OWNERS, RESOURCE_VERSION, SPANS, StoredObject } from '../../shared/stored-object.ts';
import { JsonCursor, malformed, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from './json-cursor.ts';

const METADATA = ['metadata'];
const MEMBERS = [...FIELDS, 'managedFields'];
const MANAGED_FIELDS = FIELDS.length;
const NULL = 0x6e;

/** Copies objects from the wire into the heap. It reads no further than the end of their metadata. */
export class Scanner {
  readonly #heap: HeapWriter;
  readonly #keepManagedFields: boolean;
  readonly #cursor = new JsonCursor();
  readonly #spans = new Int32Array(FIELDS.length * 2);

  constructor(heap: HeapWriter, keepManagedFields: boolean) {
    this.#heap = heap;
    this.#keepManagedFields = keepManagedFields;
  }

  /** The caller publishes or frees the result. */
  scan(bytes: Buffer, start: number, end: number): StoredObject {
    const cursor = this.#cursor;
    cursor.reset(bytes, start, end);
    cursor.expect(OPEN_OBJECT);
    for (;;) {
      if (!cursor.nextMember()) throw malformed('an object has no metadata');
      if (cursor.keyIn(METADATA) === 0) break;
      cursor.skipValue();
    }
    cursor.expect(OPEN_OBJECT);

    const spans = this.#spans;
    for (let i = 0; i < spans.length; i++) spans[i] = 0;
    let cutStart = end;
    let cutEnd = end;
    // The end of the member before the current one; 0 at the first.
    let previousEnd = 0;
    let cutFollowingComma = false;
    while (cursor.nextMember()) {
      if (cutFollowingComma) cutEnd = cursor.keyStart;
      cutFollowingComma = false;
      const field = cursor.keyIn(MEMBERS);
      const valueStart = cursor.at;
      cursor.skipValue();
      if (field === MANAGED_FIELDS) {
        if (!this.#keepManagedFields) {
          cutStart = previousEnd || cursor.keyStart;
          cutEnd = cursor.at;
          cutFollowingComma = previousEnd === 0;
        }
      } else if (field >= 0 && bytes[valueStart] !== NULL) {
        if (field <= RESOURCE_VERSION && bytes[valueStart] !== QUOTE) throw malformed(`${FIELDS[field]} is no string`);
        if (field === OWNERS && bytes[valueStart] !== OPEN_ARRAY) throw malformed('ownerReferences is no list');
        const base = start + (cutEnd - cutStart);
        spans[field * 2] = valueStart - base;
        spans[field * 2 + 1] = cursor.at - base;
      }
      previousEnd = cursor.at;
    }
    if (spans[NAME * 2 + 1] - spans[NAME * 2] <= 2) throw malformed('an object has no name');
    return this.#store(bytes.subarray(start, cutStart), bytes.subarray(cutEnd, end));
  }

  #store(head: Buffer, tail: Buffer): StoredObject {
    const heap = this.#heap;
    const length = head.length + tail.length;
    const record = heap.allocate(JSON_START + ((length + 3) >>> 2));
    const { words, bytes } = heap;
    words[record] = length;
    for (let i = 0; i < this.#spans.length; i++) words[record + SPANS + i] = this.#spans[i];
    // `fill` is a memcpy. On Node 20, `copy` and `set` move unaligned shared memory a byte at a time.
    const at = (record + JSON_START) * 4;
    bytes.fill(head, at, at + head.length);
    if (tail.length > 0) bytes.fill(tail, at + head.length, at + length);
    return new StoredObject(heap, record);
  }
}
