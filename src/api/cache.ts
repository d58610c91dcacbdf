import { ConfigError } from './errors.ts';
import type { Kind, ObjectOf } from './kind.ts';
import type { ObjectKey, ObjectRef } from './object.ts';
import type { LabelSelector } from './selector.ts';

/** Finds the objects of a kind by values that a function derives from them. */
export interface Index<T = never> {
  readonly kind: Kind<unknown>;
  readonly name: string;
  values(object: T): string | readonly (string | undefined)[] | undefined;
}

/** `values` is synchronous. List the index in a controller's `.indexes()`, and query it with `cache.list(index, value)`. */
export function defineIndex<K extends Kind<unknown>>(
  kind: K,
  name: string,
  values: Index<ObjectOf<K>>['values'],
): Index<ObjectOf<K>> {
  if (typeof name !== 'string' || typeof values !== 'function') {
    throw new ConfigError('defineIndex takes a kind, a name and a function');
  }
  return Object.freeze({ kind, name, values });
}

export function indexValues(index: Index, object: unknown): string[] {
  const values: unknown[] = [index.values(object as never)].flat().filter((value) => value != null);
  if (values.every((value) => typeof value === 'string')) return values;
  throw new TypeError(`Index '${index.name}' must give strings, at once`);
}

export interface CacheQuery {
  /** Every watched namespace by default. */
  namespace?: string;
  labels?: LabelSelector;
  /** Only objects with an owner reference to this object. */
  owner?: { metadata: { uid: string } };
}

/**
 * Reads the kinds that the controller declares. Each result is a private copy. Lists are sorted by namespace and name.
 * A name with no namespace is looked up in the namespace of the object at hand.
 */
export interface Cache<Readable extends Kind<unknown> = Kind<unknown>> {
  get<K extends Readable>(kind: K, ref: ObjectRef): Promise<ObjectOf<K> | undefined>;
  list<K extends Readable>(kind: K, query?: CacheQuery): Promise<ObjectOf<K>[]>;
  list<T>(index: Index<T>, value: string, query?: CacheQuery): Promise<T[]>;
}

/** What a mapper gets: the same reads, answered at once. */
export interface MapperCache {
  get<K extends Kind<unknown>>(kind: K, ref: ObjectRef): ObjectOf<K> | undefined;
  list<K extends Kind<unknown>>(kind: K, query?: CacheQuery): ObjectOf<K>[];
  list<T>(index: Index<T>, value: string, query?: CacheQuery): T[];
  /** What `list` would find, in no order. It parses nothing, so use it to fan out to many objects. */
  keys(kind: Kind<unknown>, query?: CacheQuery): ObjectKey[];
  keys(index: Index, value: string, query?: CacheQuery): ObjectKey[];
}
