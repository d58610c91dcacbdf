// Ways to find objects whose keys change. Neither forgets a key that an object has left, so what it gives is checked.
import type { Resource } from './resource.ts';

export type KeysOf = (resource: Resource) => readonly string[];
export type Bucket = Resource[] | Set<Resource>;

export const sizeOf = (bucket: Bucket): number => (bucket instanceof Set ? bucket.size : bucket.length);

/** Finds objects by any of their keys. It catches up only when asked. */
export class Index {
  readonly #buckets = new Map<string, Bucket>();
  readonly #keysOf: KeysOf;
  #pending: Resource[];

  constructor(resources: Iterable<Resource>, keysOf: KeysOf) {
    this.#pending = [...resources];
    this.#keysOf = keysOf;
  }

  update(resource: Resource): void {
    if (this.#pending.at(-1) !== resource) this.#pending.push(resource);
  }

  get(key: string): Bucket {
    for (const resource of this.#pending) for (const each of this.#keysOf(resource)) this.#file(each, resource);
    this.#pending = [];
    return this.#buckets.get(key) ?? [];
  }

  /** Most keys have a few objects, for which a list is cheaper than a set. */
  #file(key: string, resource: Resource): void {
    const bucket = this.#buckets.get(key);
    if (bucket === undefined) this.#buckets.set(key, [resource]);
    else if (bucket instanceof Set) bucket.add(resource);
    else if (!bucket.includes(resource) && bucket.push(resource) > 8) this.#buckets.set(key, new Set(bucket));
  }
}

/** The object that last claimed each identity. The maps are nested because a joined key would be hashed anew each time. */
export class Claims {
  readonly #holders = new Map<string, Map<string, Map<string, Resource>>>();

  /** Gives the previous holder of the object's current identity. */
  claim(resource: Resource): Resource | undefined {
    const { type, scope, name } = resource;
    let scopes = this.#holders.get(type.id);
    if (scopes === undefined) this.#holders.set(type.id, (scopes = new Map()));
    let names = scopes.get(scope);
    if (names === undefined) scopes.set(scope, (names = new Map()));
    const holder = names.get(name);
    names.set(name, resource);
    return holder;
  }
}
