import { defineResource, type ObjectOf } from 'kubeloom';
import { z } from 'zod';

const entry = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
});

export const Bundle = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Bundle',
  plural: 'bundles',
  spec: z.object({
    path: z.string().describe('The folder of a kustomization, from the root of the volume.'),
    overlay: z
      .record(z.string(), z.unknown())
      .optional()
      .describe('A kustomization on top of it, with fields such as namePrefix, images and patches.'),
    intervalSeconds: z.int().min(10).default(300).describe('How often to build again, since the volume can change.'),
  }),
  status: z.object({ inventory: z.array(entry).optional() }),
  printerColumns: [{ name: 'Status', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].reason' }],
});

export type Bundle = ObjectOf<typeof Bundle>;

/** An object that a Bundle may have applied. It serves as both a kind and a reference. */
export type Entry = z.infer<typeof entry>;

/** The same for every version of a kind, so that moving to another version prunes nothing. */
export function idOf({ apiVersion, kind, namespace, name }: Entry): string {
  const group = apiVersion.includes('/') ? `.${apiVersion.split('/')[0]}` : '';
  return `${kind}${group} ${namespace ? `${namespace}/` : ''}${name}`;
}

/** Only whoever runs the operator can set these, so a Bundle cannot grant itself anything. */
export interface Config {
  /** Where the volume is mounted. */
  volume: string;
  /** Bundles in these namespaces may write cluster-scoped objects, and in other namespaces. */
  trustedNamespaces?: string[];
}
