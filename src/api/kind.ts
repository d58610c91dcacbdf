import type { Unstructured } from './object.ts';

/** Names a kind. Any manifest is one; `defineResource` and `kubeloom/kinds` give ones that also carry a type. */
export interface Kind<T = Unstructured> {
  readonly apiVersion: string;
  readonly kind: string;
  /** For inference only: never present at run time. */
  readonly '~type'?: T;
}

/** A kind whose place in the API is declared, so that RBAC and CRDs can be derived without a cluster. */
export interface Resource<T = Unstructured, Name extends string = string> extends Kind<T> {
  /** A literal type keeps apart kinds whose objects have the same shape. */
  readonly kind: Name;
  /** Empty for the core group. */
  readonly group: string;
  readonly version: string;
  readonly plural: string;
  readonly scope: 'Namespaced' | 'Cluster';
}

/** The type of a kind's objects: `ObjectOf<typeof Website>`. */
export type ObjectOf<K> = K extends unknown
  ? '~type' extends keyof K
    ? Exclude<K['~type'], undefined>
    : Unstructured
  : never;

export const groupOf = (apiVersion: string): string => apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));

/** `Deployment.apps`: the same for every version of a kind. */
export function groupKind({ apiVersion, kind }: Kind<unknown>): string {
  const group = groupOf(apiVersion);
  return group ? `${kind}.${group}` : kind;
}
