import type { ControllerDefinition } from '../../src/api/controller.ts';
import { KubeloomError } from '../../src/api/errors.ts';
import type { KubeObject } from '../../src/api/object.ts';
import type { Run } from './run.ts';
import { editSubject } from './subject.ts';

/**
 * |          | ours are there | ours are missing |
 * | -------- | -------------- | ---------------- |
 * | alive    | reconcile      | add              |
 * | deleting | clean up       | wait             |
 *
 * A controller that declares no finalizer always reconciles.
 */
export function finalizerStep(
  { finalizers: ours }: Pick<ControllerDefinition, 'finalizers'>,
  { metadata }: KubeObject,
): 'reconcile' | 'add' | 'clean up' | 'wait' {
  if (ours.length === 0) return 'reconcile';
  const isThere = ({ name }: { name: string }): boolean => metadata.finalizers?.includes(name) ?? false;
  if (metadata.deletionTimestamp) return ours.some(isThere) ? 'clean up' : 'wait';
  return ours.every(isThere) ? 'reconcile' : 'add';
}

/** Gives the object as the reconciler should see it afterwards. */
export async function addFinalizers(run: Run, uid: string): Promise<KubeObject | undefined> {
  const { definition } = run.controller;
  const lacks = (object: KubeObject): boolean => finalizerStep(definition, object) === 'add';
  const edited = await editSubject(run, uid, await run.view.primary(), (current) => {
    const finalizers = new Set([
      ...(current.metadata.finalizers ?? []),
      ...definition.finalizers.map(({ name }) => name),
    ]);
    return lacks(current) ? { metadata: { finalizers: [...finalizers] } } : undefined;
  });
  if (!edited) return undefined;
  if (lacks(edited)) throw new KubeloomError('FINALIZER_REFUSED', 'The API server or a webhook dropped the finalizer');
  return run.view.shaped(run.controller.primary, edited);
}

export async function removeFinalizer(run: Run, uid: string, name: string): Promise<void> {
  const { kind } = run.controller.primary.declaration;
  // The cleanup may have taken the object out of the controller's selector.
  const current = (await run.view.primary()) ?? (await run.view.readLive(kind, run.objectKey));
  await editSubject(run, uid, current, ({ metadata: { finalizers = [] } }) =>
    finalizers.includes(name) ? { metadata: { finalizers: finalizers.filter((other) => other !== name) } } : undefined,
  );
}
