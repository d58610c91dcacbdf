import { type Index, indexValues } from '../../api/cache.ts';
import { applyTransform, type CacheOptions } from '../../api/declaration.ts';
import { KubeloomError } from '../../api/errors.ts';
import type { Kind } from '../../api/kind.ts';
import type { Logger } from '../../api/logger.ts';
import { stringifyJson } from '../../client/json.ts';
import type { HeapWriter } from '../../shared/heap-writer.ts';
import { StoreWriter } from '../../shared/store-writer.ts';
import { indexTerm, labelTerm } from '../../shared/store.ts';
import { LABELS, OWNERS, type StoredObject, UID } from '../../shared/stored-object.ts';
import { Change, type Listener } from './change.ts';
import { Scanner } from './scanner.ts';

const NO_TERMS: readonly string[] = [];

export const isCacheFull = (error: unknown): error is Error =>
  error instanceof KubeloomError && error.code === 'CACHE_FULL';

/** Takes objects from the wire to the store and on to the listeners. A bad object is reported and stops no other. */
export class ObjectCache {
  readonly store: StoreWriter;
  readonly listeners: Set<Listener> = new Set();
  /** Fixed before the first object arrives. */
  readonly indexes: Index[] = [];
  readonly #heap: HeapWriter;
  readonly #kind: Kind<unknown>;
  readonly #options: CacheOptions;
  readonly #log: Logger;
  readonly #scanner: Scanner;
  #indexesLabels = false;

  constructor(heap: HeapWriter, kind: Kind<unknown>, options: CacheOptions, log: Logger) {
    this.#heap = heap;
    this.#kind = kind;
    this.#options = options;
    this.#log = log;
    this.store = new StoreWriter(heap);
    this.#scanner = new Scanner(heap, options.managedFields ?? false);
  }

  /** The caller goes on to `put` or `discard` the result. */
  scan(bytes: Buffer, start: number, end: number): StoredObject | undefined {
    try {
      return this.#scanner.scan(bytes, start, end);
    } catch (error) {
      return this.report(error, 'Skipped a malformed object');
    }
  }

  discard(object: StoredObject): void {
    this.#heap.free(object.address);
  }

  /** `node` is the key's present node, or 0. Returns its node afterwards. */
  put(node: number, scanned: StoredObject): number {
    const { store } = this;
    const object = this.#options.transform ? this.#transformed(scanned) : scanned;
    let old = node === 0 ? undefined : store.objectAt(node);
    if (!(old && object.same(OWNERS, old)) && !hasValidOwners(object)) {
      this.report(undefined, 'Skipped an object with malformed ownerReferences', object);
      this.discard(object);
      return node;
    }
    // Deleted and made again while we were not looking.
    if (old && !object.same(UID, old)) {
      this.delete(node, 'deleted');
      old = undefined;
    }
    const change = new Change(this.#kind, old ? 'modified' : 'added', object, old);
    const terms = this.indexes.length === 0 && !this.#indexesLabels ? NO_TERMS : this.#termsOf(change);
    if (old) store.replace(node, old, object, terms);
    else node = store.add(object, terms);
    for (const listener of this.listeners) listener(change);
    return node;
  }

  delete(node: number, type: 'deleted' | 'evicted'): void {
    const old = this.store.objectAt(node);
    this.store.delete(node, old);
    const change = new Change(this.#kind, type, old);
    for (const listener of this.listeners) listener(change);
  }

  replay(listener: Listener, pause: () => Promise<void>): Promise<void> {
    const { store } = this;
    return store.walk('', (node) => listener(new Change(this.#kind, 'replayed', store.objectAt(node))), pause);
  }

  /** Gives each object a term for each label, from now on. A kind that is never listed by label does not pay for it. */
  async indexLabels(): Promise<void> {
    if (this.#indexesLabels) return;
    this.#indexesLabels = true;
    const { store } = this;
    await store.walk('', (node) =>
      store.reindex(node, this.#termsOf(new Change(this.#kind, 'replayed', store.objectAt(node)))),
    );
    store.setLabelled();
  }

  /** Frees what the changes so far have replaced. */
  settle(): void {
    this.#heap.reclaim();
  }

  report(error: unknown, message: string, object?: StoredObject): undefined {
    if (isCacheFull(error)) throw error;
    this.#log.error({ err: error, key: object?.key }, message);
    return undefined;
  }

  /** If the transform throws, the object is cached as it came: a missing or stale one would mislead reconcilers. */
  #transformed(object: StoredObject): StoredObject {
    try {
      const result = applyTransform(this.#options, new Change(this.#kind, 'added', object).object);
      const bytes = Buffer.from(stringifyJson(result));
      const stored = this.#scanner.scan(bytes, 0, bytes.length);
      this.discard(object);
      return stored;
    } catch (error) {
      this.report(error, 'The transform failed, so the object is cached whole', object);
      return object;
    }
  }

  #termsOf(change: Change): string[] {
    const terms = new Set<string>();
    this.indexes.forEach((index, id) => {
      try {
        for (const value of indexValues(index, change.object)) terms.add(indexTerm(id, value));
      } catch (error) {
        this.report(error, `Index '${index.name}' failed, so it leaves the object out`, change.stored);
      }
    });
    if (this.#indexesLabels) for (const [key, value] of labelsOf(change.stored)) terms.add(labelTerm(key, value));
    return [...terms];
  }
}

/** Malformed labels match no selector, and stop no other object. */
function labelsOf(object: StoredObject): [string, string][] {
  try {
    return Object.entries(object.value(LABELS) ?? {}).filter(([, value]) => typeof value === 'string');
  } catch {
    return [];
  }
}

function hasValidOwners(object: StoredObject): boolean {
  try {
    return object.owners.every((owner) => typeof owner.uid === 'string' && typeof owner.name === 'string');
  } catch {
    return false;
  }
}
