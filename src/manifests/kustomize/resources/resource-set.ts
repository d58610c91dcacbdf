import { fieldOf, textOf } from '../../yaml/node.ts';
import type { Gvk } from '../config/gvk.ts';
import { failure } from '../failure.ts';
import { type Bucket, Claims, Index, type KeysOf, sizeOf } from './indexes.ts';
import type { Identity, Owner, Resource } from './resource.ts';

/** An index costs about as much to make as this many readings of every object, and most sets are asked less often. */
const SCANS_BEFORE_INDEXING = 4;

/** No further index is asked once the candidates are this few. */
const FEW = 8;

/** What is known of the objects that are wanted. Each part may be of a different one of their identities. */
interface Clues {
  name?: string;
  /** A name in which a dot stands for any character. */
  nameLike?: string;
  /** A scope, or a namespace as it is written. */
  namespace?: string;
  kind?: string;
  entry?: { field: 'labels' | 'annotations'; key: string; value: string };
}

const identitiesOf = (resource: Resource): Identity[] => [resource, ...resource.previous];
const namesOf = (resource: Resource): string[] => identitiesOf(resource).map(({ name }) => name);
const kindsOf = (resource: Resource): string[] => identitiesOf(resource).map(({ kind }) => kind);
const namespacesOf = (resource: Resource): string[] =>
  [resource.namespace, ...identitiesOf(resource).map(({ scope }) => scope)].map((name) => name || 'default');
const sameIdentity = (a: Identity, b: Identity): boolean =>
  a.name === b.name && a.kind === b.kind && a.scope === b.scope;

/** The objects of a kustomization, in order. Only the first few lookups read them all. */
export class ResourceSet implements Owner, Iterable<Resource> {
  readonly #resources = new Set<Resource>();
  /** Those whose identity has not been checked for uniqueness. */
  #unchecked: Resource[] = [];
  readonly #claims = new Claims();
  readonly #byIdentity = new Map<string, Index>();
  readonly #byLabel = new Map<string, Index>();
  #lookups = 0;
  #added = 0;
  #changed: Set<Resource> | undefined;

  [Symbol.iterator](): Iterator<Resource> {
    return this.#resources.values();
  }

  /** Call `checkUnique` after adding. */
  add(resource: Resource): void {
    this.#resources.add(resource);
    resource.owner = this;
    resource.position = this.#added++;
    this.changed(resource);
    this.renamed(resource);
  }

  delete(resource: Resource): void {
    this.#resources.delete(resource);
    resource.owner = undefined;
  }

  renamed(resource: Resource): void {
    this.#unchecked.push(resource);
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
    for (const resource of this.#unchecked) {
      const other = resource.owner === this ? this.#claims.claim(resource) : undefined;
      if (other === resource || other?.owner !== this) continue;
      if (other.type.id === resource.type.id && sameIdentity(other, resource)) {
        throw failure(
          `two objects have the same kind, namespace and name:\n    ${other.describe()}\n    ${resource.describe()}`,
        );
      }
    }
    this.#unchecked = [];
  }

  /** Those that have or had this identity. */
  withIdentity(gvk: Gvk, identity: Identity): Resource[] {
    return this.candidates({ name: identity.name, namespace: identity.scope, kind: identity.kind }).filter(
      (resource) =>
        resource.everWas((other) => sameIdentity(other, identity)) &&
        resource.type.group === gvk.group &&
        resource.type.version === gvk.version,
    );
  }

  /** Those that have or had this name. */
  withName(name: string): Resource[] {
    return this.candidates({ name }).filter((resource) => resource.everWas((identity) => identity.name === name));
  }

  /** At least those that fit the clues, in order: the ones that fit the clue which the fewest do. */
  candidates({ name, nameLike, namespace, kind, entry }: Clues): Resource[] {
    if (++this.#lookups <= SCANS_BEFORE_INDEXING) return [...this.#resources];
    let fewest: Bucket = this.#resources;
    const narrow = (indexes: Map<string, Index>, id: string, key: string, keysOf: KeysOf): void => {
      if (sizeOf(fewest) <= FEW) return;
      if (!indexes.has(id)) indexes.set(id, new Index(this.#resources, keysOf));
      const bucket = indexes.get(id)!.get(key);
      if (sizeOf(bucket) < sizeOf(fewest)) fewest = bucket;
    };
    if (nameLike?.includes('.')) {
      const mask = nameLike.replace(/[^.]/g, '_');
      narrow(this.#byIdentity, mask, nameLike, (resource) => maskedNames(resource, mask));
    } else if (name || nameLike) narrow(this.#byIdentity, 'name', name || nameLike!, namesOf);
    if (entry) {
      const { field, key, value } = entry;
      narrow(this.#byLabel, `${field} ${key}`, value, ({ node }) => {
        const found = fieldOf(fieldOf(node.get('metadata'), field), key);
        return found ? [textOf(found)] : [];
      });
    }
    if (namespace) narrow(this.#byIdentity, 'namespace', namespace, namespacesOf);
    if (kind) narrow(this.#byIdentity, 'kind', kind, kindsOf);
    return [...fewest].filter((resource) => resource.owner === this).sort((a, b) => a.position - b.position);
  }
}

/** The names of an object that are as long as the mask, with its dots in the place of their own characters. */
const maskedNames = (resource: Resource, mask: string): string[] =>
  namesOf(resource)
    .filter((name) => name.length === mask.length)
    .map((name) => name.replace(/[^]/g, (character, at: number) => (mask[at] === '.' ? '.' : character)));
