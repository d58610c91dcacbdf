// Reads the built-in API from a real API server, for the scripts that generate code and tables.
import type { Resource } from '../src/api/kind.ts';
import type { JsonSchema } from '../src/manifests/schema/json-schema.ts';
import { adminRequest } from '../src/testing/admin.ts';
import { startCluster } from '../src/testing/cluster.ts';

export interface BuiltInKind extends Resource {
  /** The key of its schema in `schemas`. */
  schema: string;
}

export interface OpenApi {
  /** Such as `v1.34.3`. */
  serverVersion: string;
  /** The schemas of all groups, by names such as `io.k8s.api.apps.v1.Deployment`. A `$ref` ends in such a name. */
  schemas: Record<string, JsonSchema>;
  /** The kinds that have a URL of their own: the core group first, and each group's preferred version first. */
  kinds: BuiltInKind[];
}

interface GroupList {
  groups: { versions: { groupVersion: string }[] }[];
}
interface ResourceList {
  resources: { name: string; kind: string; namespaced: boolean }[];
}

/** Starts a control plane, reads its OpenAPI v3 and stops it. */
export async function fetchOpenApi(options: { apiServerArgs?: string[] } = {}): Promise<OpenApi> {
  const cluster = await startCluster({ garbageCollector: false, ...options });
  const get = async <T>(path: string): Promise<T> => JSON.parse(await adminRequest(cluster, 'GET', path)) as T;
  try {
    const { gitVersion } = await get<{ gitVersion: string }>('/version');
    const { groups } = await get<GroupList>('/apis');
    const api: OpenApi = { serverVersion: gitVersion, schemas: {}, kinds: [] };
    for (const apiVersion of ['v1', ...groups.flatMap((group) => group.versions.map((each) => each.groupVersion))]) {
      const [group, version] = apiVersion === 'v1' ? ['', 'v1'] : apiVersion.split('/');
      const path = `${group ? '/apis' : '/api'}/${apiVersion}`;
      const { schemas } = (await get<{ components: Pick<OpenApi, 'schemas'> }>(`/openapi/v3${path}`)).components;
      Object.assign(api.schemas, schemas);
      for (const { name: plural, kind, namespaced } of (await get<ResourceList>(path)).resources) {
        if (plural.includes('/')) continue;
        const schema = Object.keys(schemas).find((name) =>
          schemas[name]['x-kubernetes-group-version-kind']?.some(
            (each) => each.group === group && each.version === version && each.kind === kind,
          ),
        );
        if (!schema) throw new Error(`The server has no schema for ${kind} in ${apiVersion}`);
        api.kinds.push({
          apiVersion,
          kind,
          group,
          version,
          plural,
          scope: namespaced ? 'Namespaced' : 'Cluster',
          schema,
        });
      }
    }
    return api;
  } finally {
    await cluster.stop();
  }
}
