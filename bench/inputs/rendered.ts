import { crc32 } from 'node:zlib';

/** The fields of a built object that the overlay of `render` changes. */
export interface Rendered {
  kind: string;
  metadata: { name: string; namespace: string; labels: Record<string, string> };
  spec?: {
    replicas: number;
    template: { spec: { containers: { image: string }[]; volumes: { configMap: { name: string } }[] } };
  };
}

export const lineDigest = (...fields: (string | number)[]): number => crc32(fields.join(' ')) & 0xffff;

export function renderedDigest({ kind, metadata, spec }: Rendered): number {
  const identity = [kind, metadata.namespace, metadata.name, metadata.labels.widget];
  if (kind !== 'Deployment') return lineDigest(...identity);
  const { containers, volumes } = spec!.template.spec;
  return lineDigest(...identity, spec!.replicas, containers[0].image, volumes[0].configMap.name);
}
