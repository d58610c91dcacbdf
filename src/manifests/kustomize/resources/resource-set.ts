import { type Gvk, sameGvk } from '../config/gvk.ts';
import { failure } from '../failure.ts';
import type { Identity, Owner, Resource } from './resource.ts';

/**
 * Finds objects by a key that can change. It catches up only when asked, and never forgets a key, so what it gives must
 * be checked.
 */
class Index {
  readonly #buckets = new Map<string, Resource[]>();
  readonly #keyOf: (identity: Identity) => string;
  readonly #includesPrevious: boolean;
  #distinct = true;
  readonly pending: Resource[];

  constructor(resources: Iterable<Resource>, keyOf: (identity: Identity) => string, includesPrevious: boolean) {
    this.pending = [...resources];
    this.#keyOf = keyOf;
    this.#includesPrevious = includesPrevious;
  }

  candidates(key: string): readonly Resource[] {
    this.#catchUp();
    const bucket = this.#buckets.get(key) ?? [];
    return bucket.length > 1 ? [...new Set(bucket)] : bucket;
  }

  /** Whether no two objects have ever shared a key. */
  isDistinct(): boolean {
    this.#catchUp();
    return this.#distinct;
  }

  #catchUp(): void {
    for (const resource of this.pending) {
      this.#file(resource, resource);
      if (this.#includesPrevious) for (const identity of resource.previous) this.#file(identity, resource);
    }
    this.pending.length = 0;
  }

  #file(identity: Identity, resource: Resource): void {
    const key = this.#keyOf(identity);
    const bucket = this.#buckets.get(key);
    if (bucket === undefined) this.#buckets.set(key, [resource]);
    else if (!bucket.includes(resource, -8)) {
      bucket.push(resource);
      this.#distinct = false;
    }
  }
}

const fullKey = ({ kind, scope, name }: Identity): string => `${kind} ${scope} ${name}`;
const sameIdentity = (a: Identity, b: Identity): boolean =>
  a.name === b.name && a.kind === b.kind && a.scope === b.scope;

/** The objects of a kustomization, in order. No lookup by name reads them all. */
export class ResourceSet implements Owner, Iterable<Resource> {
  readonly #resources = new Set<Resource>();
  /** Those whose identity has not been checked for uniqueness. */
  #unchecked: Resource[] = [];
  #byCurrentId: Index | undefined;
  #byAnyId: Index | undefined;
  #byAnyName: Index | undefined;
  #changed: Set<Resource> | undefined;

  get size(): number {
    return this.#resources.size;
  }

  [Symbol.iterator](): Iterator<Resource> {
    return this.#resources.values();
  }

  /** Call `checkUnique` after adding. */
  add(resource: Resource): void {
    this.#resources.add(resource);
    resource.owner = this;
    this.changed(resource);
    this.renamed(resource);
  }

  delete(resource: Resource): void {
    this.#resources.delete(resource);
    resource.owner = undefined;
  }

  renamed(resource: Resource): void {
    if (this.#unchecked.at(-1) !== resource) this.#unchecked.push(resource);
    this.#byCurrentId?.pending.push(resource);
    this.#byAnyId?.pending.push(resource);
    this.#byAnyName?.pending.push(resource);
  }

  changed(resource: Resource): void {
    this.#changed?.add(resource);
  }

  /** Those that were added or changed since the last call. */
  takeChanged(): Iterable<Resource> {
    const changed = this.#changed ?? this.#resources;
    this.#changed = new Set();
    return changed;
  }

  checkUnique(): void {
    // After a change to most objects, a new index is cheaper than bringing the old one up to date.
    const wholesale = this.#unchecked.length >= this.size;
    const unchecked = wholesale ? this.#resources : this.#unchecked;
    if (wholesale || !this.#byCurrentId) this.#byCurrentId = new Index(this.#resources, fullKey, false);
    this.#unchecked = [];
    if (this.#byCurrentId.isDistinct()) return;
    for (const resource of unchecked) {
      if (resource.owner !== this) continue;
      for (const other of this.#byCurrentId.candidates(fullKey(resource))) {
        if (
          other !== resource &&
          other.owner === this &&
          sameGvk(other.type, resource.type) &&
          sameIdentity(other, resource)
        ) {
          throw failure(
            `two objects have the same kind, namespace and name:\n    ${resource.describe()}\n    ${other.describe()}`,
          );
        }
      }
    }
  }

  /** Those that have or had this identity. */
  withIdentity(gvk: Gvk, identity: Identity): Resource[] {
    this.#byAnyId ??= new Index(this.#resources, fullKey, true);
    return this.#byAnyId
      .candidates(fullKey(identity))
      .filter(
        (resource) =>
          resource.owner === this &&
          resource.type.group === gvk.group &&
          resource.type.version === gvk.version &&
          resource.everWas((other) => sameIdentity(other, identity)),
      );
  }

  /** Those that have or had this name. */
  withName(name: string): Resource[] {
    this.#byAnyName ??= new Index(this.#resources, (identity) => identity.name, true);
    return this.#byAnyName
      .candidates(name)
      .filter((resource) => resource.owner === this && resource.everWas((identity) => identity.name === name));
  }
}
