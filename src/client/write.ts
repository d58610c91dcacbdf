import type { KubeObject } from '../api/object.ts';
import type { Mapping } from './discovery.ts';

/** What a write did, for whoever keeps a cache honest. */
export interface Write {
  mapping: Mapping;
  namespace?: string;
  /** Absent for `deleteAll`, and where a create with `generateName` has an unknown outcome. */
  name?: string;
  outcome: 'stored' | 'deleted' | 'unknown';
  /** If unknown: no answer came, so the server may still be at work on it. */
  unanswered?: boolean;
  /** If stored: the whole object. The caller gets this very value, and may change it later. */
  object?: KubeObject;
  /** If stored: the object's JSON. */
  text?: string;
  /** If deleted. */
  uid?: string;
}

export type WriteTarget = Pick<Write, 'mapping' | 'namespace' | 'name'>;

interface Answer extends KubeObject {
  details?: { uid?: string };
  spec?: { finalizers?: string[] };
}

/** Whether an object that is being deleted has something left to wait for. */
function lingers({ apiVersion, kind, metadata, spec }: Answer): boolean {
  if (metadata.finalizers?.length || metadata.deletionGracePeriodSeconds) return true;
  return apiVersion === 'v1' && kind === 'Namespace' && Boolean(spec?.finalizers?.length);
}

/** Reads the answer to a write that succeeded. Gives nothing for kinds that are never stored, such as reviews. */
export function describeWrite(target: WriteTarget, deleting: boolean, object: Answer, text: string): Write | undefined {
  const { mapping, namespace } = target;
  if (object.kind !== mapping.kind || object.apiVersion !== mapping.apiVersion) {
    const uid = deleting && target.name !== undefined ? object.details?.uid : undefined;
    return { ...target, outcome: uid ? 'deleted' : 'unknown', uid };
  }
  const { metadata } = object;
  if (!metadata?.resourceVersion) return undefined;
  const { name, uid, deletionTimestamp } = metadata;
  return (deletionTimestamp ? !lingers(object) : deleting)
    ? { mapping, namespace, name, outcome: 'deleted', uid }
    : { mapping, namespace, name, outcome: 'stored', object, text };
}
