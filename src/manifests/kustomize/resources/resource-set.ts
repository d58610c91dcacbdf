import { fieldOf, textOf } from '../../yaml/node.ts';
import { type Gvk, sameGvk } from '../config/gvk.ts';
import { failure } from '../failure.ts';
import type { Identity, Owner, Resource } from './resource.ts';

/**
 * Finds objects by a key that can change. It catches up only when asked, and never forgets a key, so what it gives must
 * be checked.
 */
class Index {
  readonly #buckets = new Map<string, Resource[]>();
  readonly #keysOf: (resource: Resource) => readonly string[];
  #pending: Resource[];
  #distinct = true;

  constructor(resources: Iterable<Resource>, keysOf: (resource: Resource) => readonly string[]) {
    this.#pending = [...resources];
    this.#keysOf = keysOf;
  }

  update(resource: Resource): void {
    if (this.#pending.at(-1) !== resource) this.#pending.push(resource);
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
    for (const resource of this.#pending) {
      for (const key of this.#keysOf(resource)) {
        const bucket = this.#buckets.get(key);
        if (bucket === undefined) this.#buckets.set(key, [resource]);
        else if (!bucket.includes(resource, -8)) {
          bucket.push(resource);
          this.#distinct = false;
        }
      }
    }
    this.#pending = [];
  }
}

const identitiesOf = (resource: Resource): Identity[] => [resource, ...resource.previous];
const fullKey = ({ kind, scope, name }: Identity): string => `${kind} ${scope} ${name}`;
const sameIdentity = (a: Identity, b: Identity): boolean =>
  a.name === b.name && a.kind === b.kind && a.scope === b.scope;

/** The objects of a kustomization, in order. No lookup by name reads them all. */
export class ResourceSet implements Owner, Iterable<Resource> {
  readonly #resources = new Set<Resource>();
  /** Those whose identity has not been checked for uniqueness. */
  #unchecked: Resource[] = [];
  #byCurrentId: Index | undefined;
  readonly #byIdentity = new Map<string, Index>();
  readonly #byLabel = new Map<string, Index>();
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
    this.#byCurrentId?.update(resource);
    if (this.#byIdentity.size > 0) for (const index of this.#byIdentity.values()) index.update(resource);
  }

  changed(resource: Resource): void {
    this.#changed?.add(resource);
    if (this.#byLabel.size > 0) for (const index of this.#byLabel.values()) index.update(resource);
  }

  /** Those that were added or changed since the last call. */
  takeChanged(): Iterable<Resource> {
    const changed = this.#changed ?? this.#resources;
    this.#changed = new Set();
    return changed;
  }

  /** For when identities have changed without any object being edited. */
  reindex(): void {
    for (const resource of this.#resources) this.renamed(resource);
  }

  checkUnique(): void {
    // After a change to most objects, a new index is cheaper than bringing the old one up to date.
    const wholesale = this.#unchecked.length >= this.size;
    const unchecked = wholesale ? this.#resources : this.#unchecked;
    if (wholesale || !this.#byCurrentId)
      this.#byCurrentId = new Index(this.#resources, (resource) => [fullKey(resource)]);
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

  #lookUp(
    indexes: Map<string, Index>,
    name: string,
    key: string,
    keysOf: (resource: Resource) => readonly string[],
  ): Resource[] {
    if (!indexes.has(name)) indexes.set(name, new Index(this.#resources, keysOf));
    return indexes
      .get(name)!
      .candidates(key)
      .filter((resource) => resource.owner === this);
  }

  /** Those that have or had this identity. */
  withIdentity(gvk: Gvk, identity: Identity): Resource[] {
    return this.#lookUp(this.#byIdentity, 'id', fullKey(identity), (resource) =>
      identitiesOf(resource).map(fullKey),
    ).filter(
      (resource) =>
        resource.type.group === gvk.group &&
        resource.type.version === gvk.version &&
        resource.everWas((other) => sameIdentity(other, identity)),
    );
  }

  /** Those that have or had this name. */
  withName(name: string): Resource[] {
    return this.#lookUp(this.#byIdentity, 'name', name, (resource) =>
      identitiesOf(resource).map((identity) => identity.name),
    ).filter((resource) => resource.everWas((identity) => identity.name === name));
  }

  /** At least those that have or had this name, where a dot stands for any character. */
  withNameLike(pattern: string): Resource[] {
    if (!pattern.includes('.')) return this.withName(pattern);
    const mask = pattern.replace(/[^.]/g, '_');
    const masked = (name: string): string =>
      name.replace(/[^]/g, (character, at: number) => (mask[at] === '.' ? '.' : character));
    return this.#lookUp(this.#byIdentity, mask, pattern, (resource) =>
      identitiesOf(resource).flatMap(({ name }) => (name.length === mask.length ? masked(name) : [])),
    );
  }

  /** At least those that have this label or annotation. */
  withEntry(field: 'labels' | 'annotations', key: string, value: string): Resource[] {
    return this.#lookUp(this.#byLabel, `${field} ${key}`, value, ({ node }) => {
      const entry = fieldOf(fieldOf(node.get('metadata'), field), key);
      return entry ? [textOf(entry)] : [];
    });
  }
}
