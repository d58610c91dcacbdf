import { isWhole } from '../../src/api/declaration.ts';
import { ApiError, ConfigError, isConflict, KubeloomError } from '../../src/api/errors.ts';
import { groupKind, type Kind } from '../../src/api/kind.ts';
import { formatKey, type KubeObject, type ObjectKey, type ObjectMeta } from '../../src/api/object.ts';
import {
  controllerReference,
  isControlledBy,
  type Owner,
  OWNER_ANNOTATION,
  ownerMark,
} from '../../src/api/ownership.ts';
import { keyOf } from '../../src/shared/controller-cache.ts';
import { type Applied, digest } from './key-record.ts';
import type { Run } from './run.ts';
import { MAX_CONFLICTS, type Subject } from './subject.ts';

export interface Body {
  metadata: Partial<ObjectMeta> & { name: string };
  status?: unknown;
}

/** No object has this version, and the server ignores a version when it creates. So an apply with it can only create. */
const CREATE_ONLY = { resourceVersion: '1' };

const childId = (kind: Kind<unknown>, key: string): string => `${groupKind(kind)} ${key}`;

const ownerLeaving = (): Error =>
  new KubeloomError('OWNER_DELETED', 'The owner is being deleted, so it gets no children');

/** Ends a run quietly: making children again would undo the garbage collector's work, or an orphaning delete. */
export const isOwnerLeaving = (error: unknown): boolean =>
  error instanceof KubeloomError && error.code === 'OWNER_DELETED';

export async function applyChild(run: Run, subject: Subject, kind: Kind<unknown>, body: Body): Promise<KubeObject> {
  run.checkAlive();
  const { controller, view, record } = run;
  if (typeof body?.metadata?.name !== 'string')
    throw new ConfigError(`apply needs the metadata.name of the ${kind.kind}`);
  const stores = await controller.storesOf(kind, true);
  const key = controller.cache.locate(stores, body.metadata, run.objectKey.namespace);
  const anywhere = stores.some(({ declaration }) => declaration.anywhere);
  const adopt = stores.every(({ declaration }) => declaration.adopt !== false);
  const owner = ownerOf(run, subject);
  const desired = withOwner(owner, kind, key, body, anywhere);
  const id = childId(kind, formatKey(key.namespace, key.name));
  (subject.applied ??= new Set()).add(id);

  const wanted = digest(desired);
  const contentOf = (object: KubeObject): string => digest(content(object, body.status !== undefined));
  const whole = stores.every(({ declaration }) => isWhole(declaration));
  const isCurrent = (object: KubeObject, [uid, sent, version, stored]: Applied): boolean =>
    object.metadata.uid === uid &&
    sent === wanted &&
    (object.metadata.resourceVersion === version || contentOf(object) === stored);

  let current = await view.get(stores, key);
  const last = record.applied.get(id);
  if (current && last && whole && isCurrent(current, last)) return current;
  if (subject.deleting && !subject.finalizing) throw ownerLeaving();

  // An apply that fails may still have changed what our field manager owns.
  record.applied.delete(id);
  for (let conflicts = 0, live = false; ; conflicts++, live = true) {
    const ours = current && isControlledBy(current, owner);
    const obstacle = current && !ours ? obstacleTo(current, adopt) : undefined;
    if (!obstacle) {
      if (current && !ours) await checkAdoption(run, subject);
      const guard = !current
        ? CREATE_ONLY
        : ours
          ? { uid: current.metadata.uid }
          : { resourceVersion: current.metadata.resourceVersion };
      try {
        const guarded = { ...desired, metadata: { ...desired.metadata, ...guard } };
        const options = { force: true, lean: view.isLean(kind) };
        const result = (await run.client.apply(kind, guarded, options)) as KubeObject;
        if (whole)
          record.applied.set(id, [result.metadata.uid, wanted, result.metadata.resourceVersion, contentOf(result)]);
        if (!stores[0].declaration.managedFields) delete result.metadata.managedFields;
        return result;
      } catch (error) {
        if (!isStale(error) || conflicts === MAX_CONFLICTS) throw error;
      }
    } else if (live) {
      const child = `${kind.kind} ${formatKey(key.namespace, key.name)}`;
      throw new KubeloomError('ALREADY_OWNED', `${child} ${obstacle}`);
    }
    current = await view.readLive(kind, key);
  }
}

