import { ConfigError } from '../api/errors.ts';
import type { Resource } from '../api/kind.ts';
import type { Condition } from '../api/object.ts';
import { isDefinedResource } from '../api/resource.ts';
import { adminRequest, waitUntil, type ClusterAccess } from './admin.ts';

/** What `defineResource` returns, or a CustomResourceDefinition manifest. */
export type CrdSource = Resource<unknown> | object;

interface Definition {
  kind?: string;
  metadata: { name: string };
  spec: { group: string; names: { plural: string }; versions: { name: string; served: boolean }[] };
  status?: { conditions?: Condition[] | null };
}

async function toDefinition(source: CrdSource): Promise<Definition> {
  if (isDefinedResource(source)) {
    const { customResourceDefinition } = await import('../manifests/schema/crd/definition.ts');
    return customResourceDefinition(source);
  }
  const definition = source as Definition;
  if (definition.kind === 'CustomResourceDefinition' && definition.metadata) return definition;
  throw new ConfigError('Each of crds must be a CustomResourceDefinition or come from defineResource, with a schema');
}

/** Resolves once the kind is established and discovery lists each version that it serves. */
export async function installCrd(access: ClusterAccess, source: CrdSource, timeout: number): Promise<void> {
  const definition = await toDefinition(source);
  const { metadata, spec } = definition;
  const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${encodeURIComponent(metadata.name)}`;
  const query = '?fieldManager=kubeloom-testing&force=true';
  await adminRequest(access, 'PATCH', path + query, definition, 'application/apply-patch+yaml');
  await waitUntil(`the CRD ${metadata.name}`, AbortSignal.timeout(timeout), async () => {
    const conditions = (JSON.parse(await adminRequest(access, 'GET', path)) as Definition).status?.conditions ?? [];
    if (!conditions.some(({ type, status }) => type === 'Established' && status === 'True')) {
      throw new Error(`it is not established (${conditions.map(({ message }) => message).join('; ')})`);
    }
    for (const { name } of spec.versions.filter(({ served }) => served)) {
      const discovery = await adminRequest(access, 'GET', `/apis/${spec.group}/${name}`);
      const { resources } = JSON.parse(discovery) as { resources: { name: string }[] };
      if (!resources.some((resource) => resource.name === spec.names.plural)) throw new Error(`${name} is not served`);
    }
  });
}
