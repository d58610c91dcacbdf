/** A group, version and kind. Where it selects, an empty part matches anything. */
export interface Gvk {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
}

export const selects = (selector: Partial<Gvk>, gvk: Gvk): boolean =>
  (!selector.kind || selector.kind === gvk.kind) &&
  (!selector.group || selector.group === gvk.group) &&
  (!selector.version || selector.version === gvk.version);

export const sameGvk = (a: Gvk, b: Gvk): boolean => a.kind === b.kind && a.group === b.group && a.version === b.version;

export const FIRST_KINDS = (
  'Namespace ResourceQuota StorageClass CustomResourceDefinition ServiceAccount PodSecurityPolicy Role ClusterRole ' +
  'RoleBinding ClusterRoleBinding ConfigMap Secret Endpoints Service LimitRange PriorityClass PersistentVolume ' +
  'PersistentVolumeClaim Deployment StatefulSet CronJob PodDisruptionBudget'
).split(' ');
export const LAST_KINDS = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'];

export const compareText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

/** kustomize's legacy order: the listed kinds first and last, and otherwise by group, with empty parts last. */
export function gvkOrder(first: readonly string[], last: readonly string[]): (a: Gvk, b: Gvk) => number {
  const ranks = new Map(first.map((kind, index) => [kind, index - first.length]));
  last.forEach((kind, index) => ranks.set(kind, index + 1));
  const label = ({ group, version, kind }: Gvk): string => `${group || '~G'}_${version || '~V'}_${kind || '~K'}`;
  return (a, b) =>
    sameGvk(a, b) ? 0 : (ranks.get(a.kind) ?? 0) - (ranks.get(b.kind) ?? 0) || compareText(label(a), label(b));
}
