import type { MapperCache } from './cache.ts';
import { ConfigError } from './errors.ts';
import type { Kind } from './kind.ts';
import { isDnsLabel } from './names.ts';
import type { KubeObject, ObjectRef } from './object.ts';
import { checkOptions, type OptionType } from './options.ts';
import type { Predicate } from './predicate.ts';
import { type FieldSelector, formatFieldSelector, formatLabelSelector, type LabelSelector } from './selector.ts';

/** Which objects of a kind are cached, and how much of each. */
export interface CacheOptions<T = KubeObject> {
  labels?: LabelSelector;
  fields?: FieldSelector;
  /** In place of the manager's `namespaces`. */
  namespaces?: readonly string[];
  metadataOnly?: boolean;
  /** Keeps `metadata.managedFields`, which is left out by default. */
  managedFields?: boolean;
  /** Trims each object before it is cached. It is synchronous, and may change its argument. */
  transform?: (object: T) => T;
  /** The kind need not be installed. It is watched whenever it is, and reads as empty otherwise. */
  optional?: boolean;
}

export interface ForOptions<T = KubeObject> extends CacheOptions<T> {
  when?: Predicate<T>;
}

export interface OwnsOptions<T = KubeObject> extends ForOptions<T> {
  /** Deletes the children that this controller applied earlier and a successful run did not apply again. */
  prune?: boolean;
  /**
   * Lets `apply` write children that no owner reference can reach: cluster-scoped ones, and those in other namespaces.
   * They get an annotation in its place. The garbage collector ignores that, so delete them in a finalizer.
   */
  anywhere?: boolean;
  /** true: `apply` takes over an existing object that nothing controls. false: it refuses. */
  adopt?: boolean;
}

export interface WatchesOptions<T = KubeObject> extends ForOptions<T> {
  /** The objects to reconcile. For an update it is called with the old object and with the new one. */
  map: (object: T, context: { cache: MapperCache }) => ObjectRef | readonly ObjectRef[] | undefined;
}

export type Role = 'for' | 'owns' | 'watches' | 'reads';

/** One call of `.for`, `.owns`, `.watches` or `.reads`. */
export interface Declaration extends OwnsOptions, Partial<WatchesOptions> {
  readonly role: Role;
  readonly kind: Kind<unknown>;
}

const READS = {
  labels: 'any',
  fields: 'any',
  namespaces: 'object',
  metadataOnly: 'boolean',
  managedFields: 'boolean',
  transform: 'function',
  optional: 'boolean',
} as const;

const OPTIONS: Record<Role, Record<string, OptionType>> = {
  reads: READS,
  for: { ...READS, when: 'function' },
  owns: { ...READS, when: 'function', prune: 'boolean', anywhere: 'boolean', adopt: 'boolean' },
  watches: { ...READS, when: 'function', map: 'function' },
};

export function checkNamespaces(what: string, namespaces: readonly string[]): void {
  if (!Array.isArray(namespaces) || namespaces.length === 0) {
    throw new ConfigError(`${what}: namespaces must be a list of at least one name. Leave it out to watch them all`);
  }
  for (const name of namespaces) {
    if (!isDnsLabel(name)) {
      throw new ConfigError(`${what}: ${JSON.stringify(name)} is not the name of a namespace`);
    }
  }
}

export function checkDeclared(what: string, role: Role, options: Partial<Declaration>): void {
  checkOptions<Record<string, unknown>>(what, options, OPTIONS[role]);
  if (role === 'watches' && !options.map) throw new ConfigError(`${what} needs a map function`);
  if (options.anywhere && (options.prune || options.transform)) {
    const why = options.prune ? 'prune, which follows owner references' : 'transform, which could drop its annotation';
    throw new ConfigError(`${what}: anywhere does not go with ${why}`);
  }
  if (options.namespaces) checkNamespaces(what, options.namespaces);
  if (options.labels !== undefined) formatLabelSelector(options.labels);
  if (options.fields !== undefined) formatFieldSelector(options.fields);
}

/** Whether a cached object has all of the stored one's content. */
export const isWhole = ({ metadataOnly, transform }: CacheOptions): boolean => !metadataOnly && !transform;

/** The engine relies on these, so a transform cannot change them. */
const KEPT = [
  'name',
  'namespace',
  'uid',
  'resourceVersion',
  'generation',
  'deletionTimestamp',
  'finalizers',
  'ownerReferences',
] as const;

export function applyTransform(options: CacheOptions, object: KubeObject): KubeObject {
  if (!options.transform) return object;
  const kept = Object.fromEntries(KEPT.map((field) => [field, structuredClone(object.metadata[field])]));
  const result = options.transform(object);
  if (typeof result?.metadata !== 'object') throw new TypeError('A transform must return the object, at once');
  for (const field of KEPT) {
    if (kept[field] === undefined) delete result.metadata[field];
    else Object.assign(result.metadata, { [field]: kept[field] });
  }
  return result;
}
