import { type CacheQuery, type Index, indexValues } from '../api/cache.ts';
import { type ControllerDefinition, sameKind } from '../api/controller.ts';
import type { Declaration } from '../api/declaration.ts';
import { ConfigError, KubeloomError } from '../api/errors.ts';
import type { Kind } from '../api/kind.ts';
import type { Logger } from '../api/logger.ts';
import { formatKey, type KubeObject, type ObjectKey, type ObjectRef, parseKey, toObjectKey } from '../api/object.ts';
import { compareVersions } from '../api/resource-version.ts';
import { fieldMatcher, labelMatcher, requiredLabels } from '../api/selector.ts';
import type { Heap } from './heap.ts';
import { indexTerm, labelTerm, namespaceTerm, ownerTerm, type Part, type StoreQuery, StoreReader } from './store.ts';

/** Where a declaration's objects are. */
export interface StoreAddress {
  root: number;
  /** The store's number for each of the controller's indexes, or -1 for one on another kind. */
  indexes: number[];
}

export interface DeclaredStore {
  readonly declaration: Declaration;
  readonly root: number;
  readonly reader: StoreReader;
  readonly indexes: readonly number[];
  /** Whether the declaration's selectors take the object. */
  readonly selects: (object: KubeObject) => boolean;
}

export interface CacheHost {
  log(): Logger;
  /** Asks the main thread to index a store's labels. Until it has, lists by label read every object's. */
  indexLabels(root: number): void;
}

export interface Query extends CacheQuery {
  kind: Kind<unknown>;
  index?: Index;
  value?: string;
}

export type ListArguments = [Kind<unknown>, CacheQuery?] | [Index, string, CacheQuery?];

export function toQuery([subject, second, third]: ListArguments): Query {
  if (!('values' in subject)) return { ...(second as CacheQuery | undefined), kind: subject };
  if (typeof second !== 'string')
    throw new ConfigError(`cache.list on index '${subject.name}' needs a string to look up`);
  return { ...third, kind: subject.kind, index: subject, value: second };
}

export const keyOf = ({ metadata }: KubeObject): string => formatKey(metadata.namespace, metadata.name);

export function sortedByKey(objects: Map<string, KubeObject>): KubeObject[] {
  // A NUL in place of the slash keeps namespace 'a' ahead of 'a-b'.
  const keys = [...objects.keys()].map((key) => key.replace('/', '\0')).sort();
  return keys.map((key) => objects.get(key.replace('\0', '/'))!);
}

export function queryMatcher({ namespace, labels, owner, index, value }: Query): (object: KubeObject) => boolean {
  const hasLabels = labels === undefined ? undefined : labelMatcher(labels);
  return (object) => {
    const { metadata } = object;
    if (namespace !== undefined && (metadata.namespace ?? namespace) !== namespace) return false;
    if (hasLabels && !hasLabels(metadata.labels)) return false;
    if (owner && !metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid)) return false;
    return !index || indexValues(index, object).includes(value!);
  };
}

/** Parses wire JSON. Items of built-in lists name no kind, and metadata-only objects name another. */
export function parseAs(kind: Kind<unknown>, json: string, parse: (json: string) => unknown): KubeObject {
  let object: KubeObject;
  try {
    object = parse(json) as KubeObject;
  } catch {
    // The parser's own message quotes the text, which may be a Secret.
    throw new KubeloomError('MALFORMED_RESPONSE', `The API server sent a ${kind.kind} that is not valid JSON`);
  }
  object.apiVersion = kind.apiVersion;
  object.kind = kind.kind;
  return object;
}

/** One thread's reads of the stores that one controller declares. A kind that is declared twice reads as their union. */
export class ControllerCache {
  /** Each kind that has a store, once. */
  readonly kinds: Kind<unknown>[] = [];
  readonly #definition: ControllerDefinition;
  readonly #heap: Heap;
  readonly #parse: (json: string) => unknown;
  readonly #host: CacheHost;
  readonly #askedForLabels = new Set<DeclaredStore>();
  /** By kind, in the order of `kinds`. */
  readonly #stores: (readonly DeclaredStore[])[] = [];

  constructor(definition: ControllerDefinition, heap: Heap, parse: (json: string) => unknown, host: CacheHost) {
    this.#definition = definition;
    this.#heap = heap;
    this.#parse = parse;
    this.#host = host;
  }

