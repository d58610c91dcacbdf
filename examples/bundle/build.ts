import { join, relative, resolve } from 'node:path';
import type { KubeClient, KubeObject } from 'kubeloom';
import type { CustomResourceDefinition } from 'kubeloom/kinds';
import { kustomize, validate } from 'kubeloom/manifests';
import type { Bundle, Config } from './bundle.ts';

/** Marks what Bundles have applied, so that the operator need not cache every Secret in the cluster. */
export const MANAGED = { 'example.com/managed-by': 'bundle' };

/** The overlay exists only in memory. Its folder must not lie inside the base, so it is off the volume. */
const OVERLAY = resolve('/bundle-overlay');

export type Build = { objects: KubeObject[] } | { reason: string; message: string };

/** Gives the objects, each in its namespace, or why none may be applied. It writes nothing. */
export async function build({ metadata, spec }: Bundle, config: Config, client: KubeClient): Promise<Build> {
  const base = relative(OVERLAY, join(resolve(config.volume), spec.path));
  const overlay = { ...spec.overlay, resources: [base, spec.overlay?.resources ?? []].flat() };
  let objects: KubeObject[];
  try {
    const files = { 'kustomization.yaml': JSON.stringify(overlay) };
    objects = await kustomize(OVERLAY, { files, confineTo: config.volume });
  } catch (error) {
    return { reason: 'BuildFailed', message: (error as Error).message };
  }

  const { findings } = await validate(objects, { cluster: client });
  if (findings.length > 0) {
    const message = findings.map(({ object, path, message }) => `${object}: ${path} ${message}`).join('\n');
    return { reason: 'Invalid', message };
  }

  const crds = objects.filter(({ kind }) => kind === 'CustomResourceDefinition') as CustomResourceDefinition[];
  for (const object of objects) {
    // The server cannot know a kind whose CRD has yet to be applied.
    const { scope } = crds.find((crd) => defines(crd, object))?.spec ?? (await client.discover(object));
    const namespace = scope === 'Cluster' ? undefined : object.metadata.namespace || metadata.namespace;
    if (namespace !== metadata.namespace && !config.trustedNamespaces?.includes(metadata.namespace)) {
      const message = `${object.kind} ${object.metadata.name} is outside namespace ${metadata.namespace}`;
      return { reason: 'Forbidden', message };
    }
    object.metadata = { ...object.metadata, namespace, labels: { ...object.metadata.labels, ...MANAGED } };
  }
  return { objects: objects.toSorted((a, b) => Number(goesFirst(b)) - Number(goesFirst(a))) };
}

const goesFirst = ({ kind }: KubeObject): boolean => kind === 'CustomResourceDefinition' || kind === 'Namespace';

const defines = ({ spec }: CustomResourceDefinition, { apiVersion, kind }: KubeObject): boolean =>
  spec.names.kind === kind && apiVersion.startsWith(`${spec.group}/`);
