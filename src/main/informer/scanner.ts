import type { HeapWriter } from '../../shared/heap-writer.ts';
import { FIELDS, JSON_START, NAME, OWNERS, RESOURCE_VERSION, SPANS, StoredObject } from '../../shared/stored-object.ts';
import { JsonCursor, malformed, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from '../../shared/json-cursor.ts';

const METADATA = ['metadata'];
const MEMBERS = [...FIELDS, 'managedFields'];
const MANAGED_FIELDS = FIELDS.length;
const NULL = 0x6e;

/** Copies objects from the wire into the heap. It reads no further than the end of their metadata. */
export class Scanner {
  readonly #heap: HeapWriter;
  readonly #keepManagedFields: boolean;
  readonly #spans = new Int32Array(FIELDS.length * 2);

  constructor(heap: HeapWriter, keepManagedFields: boolean) {
    this.#heap = heap;
    this.#keepManagedFields = keepManagedFields;
  }

  /** The caller publishes or frees the result. */
  scan(bytes: Buffer, start: number, end: number): StoredObject {
    const cursor = new JsonCursor(bytes, start, end);
    if (!cursor.seek(METADATA)) throw malformed('an object has no metadata');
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

    const heap = this.#heap;
    const length = end - start - (cutEnd - cutStart);
    const record = heap.allocate(JSON_START + ((length + 3) >>> 2));
    const { words } = heap;
    words[record] = length;
    for (let i = 0; i < spans.length; i++) words[record + SPANS + i] = spans[i];
    const at = (record + JSON_START) * 4;
    bytes.copy(heap.bytes, at, start, cutStart);
    bytes.copy(heap.bytes, at + cutStart - start, cutEnd, end);
    return new StoredObject(heap, record);
  }
}
