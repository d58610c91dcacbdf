import { groupKind, type Kind } from './kind.ts';
import { formatKey, type KubeObject, type ObjectKey, type OwnerReference } from './object.ts';

/**
 * Stands in for an owner reference where that would cross namespaces. It names the owner without its uid: the garbage
 * collector ignores it, so a child that outlives its owner must remain within reach of the next one of that name.
 */
export const OWNER_ANNOTATION = 'kubeloom/owner';

/** Without a uid, any object of that name. */
export interface Owner extends Kind<unknown> {
  metadata: ObjectKey & { uid?: string };
}

/** `Bundle.example.com/shop/web`. */
export const ownerMark = (owner: Owner): string =>
  `${groupKind(owner)}/${formatKey(owner.metadata.namespace, owner.metadata.name)}`;

export const controllerReference = ({ metadata }: KubeObject): OwnerReference | undefined =>
  metadata.ownerReferences?.find(({ controller }) => controller);

/** Whether `owner` controls `child`: by an owner reference, or else by the annotation that `anywhere` leaves. */
export function isControlledBy(child: KubeObject, owner: Owner): boolean {
  const reference = controllerReference(child);
  if (!reference) return child.metadata.annotations?.[OWNER_ANNOTATION] === ownerMark(owner);
  const { uid, name, namespace = child.metadata.namespace } = owner.metadata;
  if (uid !== undefined) return reference.uid === uid;
  return groupKind(reference) === groupKind(owner) && reference.name === name && namespace === child.metadata.namespace;
}
