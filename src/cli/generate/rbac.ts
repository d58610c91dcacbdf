import type { Permission } from '../../api/permission.ts';
import type { PolicyRule } from '../../kinds.ts';
import { type Installation, labelsOf } from './installation.ts';

const GROUP = 'rbac.authorization.k8s.io';
const EVERYWHERE = '';

/** One rule for each resource and set of names, without the verbs that `wider` or a rule for all names already gives. */
function rulesOf(permissions: Permission[], wider: Permission[]): PolicyRule[] {
  const resourceOf = ({ target, subresource }: Permission): string =>
    subresource ? `${target.plural}/${subresource}` : target.plural;
  const idOf = (permission: Permission): string => `${permission.target.group} ${resourceOf(permission)}`;
  const rules = new Map<string, PolicyRule>();
  for (const permission of permissions) {
    const covering = [...wider, ...(permission.names ? permissions : [])].filter(
      (other) => !other.names && idOf(other) === idOf(permission),
    );
    const verbs = permission.verbs.filter((verb) => !covering.some((other) => other.verbs.includes(verb)));
    if (verbs.length === 0) continue;
    const names = permission.names?.toSorted();
    const key = `${idOf(permission)} ${JSON.stringify(names ?? [])}`;
    rules.set(key, {
      apiGroups: [permission.target.group],
      resources: [resourceOf(permission)],
      ...(names && { resourceNames: names }),
      verbs: [...new Set([...(rules.get(key)?.verbs ?? []), ...verbs])].toSorted(),
    });
  }
  return [...rules.keys()].toSorted().map((key) => rules.get(key)!);
}

/** The ServiceAccount, a Role in each namespace that is known beforehand, and a ClusterRole for the rest. */
export function rbacManifests(permissions: Permission[], installation: Installation): object[] {
  const { name, namespace, placement } = installation;
  const watched = Array.isArray(placement.namespaces) ? placement.namespaces : [EVERYWHERE];
  const byPlace = new Map<string, Permission[]>();
  for (const permission of permissions) {
    for (const place of permission.target.scope === 'Cluster' ? [EVERYWHERE] : (permission.namespaces ?? watched)) {
      byPlace.set(place, [...(byPlace.get(place) ?? []), permission]);
    }
  }

  const labels = labelsOf(installation);
  const roles = [...byPlace.keys()].toSorted().flatMap((place) => {
    const rules = rulesOf(byPlace.get(place)!, place === EVERYWHERE ? [] : (byPlace.get(EVERYWHERE) ?? []));
    if (rules.length === 0) return [];
    const kind = place === EVERYWHERE ? 'ClusterRole' : 'Role';
    const metadata = { name, labels, ...(place !== EVERYWHERE && { namespace: place }) };
    const binding = {
      roleRef: { apiGroup: GROUP, kind, name },
      subjects: [{ kind: 'ServiceAccount', name, namespace }],
    };
    return [
      { apiVersion: `${GROUP}/v1`, kind, metadata, rules },
      { apiVersion: `${GROUP}/v1`, kind: `${kind}Binding`, metadata, ...binding },
    ];
  });
  return [{ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace, labels } }, ...roles];
}
