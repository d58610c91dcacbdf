import type { Heap } from './heap.ts';
import { LABELS, StoredObject } from './stored-object.ts';
import { find, nodesOf, sizeOf } from './table.ts';

// A store's root: the holders of its three tables, and two flags.
/** Key to record. */
export const OBJECTS: number = 0;
/** Term to the table of the objects that have it. */
export const TERMS: number = 1;
/** Namespace, or '' for all of them, to the resourceVersion up to which the store is complete there. */
export const VERSIONS: number = 2;
export const NAMESPACED: number = 3;
/** Every object has a term for each of its labels. */
export const LABELLED: number = 4;
export const ROOT_WORDS: number = 5;

/** The version of a store whose kind is not served. It is complete, and holds nothing. */
export const ABSENT: string = 'absent';

export const namespaceTerm = (namespace: string): string => `n${namespace}`;
export const ownerTerm = (uid: string): string => `o${uid}`;
export const labelTerm = (key: string, value: string): string => `l${key}=${value}`;
export const indexTerm = (index: number, value: string): string => `${index}:${value}`;

/** How much of an object to read. Its status comes with its uid and resourceVersion. */
export type Part = 'whole' | 'status';

export interface StoreQuery {
  /** Without one, every object is a candidate. */
  term?: string;
  namespace?: string;
  labels?: (labels: Record<string, string> | undefined) => boolean;
}

/** Reads one informer's objects on any thread, with no message and no lock. It has no way to write. */
export class StoreReader {
  readonly #heap: Heap;
  readonly #root: number;

  constructor(heap: Heap, root: number) {
    this.#heap = heap;
    this.#root = root;
  }

  get namespaced(): boolean {
    return this.#heap.load(this.#root + NAMESPACED) === 1;
  }

  get labelled(): boolean {
    return this.#heap.load(this.#root + LABELLED) === 1;
  }

  /** The term that the fewest objects have, or undefined if given none. */
  rarest(terms: readonly string[]): string | undefined {
    if (terms.length < 2) return terms[0];
    const heap = this.#heap;
    heap.enter();
    const holders = terms.map((term) => find(heap, this.#root + TERMS, term));
    const sizes = holders.map((holder) => (holder === 0 ? 0 : sizeOf(heap, holder)));
    heap.leave();
    return terms[sizes.indexOf(Math.min(...sizes))];
  }

  /** The object's JSON. */
  get(key: string, part: Part = 'whole'): string | undefined {
    this.#heap.enter();
    try {
      const record = this.#valueOf(OBJECTS, key);
      if (record === 0) return undefined;
      const object = new StoredObject(this.#heap, record);
      return part === 'whole' ? object.json : object.statusJson;
    } finally {
      this.#heap.leave();
    }
  }

  /** Undefined unless this namespace is watched and has been listed in full. */
  version(namespace: string): string | undefined {
    this.#heap.enter();
    const block = this.#valueOf(VERSIONS, '') || this.#valueOf(VERSIONS, namespace);
    const version = block === 0 ? undefined : this.#heap.text(block);
    this.#heap.leave();
    return version;
  }

  /** The JSON of each match, in no order. An object that changes during the call may no longer have the term. */
  list(query: StoreQuery): string[] {
    const found: string[] = [];
    this.visit(query, (object) => found.push(object.json));
    return found;
  }

  /** Each match is valid only during its call. */
  visit({ term, namespace, labels }: StoreQuery, visit: (object: StoredObject) => void): void {
    const heap = this.#heap;
    heap.enter();
    try {
      const holder = term === undefined ? this.#root + OBJECTS : find(heap, this.#root + TERMS, term);
      for (const node of holder === 0 ? [] : nodesOf(heap, holder)) {
        const record = heap.load(node);
        if (record === 0) continue;
        const object = new StoredObject(heap, record);
        if (namespace !== undefined && object.namespace !== namespace) continue;
        if (labels === undefined || labels(object.value(LABELS) as Record<string, string>)) visit(object);
      }
    } finally {
      heap.leave();
    }
  }

  #valueOf(table: number, name: string): number {
    const node = find(this.#heap, this.#root + table, name);
    return node === 0 ? 0 : this.#heap.load(node);
  }
}