/** Deletes the children that this controller applied in an earlier run and not in this one. */
export async function pruneChildren(run: Run, subject: Subject): Promise<void> {
  const { cache, definition } = run.controller;
  const owner = { metadata: { uid: subject.uid, namespace: run.objectKey.namespace } };
  const isLeftOver = (kind: Kind<unknown>, child: KubeObject): boolean =>
    controllerReference(child)?.uid === subject.uid &&
    !child.metadata.deletionTimestamp &&
    !subject.applied?.has(childId(kind, keyOf(child)));
  for (const { kind, prune } of definition.declarations) {
    if (!prune) continue;
    for (const child of await run.view.list(cache.declared(kind), { kind, owner })) {
      if (!isLeftOver(kind, child)) continue;
      // Another controller of the same owner may have made it, and only managedFields can tell.
      const live = await run.client.get(kind, child, { metadataOnly: true });
      const ours = live?.metadata.managedFields?.some(
        ({ manager, operation }) => manager === definition.name && operation === 'Apply',
      );
      if (!live || !ours || !isLeftOver(kind, live)) continue;
      const { uid, resourceVersion } = live.metadata;
      await run.client.delete(kind, child, {
        preconditions: { uid, resourceVersion },
        propagationPolicy: 'Background',
      });
    }
  }
}

function ownerOf(run: Run, { uid }: Subject): Owner {
  const { apiVersion, kind } = run.controller.primary.declaration.kind;
  return { apiVersion, kind, metadata: { ...run.objectKey, uid } };
}

function withOwner(owner: Owner, kind: Kind<unknown>, key: ObjectKey, body: Body, anywhere: boolean): Body & Kind {
  const { name, namespace, uid } = owner.metadata;
  const others = body.metadata.ownerReferences?.filter((other) => other.uid !== uid);
  // A body that was copied from a stored object would carry these.
  const bookkeeping = { uid: undefined, resourceVersion: undefined, managedFields: undefined };
  const metadata = { ...body.metadata, ...bookkeeping, namespace: key.namespace, ownerReferences: others };
  if (namespace === undefined || key.namespace === namespace) {
    const reference = { apiVersion: owner.apiVersion, kind: owner.kind, name, uid: uid! };
    metadata.ownerReferences = [...(others ?? []), { ...reference, controller: true, blockOwnerDeletion: true }];
  } else if (anywhere) {
    metadata.annotations = { ...metadata.annotations, [OWNER_ANNOTATION]: ownerMark(owner) };
  } else {
    const place = key.namespace ? `in namespace '${key.namespace}'` : 'cluster-scoped';
    throw new KubeloomError(
      'OWNER_ACROSS_NAMESPACES',
      `${owner.kind} ${namespace}/${name} cannot own ${kind.kind} '${key.name}', which is ${place}: owner references ` +
        'do not cross namespaces. Give .owns the option anywhere, and delete such children in a finalizer',
    );
  }
  return { ...body, apiVersion: kind.apiVersion, kind: kind.kind, metadata };
}

/** Why an object that is not ours may not become ours, if there is a reason. */
function obstacleTo(object: KubeObject, adopt: boolean): string | undefined {
  const reference = controllerReference(object);
  const other = reference
    ? `${reference.kind} ${reference.name} (${reference.uid})`
    : object.metadata.annotations?.[OWNER_ANNOTATION];
  if (other) return `is controlled by another owner: ${other}`;
  return adopt ? undefined : 'exists already, and this controller takes over nothing that it did not create';
}

/** An orphaning delete strips our reference from the child, and that event can arrive before the owner's own. */
async function checkAdoption(run: Run, subject: Subject): Promise<void> {
  const owner = await run.client.get(run.controller.primary.declaration.kind, run.objectKey, { metadataOnly: true });
  if (owner?.metadata.uid !== subject.uid || (owner.metadata.deletionTimestamp && !subject.finalizing))
    throw ownerLeaving();
}

/** The object is not the one that the apply was guarded for. */
function isStale(error: unknown): boolean {
  if (isConflict(error)) return true;
  return error instanceof ApiError && (error.details?.causes?.some(({ field }) => field === 'metadata.uid') ?? false);
}

/** What is left of an object without its bookkeeping, in an order that does not depend on how it was read. */
function content(object: KubeObject, withStatus: boolean): unknown[] {
  const {
    apiVersion: _apiVersion,
    kind: _kind,
    metadata,
    status,
    ...rest
  } = object as KubeObject & { status?: unknown };
  const { resourceVersion: _version, managedFields: _managed, generation: _generation, ...meta } = metadata;
  return [meta, rest, withStatus ? status : undefined];
}
