import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from './object.ts';

/**
 * Decides whether a change triggers a run. `old` is undefined for an object that is new to the controller, and at a
 * resync. Deletions always trigger. It runs on the main thread, and must not change its arguments.
 */
export type Predicate<T = KubeObject> = (object: T, old: T | undefined) => boolean;

/** Suits every kind, and so leaves the type of its neighbours in `anyOf` and `allOf` open. */
export type MetadataPredicate = <T extends KubeObject>(object: T, old: T | undefined) => boolean;

type Field = 'generation' | 'labels' | 'annotations';

/** Holds when one of these members of `metadata` differs, which the informer can tell without parsing the object. */
export type FieldPredicate = Predicate & { readonly fields: readonly Field[] };

function changed(...fields: Field[]): FieldPredicate {
  const predicate: Predicate = (object, old) =>
    old === undefined || fields.some((field) => !isDeepStrictEqual(object.metadata[field], old.metadata[field]));
  return Object.assign(predicate, { fields });
}

export const isFieldPredicate = (predicate: object): predicate is FieldPredicate => 'fields' in predicate;

/** The spec changed. Kinds that have no generation, such as ConfigMap, never pass it on an update. */
export const generationChanged: MetadataPredicate = changed('generation');
export const labelsChanged: MetadataPredicate = changed('labels');
export const annotationsChanged: MetadataPredicate = changed('annotations');

export function anyOf<T>(...predicates: Predicate<T>[]): Predicate<T> {
  const simple = (predicates as object[]).filter(isFieldPredicate);
  if (simple.length > 0 && simple.length === predicates.length) {
    return changed(...simple.flatMap(({ fields }) => fields)) as Predicate<never> as Predicate<T>;
  }
  return (object, old) => predicates.some((predicate) => predicate(object, old));
}

export function allOf<T>(...predicates: Predicate<T>[]): Predicate<T> {
  return (object, old) => predicates.every((predicate) => predicate(object, old));
}
