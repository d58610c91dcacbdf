// What the engine asks of the API server for each declaration. A change to the engine's calls must be made here too.
import { type ControllerDefinition, primaryOf, sameKind } from '../../api/controller.ts';
import type { Declaration } from '../../api/declaration.ts';
import { ConfigError } from '../../api/errors.ts';
import type { Kind, Resource } from '../../api/kind.ts';
import type { Operator } from '../../api/operator.ts';
import { allow, type Permission, type Verb } from '../../api/permission.ts';
import { isDefinedResource } from '../../api/resource.ts';
import { formatFieldSelector } from '../../api/selector.ts';
import * as kinds from '../../kinds.ts';
import { leaseRule } from '../../main/election/options.ts';
import type { Installation } from './installation.ts';

/** `get` is for the live reads that stand in for a cache that lags. */
const READ: Verb[] = ['get', 'list', 'watch'];

const builtIn = (kind: Kind<unknown>): Resource<unknown> | undefined =>
  Object.values(kinds).find((each) => sameKind(each, kind));

function resourceOf(kind: Kind<unknown>): Resource<unknown> {
  const resource = 'plural' in kind ? (kind as Resource<unknown>) : builtIn(kind);
  if (resource) return resource;
  throw new ConfigError(
    `RBAC needs the plural and scope of ${kind.kind}. Name it with defineResource({ group, version, kind, plural })`,
  );
}

/** The server authorizes a list or a watch by name when its field selector asks for one. */
function onlyName({ fields }: Declaration): string[] | undefined {
  const name = fields && /^metadata\.name==?([^,\\]+)$/.exec(formatFieldSelector(fields))?.[1];
  return name ? [name] : undefined;
}

function controllerPermissions(definition: ControllerDefinition): Permission[] {
  const { name, declarations, finalizers, ownsAny, permissions: declared } = definition;
  if (ownsAny && declared.length === 0) {
    throw new ConfigError(
      `controller('${name}') has .ownsAny(), so say which kinds it may write: .allow(Kind, ['get', 'list', 'watch', 'create', 'patch'])`,
    );
  }
  const { kind, namespaces } = primaryOf(definition);
  const primary = resourceOf(kind);
  // The status of a built-in kind is Kubernetes' to write, and the right to forge it must be asked for.
  const hasStatus = isDefinedResource(primary) ? primary.definition.status !== undefined : !builtIn(primary);
  const owns = ownsAny !== undefined || declarations.some(({ role }) => role === 'owns');
  return [
    ...declarations.map((declaration) => {
      const { role, prune, namespaces } = declaration;
      const target = resourceOf(declaration.kind);
      if (role !== 'owns') return allow(target, READ, { namespaces, names: onlyName(declaration) });
      return allow(target, [...READ, 'create', 'patch', ...(prune ? (['delete'] as const) : [])], { namespaces });
    }),
    ...(finalizers.length > 0 ? [allow(primary, ['patch'], { namespaces })] : []),
    ...(hasStatus ? [allow(primary, ['patch'], { namespaces, subresource: 'status' })] : []),
    // Some clusters let only those who may do this set blockOwnerDeletion.
    ...(owns ? [allow(primary, ['update'], { namespaces, subresource: 'finalizers' })] : []),
    // The Events of a cluster-scoped object go to the default namespace.
    allow(kinds.Event, ['create', 'patch'], { namespaces: primary.scope === 'Cluster' ? ['default'] : namespaces }),
    ...declared,
  ];
}

export function operatorPermissions(operator: Operator, { namespace, placement }: Installation): Permission[] {
  const [factory] = operator.factories;
  if (factory && operator.permissions.length === 0) {
    throw new ConfigError(
      `The factory '${factory.name}' chooses kinds at run time, so say what it may use: defineOperator(url, { permissions: [allow(Kind, verbs)] })`,
    );
  }
  return [
    ...operator.controllers.flatMap(({ definition }) => controllerPermissions(definition)),
    ...operator.permissions,
    allow(kinds.Lease, leaseRule(placement.shards !== undefined).verbs as Verb[], { namespaces: [namespace] }),
    ...(placement.namespaces && 'labels' in placement.namespaces ? [allow(kinds.Namespace, ['list', 'watch'])] : []),
  ];
}
