import { isConflict, isNotFound } from '../../src/api/errors.ts';
import type { KubeObject } from '../../src/api/object.ts';
import type { Run } from './run.ts';
import type { PendingStatus } from './status.ts';

/** The object that a run is about, as it was when the run began, and what the run has asked for it so far. */
export interface Subject {
  readonly uid: string;
  readonly generation: number | undefined;
  readonly deleting: boolean;
  /** The run is a finalizer's cleanup. */
  readonly finalizing: boolean;
  /** The ids of the children that `apply` was called for. */
  applied: Set<string> | undefined;
  status: PendingStatus | undefined;
}

export const MAX_CONFLICTS: number = 10;

/**
 * Edits the run's object with a merge patch that holds only if nobody has written since `current` was read, so it can
 * disturb nothing. On a conflict it reads again. Gives the result, or nothing if the object is gone or was replaced.
 */
export async function editSubject(
  run: Run,
  uid: string,
  current: KubeObject | undefined,
  patchFor: (current: KubeObject) => { metadata?: object; status?: unknown } | undefined,
  subresource?: 'status',
): Promise<KubeObject | undefined> {
  const { kind } = run.controller.primary.declaration;
  const options: object = { subresource, lean: run.view.isLean(kind) };
  for (let conflicts = 0; current?.metadata.uid === uid; conflicts++) {
    const patch = patchFor(current);
    if (!patch) return current;
    const metadata = { ...patch.metadata, resourceVersion: current.metadata.resourceVersion };
    try {
      return (await run.client.patch(kind, run.objectKey, { ...patch, metadata }, options)) as KubeObject;
    } catch (error) {
      if (isNotFound(error) && error.details?.name) return undefined;
      if (!isConflict(error) || conflicts === MAX_CONFLICTS) throw error;
    }
    current = await run.view.readLive(kind, run.objectKey);
  }
  return undefined;
}
