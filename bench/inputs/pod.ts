export interface PodFields {
  metadata: { annotations?: Record<string, string> };
  spec?: { containers: { image?: string; env?: unknown[] }[] };
  status?: { podIP?: string };
}

export const podIndex = (pod: PodFields): number => Number(pod.metadata.annotations!['example.com/index']);

/** What a reconciler works out from a Pod's metadata, spec and status. */
export function podDigest(pod: PodFields): number {
  const note = pod.metadata.annotations!['example.com/note'];
  let digest = podIndex(pod) + Buffer.byteLength(note) + pod.status!.podIP!.length;
  for (const { image, env } of pod.spec!.containers) digest += image!.length + (env?.length ?? 0);
  return digest;
}
