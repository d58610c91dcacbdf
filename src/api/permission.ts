import { checkNamespaces } from './declaration.ts';
import { ConfigError } from './errors.ts';
import type { Resource } from './kind.ts';
import { checkOptions } from './options.ts';

const VERBS = [
  'get',
  'list',
  'watch',
  'create',
  'update',
  'patch',
  'delete',
  'deletecollection',
  'bind',
  'escalate',
  'impersonate',
  'use',
  'approve',
  'sign',
  'attest',
  '*',
] as const;

/** An RBAC verb. `client.apply` needs `patch`, and `create` for an object that is not there yet. */
export type Verb = (typeof VERBS)[number];

/** A resource, or only the RBAC names of one. `'*'` stands for any group or plural. */
export type PermissionTarget = Pick<Resource, 'group' | 'plural'> & Partial<Pick<Resource, 'scope'>>;

export interface PermissionOptions {
  /** Such as `'status'` or `'scale'`. */
  subresource?: string;
  /** Only the objects with these names. */
  names?: readonly string[];
  /** By default, the namespaces that the operator watches. */
  namespaces?: readonly string[];
}

export interface Permission extends PermissionOptions {
  readonly target: PermissionTarget;
  readonly verbs: readonly Verb[];
}

/** Declares access that `kubeloom generate` cannot derive, such as that of `client` calls. It restricts nothing at run time. */
export function allow(target: PermissionTarget, verbs: readonly Verb[], options: PermissionOptions = {}): Permission {
  if (typeof target?.group !== 'string' || typeof target.plural !== 'string') {
    throw new ConfigError('allow needs a resource from defineResource or kubeloom/kinds, or { group, plural }');
  }
  const what = `allow(${target.plural})`;
  if (!Array.isArray(verbs) || verbs.length === 0 || !verbs.every((verb) => VERBS.includes(verb))) {
    throw new ConfigError(`${what} needs a list of the verbs ${VERBS.join(', ')}, not ${JSON.stringify(verbs)}`);
  }
  checkOptions(what, options, { subresource: 'string', names: 'object', namespaces: 'object' });
  const { names, namespaces } = options;
  // In RBAC an empty list of names allows every object.
  if (names && !(Array.isArray(names) && names.length > 0 && names.every((name) => typeof name === 'string'))) {
    throw new ConfigError(`${what}: names must be a list of at least one name. Leave it out to allow them all`);
  }
  if (namespaces) checkNamespaces(what, namespaces);
  return Object.freeze({ ...options, target, verbs });
}

export const isPermission = (value: unknown): value is Permission =>
  typeof (value as Permission | undefined)?.target === 'object' && Array.isArray((value as Permission).verbs);
