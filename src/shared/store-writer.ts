import { setImmediate } from 'node:timers/promises';
import type { HeapWriter } from './heap-writer.ts';
import { LABELLED, NAMESPACED, namespaceTerm, OBJECTS, ownerTerm, ROOT_WORDS, TERMS, VERSIONS } from './store.ts';
import { OWNERS, StoredObject } from './stored-object.ts';
import { createNode, EXTRA, find, insert, MARK, nodesOf, remove, sizeOf, slotOf } from './table.ts';

/** How long a walk may hold the main thread before it lets other work run. */
const SLICE_MS = 4;
const SLICE_OBJECTS = 250;

/**
 * The tables of one store. An object's node points to its current record, and is a member of the table of each of
 * its terms, so an update that leaves the terms alone is one atomic store.
 */
export class StoreWriter {
  readonly root: number;
  readonly #heap: HeapWriter;
  #disposed = false;

  constructor(heap: HeapWriter) {
    this.#heap = heap;
    this.root = heap.allocate(ROOT_WORDS);
    heap.words.fill(0, this.root, this.root + ROOT_WORDS);
  }

  get size(): number {
    return sizeOf(this.#heap, this.root + OBJECTS);
  }

  setNamespaced(namespaced: boolean): void {
    this.#heap.publish(this.root + NAMESPACED, namespaced ? 1 : 0);
  }

  /** The key's node, or 0. */
  find(key: string): number {
    return find(this.#heap, this.root + OBJECTS, key);
  }

  objectAt(node: number): StoredObject {
    return new StoredObject(this.#heap, this.#heap.words[node]);
  }

  markOf(node: number): number {
    return this.#heap.words[node + MARK];
  }

  mark(node: number, mark: number): void {
    this.#heap.words[node + MARK] = mark;
  }

  /** `indexed` holds the terms of users' indexes, each once. */
  add(object: StoredObject, indexed: readonly string[]): number {
    const node = createNode(this.#heap, object.key, object.address);
    insert(this.#heap, this.root + OBJECTS, node);
    if (object.namespace) this.#join(node, namespaceTerm(object.namespace));
    for (const term of ownerTerms(object)) this.#join(node, term);
    this.reindex(node, indexed);
    return node;
  }

  replace(node: number, old: StoredObject, object: StoredObject, indexed: readonly string[]): void {
    this.#heap.publish(node, object.address);
    this.#heap.retire(old.address);
    if (!object.same(OWNERS, old)) this.#move(node, ownerTerms(old), ownerTerms(object));
    this.reindex(node, indexed);
  }

  delete(node: number, old: StoredObject): void {
    this.#heap.publish(node, 0);
    remove(this.#heap, this.root + OBJECTS, node);
    if (old.namespace) this.#leave(node, namespaceTerm(old.namespace));
    for (const term of ownerTerms(old)) this.#leave(node, term);
    this.reindex(node, []);
    this.#heap.retire(old.address);
    this.#heap.retire(node);
  }

  setLabelled(): void {
    this.#heap.publish(this.root + LABELLED, 1);
  }

  publishVersion(namespace: string, version: string | undefined): void {
    const heap = this.#heap;
    const node = find(heap, this.root + VERSIONS, namespace);
    const block = version === undefined ? 0 : heap.putText(version);
    if (node === 0) {
      if (block !== 0) insert(heap, this.root + VERSIONS, createNode(heap, namespace, block));
      return;
    }
    heap.retire(heap.words[node]);
    heap.publish(node, block);
    if (block !== 0) return;
    remove(heap, this.root + VERSIONS, node);
    heap.retire(node);
  }

  /**
   * Visits the objects of a namespace ('' for all) that are there now and still when their turn comes, and perhaps some
   * that come meanwhile. It awaits `pause` between slices.
   */
  async walk(
    namespace: string,
    visit: (node: number) => void,
    pause: () => Promise<unknown> = setImmediate,
  ): Promise<void> {
    const heap = this.#heap;
    const holderNow = (): number =>
      namespace ? find(heap, this.root + TERMS, namespaceTerm(namespace)) : this.root + OBJECTS;
    // In the order of their addresses, which is kind to the processor's caches, here and on the workers.
    const nodes = Int32Array.from(holderNow() === 0 ? [] : nodesOf(heap, holderNow())).sort();
    for (let next = 0; next < nodes.length && !this.#disposed;) {
      const holder = holderNow();
      const until = performance.now() + SLICE_MS;
      for (const end = Math.min(nodes.length, next + SLICE_OBJECTS); next < end;) {
        const node = nodes[next++];
        if (holder !== 0 && slotOf(heap, holder, node) !== 0) visit(node);
        if (next % 8 === 0 && performance.now() > until) break;
      }
      heap.reclaim();
      if (next < nodes.length) await pause();
    }
  }

  /** The store must be empty, and no reader may use it again. */
  dispose(): void {
    this.#disposed = true;
    this.#heap.retire(this.root);
    this.#heap.reclaim();
  }

  /** The node keeps its terms, because a user's indexer may not give the same ones for the old object again. */
  reindex(node: number, terms: readonly string[]): void {
    const heap = this.#heap;
    const block = heap.words[node + EXTRA];
    if (block === 0 && terms.length === 0) return;
    const before = block === 0 ? '[]' : heap.text(block);
    const after = JSON.stringify(terms);
    if (before === after) return;
    this.#move(node, JSON.parse(before) as string[], terms);
    if (block !== 0) heap.free(block);
    const kept = terms.length === 0 ? 0 : heap.putText(after);
    heap.words[node + EXTRA] = kept;
  }

  #move(node: number, before: readonly string[], after: readonly string[]): void {
    const stale = new Set(before);
    for (const term of after) if (!stale.delete(term)) this.#join(node, term);
    for (const term of stale) this.#leave(node, term);
  }

  #join(node: number, term: string): void {
    let members = find(this.#heap, this.root + TERMS, term);
    if (members === 0) insert(this.#heap, this.root + TERMS, (members = createNode(this.#heap, term, 0)));
    insert(this.#heap, members, node);
  }

  #leave(node: number, term: string): void {
    const members = find(this.#heap, this.root + TERMS, term);
    remove(this.#heap, members, node);
    if (sizeOf(this.#heap, members) > 0) return;
    remove(this.#heap, this.root + TERMS, members);
    this.#heap.retire(members);
  }
}

function ownerTerms({ owners }: StoredObject): string[] {
  const terms = owners.map((owner) => ownerTerm(owner.uid));
  return terms.length < 2 ? terms : [...new Set(terms)];
}
