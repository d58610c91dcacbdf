import { compareVersions } from '../../api/resource-version.ts';
import { RESOURCE_VERSION } from '../../shared/stored-object.ts';
import type { Burst } from './burst.ts';
import type { ObjectCache } from './object-cache.ts';

/** After this many lists in a row that contradict the store, it is the store that is wrong. */
const DOUBTS = 2;

/**
 * The part of a store that one watch feeds: a namespace, or all of it. It alone owns the resourceVersion, which moves
 * only together with the event, bookmark or complete list that justifies it.
 *
 * No object goes back to an older version, unless the server itself has gone back.
 */
export class Partition {
  readonly #namespace: string;
  readonly #cache: ObjectCache;
  readonly #burst: Burst;
  /** The newest version that the store has been complete at. */
  #version: string | undefined;
  #published: string | undefined;
  #complete = false;
  #flushing = false;
  #size = 0;
  /** Each list has its own number, and marks the objects that it confirms. */
  #list = 0;
  #unconfirmed = 0;
  #contradicted = false;
  #doubts = 0;

  constructor(namespace: string, cache: ObjectCache, burst: Burst) {
    this.#namespace = namespace;
    this.#cache = cache;
    this.#burst = burst;
  }

  /** Where a watch can resume. Undefined from the start of a list until one succeeds. */
  get version(): string | undefined {
    return this.#complete ? this.#version : undefined;
  }

  apply(deleted: boolean, bytes: Buffer, start: number, end: number): void {
    const cache = this.#cache;
    const object = cache.scan(bytes, start, end);
    if (object === undefined) return;
    // Ahead of what the listeners leave to do, so that a run which the event causes finds its version published.
    this.#flushSoon();
    const version = object.string(RESOURCE_VERSION);
    const node = cache.store.find(object.key);
    const late = compareVersions(version, this.#version!) <= 0;
    const sinceStored = late && node !== 0 ? this.#compareWith(node, version) : -1;
    if (deleted) {
      cache.discard(object);
      if (node !== 0 && (!late || sinceStored >= 0)) this.#delete(node, 'deleted');
    } else if (!late || sinceStored > 0) {
      this.#confirm(node, cache.put(node, object));
    } else {
      cache.discard(object);
    }
    if (!late && version !== '') this.#version = version;
  }

  bookmark(version: string): void {
    if (compareVersions(version, this.#version!) <= 0) return;
    this.#version = version;
    this.#flushSoon();
  }

  /** Tells the partition the server's current version. False if the server is behind it, as after a restore of etcd. */
  agreesWith(current: string): boolean {
    if (!(compareVersions(current, this.#version!) < 0)) return true;
    this.#doubts = DOUBTS;
    return false;
  }

  beginList(): void {
    this.#complete = this.#contradicted = false;
    this.#list++;
    this.#unconfirmed = this.#size;
  }

  listed(bytes: Buffer, start: number, end: number): void {
    const cache = this.#cache;
    const object = cache.scan(bytes, start, end);
    if (object === undefined) return;
    const node = cache.store.find(object.key);
    const trusted = this.#doubts >= DOUBTS;
    let wanted = true;
    if (node !== 0 || this.#version !== undefined) {
      const version = object.string(RESOURCE_VERSION);
      const order = node === 0 ? NaN : this.#compareWith(node, version);
      // An object that we lack although we were complete past its version is one that we saw deleted.
      const outdated = node === 0 ? compareVersions(version, this.#version!) <= 0 : order < 0;
      this.#contradicted ||= outdated;
      // A restored server hands out the same versions again, for other content.
      wanted = trusted || !(outdated || order === 0);
    }
    if (!wanted) cache.discard(object);
    this.#confirm(node, wanted ? cache.put(node, object) : node);
    this.#flushSoon();
  }

  /**
   * Undefined if the list is older than the store: then nothing is deleted, and another list is needed.
   * Otherwise events may be applied at once, and the promise resolves when the objects that the list lacked are gone.
   */
  endList(version: string): Promise<void> | undefined {
    const outdated = this.#contradicted || compareVersions(version, this.#version ?? version) < 0;
    if (outdated && this.#doubts++ < DOUBTS) return undefined;
    this.#doubts = 0;
    this.#version = version;
    return this.#sweep('deleted').then(() => {
      this.#complete = true;
      this.#flush();
    });
  }

  /** Empties the partition for good. */
  async close(type: 'deleted' | 'evicted'): Promise<void> {
    this.beginList();
    this.#cache.store.publishVersion(this.#namespace, undefined);
    await this.#sweep(type);
    this.#cache.settle();
  }

  async #sweep(type: 'deleted' | 'evicted'): Promise<void> {
    const { store } = this.#cache;
    if (this.#unconfirmed === 0) return;
    await store.walk(this.#namespace, (node) => {
      if (store.markOf(node) !== this.#list) this.#delete(node, type);
    });
    this.#unconfirmed = 0;
  }

  #compareWith(node: number, version: string): number {
    return compareVersions(version, this.#cache.store.objectAt(node).string(RESOURCE_VERSION));
  }

  /** `before` and `after` are the key's nodes around a `put`. */
  #confirm(before: number, after: number): void {
    if (after === 0) return;
    const { store } = this.#cache;
    if (before === 0) this.#size++;
    else if (store.markOf(before) !== this.#list) this.#unconfirmed--;
    store.mark(after, this.#list);
  }

  #delete(node: number, type: 'deleted' | 'evicted'): void {
    this.#size--;
    this.#cache.delete(node, type);
  }

  /** The published version may lag behind the objects, which only makes readers wait. */
  #flushSoon(): void {
    if (this.#flushing) return;
    this.#flushing = true;
    this.#burst.after(this.#flush);
  }

  readonly #flush = (): void => {
    this.#flushing = false;
    this.#cache.settle();
    if (!this.#complete || this.#published === this.#version) return;
    try {
      this.#cache.store.publishVersion(this.#namespace, this.#version);
      this.#published = this.#version;
    } catch {
      // The heap is full. The next object reports that, where it can stop the manager.
    }
  };
}
