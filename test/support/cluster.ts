import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { inject } from 'vitest';
import { isDefinedResource } from '../../src/api/resource.ts';
import { customResourceDefinition } from '../../src/manifests/schema/crd/definition.ts';
import { adminRequest, kubeconfigFor, waitUntil, type ClusterAccess } from '../../src/testing/admin.ts';
import type { Cluster } from '../../src/testing/cluster.ts';

export type SharedCluster = Pick<
  Cluster,
  'server' | 'ca' | 'token' | 'kubeconfig' | 'garbageCollector' | 'installCrds'
>;

async function borrow(body) {
  const response = await fetch(inject('clusterHost' as never), { method: 'POST', body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
  return response.json() as Promise<SharedCluster>;
}

/**
 * One control plane for the whole run, and one more for each value of `streamingLists` that is asked for. Tests keep
 * apart by namespace and CRD group; one that restarts the server starts its own.
 */
export async function sharedCluster(options: { streamingLists?: boolean } = {}): Promise<SharedCluster> {
  return {
    ...(await borrow({ options })),
    async installCrds(sources) {
      const crds = sources.map((source) => (isDefinedResource(source) ? customResourceDefinition(source) : source));
      await borrow({ options, crds });
    },
  };
}

export const uniqueName = (prefix = 'test') => `${prefix}-${randomBytes(4).toString('hex')}`;

/** A JSON request as the administrator that uses none of the client under test. PATCH is a merge patch by default. */
export async function api(cluster: ClusterAccess, method: string, path: string, body?: unknown, contentType?: string) {
  const type = contentType ?? (method === 'PATCH' ? 'application/merge-patch+json' : undefined);
  return JSON.parse(await adminRequest(cluster, method, path, body, type));
}

export async function createNamespace(cluster: ClusterAccess, labels?: Record<string, string>) {
  const name = uniqueName();
  await api(cluster, 'POST', '/api/v1/namespaces', { metadata: { name, labels } });
  return name;
}

/** A new service account that may do only what the RBAC `rules` allow, in every namespace. */
export async function restrictedUser(cluster: SharedCluster, rules: object[]) {
  const name = uniqueName('user');
  const metadata = { name };
  const accounts = '/api/v1/namespaces/default/serviceaccounts';
  const rbac = '/apis/rbac.authorization.k8s.io/v1';
  // The authorizer's cache lags; this rule shows when it has caught up.
  const probe = { nonResourceURLs: ['/livez/ping'], verbs: ['get'] };
  await api(cluster, 'POST', accounts, { metadata });
  await api(cluster, 'POST', `${rbac}/clusterroles`, { metadata, rules: [...rules, probe] });
  await api(cluster, 'POST', `${rbac}/clusterrolebindings`, {
    metadata,
    roleRef: { kind: 'ClusterRole', name },
    subjects: [{ kind: 'ServiceAccount', name, namespace: 'default' }],
  });
  const { token } = (await api(cluster, 'POST', `${accounts}/${name}/token`, { spec: {} })).status;
  const kubeconfig = join(dirname(cluster.kubeconfig), name);
  const user = { name, server: cluster.server, ca: cluster.ca, token, kubeconfig };
  await writeFile(kubeconfig, kubeconfigFor(user));
  await waitUntil('the role', AbortSignal.timeout(60_000), () => adminRequest(user, 'GET', '/livez/ping'));
  return user;
}