  attach(declaration: Declaration, { root, indexes }: StoreAddress): DeclaredStore {
    const [hasLabels, hasFields] = [labelMatcher(declaration.labels ?? ''), fieldMatcher(declaration.fields ?? '')];
    const selects = (object: KubeObject): boolean => hasLabels(object.metadata.labels) && hasFields(object);
    const store = { declaration, root, reader: new StoreReader(this.#heap, root), indexes, selects };
    const known = this.storesOf(declaration.kind);
    const at = known.length > 0 ? this.#stores.indexOf(known) : this.kinds.push(declaration.kind) - 1;
    this.#stores[at] = [...known, store].sort((a, b) => omissions(a) - omissions(b));
    return store;
  }

  /** Empty for a kind that is not declared. Stores that hold more of each object come first. */
  storesOf(kind: Kind<unknown>): readonly DeclaredStore[] {
    return this.#stores.find(([{ declaration }]) => sameKind(declaration.kind, kind)) ?? [];
  }

  declared(kind: Kind<unknown>): readonly DeclaredStore[] {
    const stores = this.storesOf(kind);
    if (stores.length > 0) return stores;
    throw new ConfigError(
      `controller('${this.#definition.name}') does not cache ${kind.kind} in ${kind.apiVersion}. ` +
        `Add .reads(${kind.kind}) to it, or read live through client`,
    );
  }

  /** `fallback` is the namespace for a reference that has none. */
  locate(stores: readonly DeclaredStore[], ref: ObjectRef, fallback: string | undefined): ObjectKey {
    const { name, namespace = fallback } = toObjectKey(ref);
    if (!stores[0].reader.namespaced) return { name };
    if (namespace) return { name, namespace };
    throw new ConfigError(`${stores[0].declaration.kind.kind} '${name}' is namespaced, so give its namespace too`);
  }

  read({ declaration, reader }: DeclaredStore, key: string, part?: Part): KubeObject | undefined {
    const json = reader.get(key, part);
    return json === undefined ? undefined : parseAs(declaration.kind, json, this.#parse);
  }

  get(stores: readonly DeclaredStore[], key: string): KubeObject | undefined {
    let best: KubeObject | undefined;
    for (const store of stores) {
      const object = this.read(store, key);
      if (object && (!best || supersedes(object, best, store, stores))) best = object;
    }
    return best;
  }

  list(stores: readonly DeclaredStore[], query: Query): Map<string, KubeObject> {
    // The store has applied the rest, but a term can go stale while it is being read.
    const stillMatches = queryMatcher({ ...query, namespace: undefined, labels: undefined });
    const found = new Map<string, KubeObject>();
    for (const store of stores) {
      for (const json of store.reader.list(this.#plan(store, query))) {
        try {
          const object = parseAs(query.kind, json, this.#parse);
          const key = keyOf(object);
          const known = found.get(key);
          if (stillMatches(object) && (!known || supersedes(object, known, store, stores))) found.set(key, object);
        } catch (error) {
          this.#host.log().error({ err: error }, `Left a ${query.kind.kind} out of a cached list`);
        }
      }
    }
    return found;
  }

  /** For the main thread, where no term can go stale while it is being read. */
  keys(stores: readonly DeclaredStore[], query: Query): ObjectKey[] {
    const uid = query.owner?.metadata.uid;
    const found = new Set<string>();
    for (const store of stores) {
      store.reader.visit(this.#plan(store, query), (object) => {
        if (uid === undefined || object.owners.some((owner) => owner.uid === uid)) found.add(object.key);
      });
    }
    return Array.from(found, parseKey);
  }

  #plan(store: DeclaredStore, query: Query): StoreQuery {
    const namespace = store.reader.namespaced ? query.namespace : undefined;
    const inNamespace = namespace === undefined ? [] : [namespaceTerm(namespace)];
    const term =
      this.#termFor(store, query) ?? store.reader.rarest([...this.#labelTerms(store, query), ...inNamespace]);
    const labels = query.labels === undefined ? undefined : labelMatcher(query.labels);
    return { term, namespace: term === inNamespace[0] ? undefined : namespace, labels };
  }

  #labelTerms(store: DeclaredStore, { labels }: Query): string[] {
    const terms = labels === undefined ? [] : requiredLabels(labels).map(([key, value]) => labelTerm(key, value));
    if (terms.length === 0 || store.reader.labelled) return terms;
    if (!this.#askedForLabels.has(store)) this.#host.indexLabels(store.root);
    this.#askedForLabels.add(store);
    return [];
  }

  #termFor(store: DeclaredStore, { index, value, owner }: Query): string | undefined {
    if (!index) return owner && ownerTerm(owner.metadata.uid);
    const at = this.#definition.indexes.indexOf(index);
    if (at >= 0) return indexTerm(store.indexes[at], value!);
    throw new ConfigError(`Add index '${index.name}' to .indexes() of controller('${this.#definition.name}')`);
  }
}

const omissions = ({ declaration }: DeclaredStore): number =>
  declaration.metadataOnly ? 2 : declaration.transform ? 1 : 0;

/** A newer copy wins, unless it would replace a whole object with a part of one. */
function supersedes(
  object: KubeObject,
  known: KubeObject,
  store: DeclaredStore,
  stores: readonly DeclaredStore[],
): boolean {
  const newer = compareVersions(object.metadata.resourceVersion, known.metadata.resourceVersion) > 0;
  return newer && omissions(store) === omissions(stores[0]);
}
