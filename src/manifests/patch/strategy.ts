import { KubeloomError } from '../../api/errors.ts';
import { KIND_TYPES, TYPES } from './strategies.generated.ts';

/** How a strategic merge patch treats one field. Without one, maps are merged and lists are replaced. */
export interface Strategy {
  /** The list is merged: as a set, or by `key` if its items are maps. */
  merge?: true;
  key?: string;
  /** The map is replaced whole. */
  replace?: true;
  /** The map, or each item, is a union: a computed patch lists the keys that may stay. */
  retainKeys?: true;
  /** The entry in TYPES for the fields of the map, or of each item. */
  type?: string;
}

export interface TypeMeta {
  apiVersion?: string;
  kind?: string;
}

export const PATCH = '$patch';
export const RETAIN_KEYS = '$retainKeys';
export const SET_ORDER = '$setElementOrder/';
export const DELETE_FROM_LIST = '$deleteFromPrimitiveList/';

const DEFAULT: Strategy = {};

export function strategyOfKind({ apiVersion, kind }: TypeMeta): Strategy {
  const type: string | undefined = KIND_TYPES[`${apiVersion} ${kind}`];
  if (type !== undefined) return { type };
  const problem =
    apiVersion && kind
      ? `${kind} in ${apiVersion} is not a built-in kind. Use a merge patch or a JSON patch.`
      : 'The object has no apiVersion and kind. Pass its kind as the last argument.';
  throw new KubeloomError('INVALID_PATCH', `A strategic merge patch needs a built-in kind. ${problem}`);
}

export const strategyOfField = ({ type }: Strategy, field: string): Strategy =>
  type !== undefined && Object.hasOwn(TYPES[type], field) ? TYPES[type][field] : DEFAULT;
