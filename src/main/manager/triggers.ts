import type { MapperCache } from '../../api/cache.ts';
import type { Declaration } from '../../api/declaration.ts';
import { groupKind, groupOf, type Kind } from '../../api/kind.ts';
import type { Logger } from '../../api/logger.ts';
import { formatKey, type KubeObject, type ObjectRef, toObjectKey } from '../../api/object.ts';
import { OWNER_ANNOTATION } from '../../api/ownership.ts';
import { isFieldPredicate } from '../../api/predicate.ts';
import { REASON } from '../../api/trigger.ts';
import { type ControllerCache, type ListArguments, sortedByKey, toQuery } from '../../shared/controller-cache.ts';
import { ANNOTATIONS, DELETION, FIELDS, OWNERS, type StoredObject, UID } from '../../shared/stored-object.ts';
import type { Change, Listener } from '../informer/change.ts';

/** The controller that changes are turned into keys for. */
export interface Target {
  readonly kind: Kind<unknown>;
  readonly namespaced: boolean;
  /** False while no key would be taken, so that no user function need run. */
  readonly active: boolean;
  readonly cache: ControllerCache;
  readonly log: Logger;
  enqueue(key: string, reason: number): void;
  noteDeletion(key: string, uid: string): void;
}

/** `fallback` is the namespace for a reference that has none. */
export function keyFor(target: Pick<Target, 'kind' | 'namespaced'>, ref: ObjectRef, fallback?: string): string {
  const { name, namespace = fallback } = toObjectKey(ref);
  if (typeof name !== 'string' || name === '') throw new TypeError('Expected a name, { name, namespace } or an object');
  if (target.namespaced && !namespace) throw new TypeError(`${target.kind.kind} '${name}' needs a namespace`);
  return formatKey(target.namespaced ? namespace : undefined, name);
}

/** Turns one declaration's changes into keys. A user's function that throws is reported, and stops no other object. */
export function triggerFor(declaration: Declaration, target: Target): Listener {
  const passes = filterFor(declaration, target.log);
  const { role } = declaration;
  const emit =
    role === 'for' ? itself(target) : role === 'owns' ? itsOwner(declaration, target) : mapped(declaration, target);
  return (change) => {
    if (target.active && passes(change)) emit(change);
  };
}

function filterFor({ when, kind }: Declaration, log: Logger): (change: Change) => boolean {
  if (!when) return () => true;
  const fields = isFieldPredicate(when) ? when.fields.map((field) => FIELDS.indexOf(field)) : undefined;
  return (change) => {
    const { type, stored, storedOld } = change;
    if (type === 'deleted' || type === 'evicted' || stored.has(DELETION)) return true;
    if (fields) return storedOld === undefined || fields.some((field) => !stored.same(field, storedOld));
    try {
      return Boolean(atOnce(when(change.object, change.old)));
    } catch (error) {
      // A needless run does no harm, and a missed one does.
      log.error({ err: error, kind: kind.kind, key: stored.key }, 'A predicate failed, so the change passes');
      return true;
    }
  };
}

function itself(target: Target): Listener {
  return ({ type, stored }) => {
    target.enqueue(stored.key, REASON.changed);
    if (type === 'deleted') target.noteDeletion(stored.key, stored.string(UID));
  };
}

function itsOwner({ anywhere }: Declaration, target: Target): Listener {
  const group = groupOf(target.kind.apiVersion);
  const markPrefix = `${groupKind(target.kind)}/`;
  const enqueueOwner = (child: StoredObject): void => {
    for (const { controller, kind, apiVersion, name } of child.owners) {
      if (!controller || kind !== target.kind.kind || groupOf(String(apiVersion)) !== group) continue;
      target.enqueue(formatKey(target.namespaced ? child.namespace : undefined, name), REASON.child);
    }
    const mark = anywhere && (child.value(ANNOTATIONS) as Record<string, string> | undefined)?.[OWNER_ANNOTATION];
    if (mark && mark.startsWith(markPrefix)) target.enqueue(mark.slice(markPrefix.length), REASON.child);
  };
  return ({ stored, storedOld }) => {
    enqueueOwner(stored);
    if (storedOld && (anywhere || !stored.same(OWNERS, storedOld))) enqueueOwner(storedOld);
  };
}

function mapped({ map, kind }: Declaration, target: Target): Listener {
  const enqueueMapped = (change: Change, side: 'object' | 'old'): void => {
    try {
      const object = change[side]!;
      const refs = atOnce(map!(object, { cache: mapperCache(target.cache, object) })) ?? [];
      for (const ref of (Array.isArray(refs) ? refs : [refs]) as ObjectRef[]) {
        target.enqueue(keyFor(target, ref, object.metadata.namespace), REASON.watched);
      }
    } catch (error) {
      target.log.error({ err: error, kind: kind.kind, key: change.stored.key }, 'A mapper failed');
    }
  };
  return (change) => {
    if (change.storedOld) enqueueMapped(change, 'old');
    enqueueMapped(change, 'object');
  };
}

function mapperCache(cache: ControllerCache, subject: KubeObject): MapperCache {
  return {
    get(kind: Kind<unknown>, ref: ObjectRef) {
      const stores = cache.declared(kind);
      const { namespace, name } = cache.locate(stores, ref, subject.metadata.namespace);
      return cache.get(stores, formatKey(namespace, name));
    },
    list(...args: ListArguments) {
      const query = toQuery(args);
      return sortedByKey(cache.list(cache.declared(query.kind), query));
    },
    keys(...args: ListArguments) {
      const query = toQuery(args);
      return cache.keys(cache.declared(query.kind), query);
    },
  } as MapperCache;
}

function atOnce<T>(result: T): T {
  if (!(result instanceof Promise)) return result;
  result.catch(() => {});
  throw new TypeError('It returned a promise, but must answer at once');
}
