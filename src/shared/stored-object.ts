import { formatKey, type OwnerReference } from '../api/object.ts';
import type { Heap } from './heap.ts';
import { JsonCursor } from './json-cursor.ts';

/** The members of `metadata` that can be read without parsing the object. */
export const FIELDS = [
  'name',
  'namespace',
  'uid',
  'resourceVersion',
  'generation',
  'labels',
  'annotations',
  'ownerReferences',
  'deletionTimestamp',
] as const;

export const NAME: number = 0;
export const NAMESPACE: number = 1;
export const UID: number = 2;
export const RESOURCE_VERSION: number = 3;
export const LABELS: number = 5;
export const ANNOTATIONS: number = 6;
export const OWNERS: number = 7;
export const DELETION: number = 8;

// A record: the JSON's length, where each field's value starts and ends within it (equal if absent), then the JSON.
export const SPANS: number = 1;
export const JSON_START: number = SPANS + FIELDS.length * 2;

const NO_OWNERS: readonly OwnerReference[] = [];
const STATUS = ['status'];

/** One immutable version of an object in the heap. Valid only while its address is. */
export class StoredObject {
  readonly address: number;
  readonly #heap: Heap;
  #key: string | undefined;
  #namespace: string | undefined;
  #owners: readonly OwnerReference[] | undefined;

  constructor(heap: Heap, address: number) {
    this.#heap = heap;
    this.address = address;
  }

  get json(): string {
    return this.#slice(0, this.#heap.words[this.address]);
  }

  /** The JSON of an object with no more than this one's uid, resourceVersion and status. */
  get statusJson(): string {
    const base = (this.address + JSON_START) * 4;
    // A view of its own, because Buffer's searches do not reach past 2 GiB.
    const bytes = this.#heap.bytes.subarray(base, base + this.#heap.words[this.address]);
    const cursor = new JsonCursor(bytes, 0, bytes.length);
    const metadata = JSON.stringify({ uid: this.string(UID), resourceVersion: this.string(RESOURCE_VERSION) });
    if (!cursor.seek(STATUS)) return `{"metadata":${metadata}}`;
    const start = cursor.at;
    cursor.skipValue();
    return `{"metadata":${metadata},"status":${this.#slice(start, cursor.at)}}`;
  }

  get key(): string {
    return (this.#key ??= formatKey(this.namespace, this.string(NAME)));
  }

  /** Empty outside a namespace. */
  get namespace(): string {
    return (this.#namespace ??= this.string(NAMESPACE));
  }

  get owners(): readonly OwnerReference[] {
    return (this.#owners ??= (this.value(OWNERS) as OwnerReference[] | undefined) ?? NO_OWNERS);
  }

  has(field: number): boolean {
    return this.#start(field) !== this.#end(field);
  }

  /** Empty if absent. */
  string(field: number): string {
    if (!this.has(field)) return '';
    const text = this.#slice(this.#start(field) + 1, this.#end(field) - 1);
    return text.includes('\\') ? (this.value(field) as string) : text;
  }

  value(field: number): unknown {
    return this.has(field) ? JSON.parse(this.#slice(this.#start(field), this.#end(field))) : undefined;
  }

  /** Compares bytes, which is exact because the server writes equal values alike. */
  same(field: number, other: StoredObject): boolean {
    const length = this.#end(field) - this.#start(field);
    if (length !== other.#end(field) - other.#start(field)) return false;
    const { bytes } = this.#heap;
    const ours = (this.address + JSON_START) * 4 + this.#start(field);
    const theirs = (other.address + JSON_START) * 4 + other.#start(field);
    for (let i = 0; i < length; i++) if (bytes[ours + i] !== bytes[theirs + i]) return false;
    return true;
  }

  #start(field: number): number {
    return this.#heap.words[this.address + SPANS + field * 2];
  }

  #end(field: number): number {
    return this.#heap.words[this.address + SPANS + field * 2 + 1];
  }

  #slice(start: number, end: number): string {
    const base = (this.address + JSON_START) * 4;
    return this.#heap.bytes.toString('utf8', base + start, base + end);
  }
}
