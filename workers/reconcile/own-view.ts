import { setTimeout as sleep } from 'node:timers/promises';
import { sameKind } from '../../src/api/controller.ts';
import { applyTransform } from '../../src/api/declaration.ts';
import { NoKindMatchError } from '../../src/api/errors.ts';
import { groupKind, type Kind } from '../../src/api/kind.ts';
import { formatKey, type KubeObject, type ObjectKey, parseKey } from '../../src/api/object.ts';
import { compareVersions } from '../../src/api/resource-version.ts';
import type { Write } from '../../src/client/client.ts';
import { parseJson, stringifyJson } from '../../src/client/json.ts';
import {
  type DeclaredStore,
  keyOf,
  parseAs,
  type Query,
  queryMatcher,
  sortedByKey,
} from '../../src/shared/controller-cache.ts';
import { monotonicNow } from '../../src/shared/gate.ts';
import { kindId } from '../../src/shared/pool-messages.ts';
import { ABSENT, type Part } from '../../src/shared/store.ts';
import type { PendingWrite } from './key-record.ts';
import type { Run } from './run.ts';

/** How long one run waits, in all, for the cache to show its key's earlier writes. Then it reads live. */
const PATIENCE_MS = 500;
/** When a write is dropped that no version can confirm, such as one in a namespace that is not watched. */
const UNCONFIRMED_MS = 300_000;
/** This many writes of a kind that can never arrive, such as ones outside its selector, are kept for longer. */
const MAX_KEPT = 100;

type Stores = readonly DeclaredStore[];

const kindOf = (stores: Stores): Kind<unknown> => stores[0].declaration.kind;
const isAtLeast = (version: string | undefined, floor: string): boolean =>
  version !== undefined && compareVersions(version, floor) >= 0;

/**
 * The cache as one key must see it: with all of its own writes, whichever worker made them.
 *
 * A write is pending until the stores have passed its version. Until then, the run that made it reads the server's
 * answer, and a later run waits briefly and then reads live. What the cache cannot vouch for is read live at once.
 */
export class OwnView {
  readonly #run: Run;
  /** The JSON of the pending writes that this run has made or read. */
  readonly #texts = new Map<PendingWrite, string>();
  #patientUntil: number | undefined;

  constructor(run: Run) {
    this.#run = run;
    const { cache } = run.controller;
    for (const [id, writes] of run.record.writes) {
      const [apiVersion, kind] = id.split(' ');
      const stores = cache.storesOf({ apiVersion, kind });
      for (const [key, write] of writes) if (this.#isSettled(stores, key, write)) writes.delete(key);
    }
  }

  /** The run's own object, unless it has left the controller's selector. It may hold more than `part`. */
  async primary(part?: Part): Promise<KubeObject | undefined> {
    const { controller, objectKey, key } = this.#run;
    const { cache, primary } = controller;
    const { kind } = primary.declaration;
    if (primary.reader.version(objectKey.namespace ?? '') === undefined) return cache.read(primary, key, part);
    const own = await this.#ownVersion(cache.declared(kind), objectKey);
    if (!own) return cache.read(primary, key, part);
    return own.object && primary.selects(own.object) ? this.shaped(primary, own.object) : undefined;
  }

  async get(stores: Stores, ref: ObjectKey): Promise<KubeObject | undefined> {
    const own = await this.#ownVersion(stores, ref);
    if (!own) return this.#run.controller.cache.get(stores, formatKey(ref.namespace, ref.name));
    return own.object && this.shaped(stores[0], own.object);
  }

  async list(stores: Stores, query: Query): Promise<KubeObject[]> {
    const { controller, record, objectKey } = this.#run;
    const { namespaced } = stores[0].reader;
    const namespace = namespaced ? query.namespace : undefined;
    // The pending writes come first: one that settles while we wait is then in the list that follows.
    const own = new Map<string, KubeObject | undefined>();
    const keys = [...(record.writes.get(kindId(query.kind))?.keys() ?? [])];
    const resolving = keys.map(async (key) => {
      if (namespace !== undefined && parseKey(key).namespace !== namespace) return;
      const version = await this.#pendingVersion(stores, key);
      if (version) own.set(key, version.object);
    });
    await Promise.all(resolving);

    const narrowest = namespace ?? (query.owner?.metadata as Partial<ObjectKey> | undefined)?.namespace;
    const clusterWide = stores.some(({ reader }) => reader.version('') !== undefined);
    const place = !namespaced ? '' : (narrowest ?? (clusterWide ? '' : objectKey.namespace));
    const live =
      place !== undefined && (await this.#needsLive(stores, place)) ? await this.#listLive(stores, place) : undefined;

    this.#run.checkAlive();
    const found = controller.cache.list(stores, query);
    if (live) for (const key of found.keys()) if (place === '' || parseKey(key).namespace === place) found.delete(key);
    const matches = queryMatcher({ ...query, namespace });
    for (const [key, object] of [...own, ...(live ?? [])]) {
      const shaped = object && this.shaped(stores[0], object);
      if (shaped && matches(shaped)) found.set(key, shaped);
      else found.delete(key);
    }
    return sortedByKey(found);
  }

  /** The whole object from the server. Later reads of this key are at least as new. */
  async readLive(kind: Kind<unknown>, ref: ObjectKey): Promise<KubeObject | undefined> {
    const object = (await this.#run.client.get(kind, ref).catch(ignoreNoKind)) as KubeObject | undefined;
    const key = formatKey(ref.namespace, ref.name);
    if (object) this.#noteStored(kind, key, object, stringifyJson(object));
    else this.#noteDeleted(kind, key, undefined);
    return object;
  }

  /** Whether no store of the kind keeps `managedFields`, so that no read will want those of a write's answer. */
  isLean(kind: Kind<unknown>): boolean {
    return this.#run.controller.cache.storesOf(kind).every(({ declaration }) => !declaration.managedFields);
  }

  /** Makes an object from the server look as this store would hold it. */
  shaped({ declaration }: DeclaredStore, object: KubeObject): KubeObject {
    const { apiVersion, kind } = declaration.kind;
    if (!declaration.managedFields) delete object.metadata.managedFields;
    const held = declaration.metadataOnly ? { apiVersion, kind, metadata: object.metadata } : object;
    if (!declaration.transform) return held;
    try {
      return applyTransform(declaration, structuredClone(held));
    } catch {
      // The informer reports it, and caches the object whole too.
      return held;
    }
  }

  /** Records a write for each version of its kind that the controller caches. */
  note({ mapping, namespace, name, outcome, object, text, uid }: Write): void {
    const { controller, record } = this.#run;
    const kinds = controller.cache.kinds.filter(
      (kind) => kind.kind === mapping.kind && groupKind(kind) === groupKind(mapping),
    );
    if (kinds.length === 0 && controller.definition.ownsAny) kinds.push(mapping);
    for (const kind of kinds) {
      const key = formatKey(namespace, name ?? '');
      if (name === undefined) record.doubts.set(kindId(kind), '');
      else if (outcome === 'stored') this.#noteStored(kind, key, object!, sameKind(kind, mapping) ? text : undefined);
      else if (outcome === 'deleted') this.#noteDeleted(kind, key, uid);
      else record.writesOf(kind).set(key, { state: 'unknown', at: now() });
    }
  }

  #noteStored(kind: Kind<unknown>, key: string, object: KubeObject, text: string | undefined): void {
    const { resourceVersion: version, uid } = object.metadata;
    const writes = this.#run.record.writesOf(kind);
    const earlier = writes.get(key);
    // The answers to two calls of this run may come in either order.
    if (earlier && this.#texts.has(earlier) && compareVersions(earlier.version!, version) > 0) return;
    const declared = this.#run.controller.cache.storesOf(kind);
    const stores = declared.reduce((bits, store, at) => (store.selects(object) ? bits | (1 << at) : bits), 0);
    const write: PendingWrite = {
      state: 'stored',
      version,
      uid,
      stores: declared.length === 0 ? 1 : stores,
      at: now(),
    };
    if (earlier) this.#texts.delete(earlier);
    writes.set(key, write);
    if (text !== undefined) this.#texts.set(write, text);
  }

  #noteDeleted(kind: Kind<unknown>, key: string, deletedUid: string | undefined): void {
    const { cache } = this.#run.controller;
    const writes = this.#run.record.writesOf(kind);
    const earlier = writes.get(key);
    const cached = cache.get(cache.storesOf(kind), key)?.metadata;
    const uid = deletedUid ?? earlier?.uid ?? cached?.uid;
    const awaited = earlier && earlier.uid === uid && earlier.stores !== 0 ? earlier.version : undefined;
    // Version 1 has always been passed: once the cache has shown the object, only its leaving remains to be seen.
    const version = awaited ?? (cached?.uid === uid ? '1' : undefined);
    if (uid === undefined) writes.delete(key);
    else writes.set(key, { state: 'deleted', uid, version, stores: awaited ? earlier!.stores : undefined, at: now() });
  }

  /** What this key must see in place of the cached object. Undefined if the cache will do. */
  async #ownVersion(stores: Stores, ref: ObjectKey): Promise<{ object: KubeObject | undefined } | undefined> {
    this.#run.checkAlive();
    const { record } = this.#run;
    const kind = kindOf(stores);
    const key = formatKey(ref.namespace, ref.name);
    const namespace = ref.namespace ?? '';
    const write = record.writes.get(kindId(kind))?.get(key);
    const unsure = record.doubts.size > 0 || !covers(stores, namespace);
    if (
      unsure &&
      !(write && this.#texts.has(write) && record.doubts.get(kindId(kind)) !== '') &&
      (await this.#needsLive(stores, namespace))
    ) {
      return { object: await this.readLive(kind, ref) };
    }
    return write && this.#pendingVersion(stores, key);
  }

  async #pendingVersion(stores: Stores, key: string): Promise<{ object: KubeObject | undefined } | undefined> {
    const { controller, record } = this.#run;
    const kind = kindOf(stores);
    const writes = record.writesOf(kind);
    for (let pause = 1; ; pause = Math.min(pause * 2, 32)) {
      this.#run.checkAlive();
      const write = writes.get(key);
      if (!write) return undefined;
      if (this.#isSettled(stores, key, write)) {
        writes.delete(key);
        return undefined;
      }
      if (write.state === 'deleted') {
        const hidden = write.version !== undefined || controller.cache.get(stores, key)?.metadata.uid === write.uid;
        return hidden ? { object: undefined } : undefined;
      }
      const text = this.#texts.get(write);
      if (text !== undefined) return { object: parseAs(kind, text, parseJson) };
      const time = monotonicNow();
      if (!write.stores || time >= (this.#patientUntil ??= time + PATIENCE_MS)) {
        return { object: await this.readLive(kind, parseKey(key)) };
      }
      await sleep(pause);
    }
  }

  #isSettled(stores: Stores, key: string, write: PendingWrite): boolean {
    const { state, version, uid } = write;
    const namespace = parseKey(key).namespace ?? '';
    const expired = (): boolean => monotonicNow() - write.at > UNCONFIRMED_MS;
    if (!covers(stores, namespace)) return expired();
    if (state === 'unknown' || (state === 'stored' && write.stores === 0)) {
      return expired() && this.#run.record.writesOf(kindOf(stores)).size > MAX_KEPT;
    }
    // The kind was installed a moment ago, and its informer has yet to notice.
    if (state === 'stored' && stores[0].reader.version(namespace) === ABSENT) return expired();
    const { cache } = this.#run.controller;
    const passed = stores.every((store, at) => {
      const reached = store.reader.version(namespace);
      if (!((write.stores ?? 0) & (1 << at)) || reached === undefined || reached === ABSENT) return true;
      // Versions that have no order can only be recognised.
      const order = compareVersions(reached, version!);
      return Number.isNaN(order)
        ? state === 'deleted' || cache.read(store, key)?.metadata.resourceVersion === version
        : order >= 0;
    });
    if (state === 'stored') return passed;
    // After a restore of etcd the version never comes.
    return ((passed && version !== undefined) || expired()) && cache.get(stores, key)?.metadata.uid !== uid;
  }

  /** Whether the stores cannot vouch for a namespace: it is not synced, or a write there has an unknown name. */
  async #needsLive(stores: Stores, namespace: string): Promise<boolean> {
    if (!covers(stores, namespace)) return true;
    const { record, client } = this.#run;
    const id = kindId(kindOf(stores));
    if (record.doubts.get(id) === '' && stores[0].reader.version(namespace) !== ABSENT) {
      const options = { namespace: namespace || undefined, pageSize: 1, metadataOnly: true };
      for await (const { resourceVersion } of client.pages(kindOf(stores), options)) {
        record.doubts.set(id, resourceVersion);
        break;
      }
    }
    const floor = record.doubts.get(id);
    if (floor && !stores.every(({ reader }) => isAtLeast(reader.version(namespace) ?? floor, floor))) return true;
    record.doubts.delete(id);
    return false;
  }

  async #listLive(stores: Stores, namespace: string): Promise<Map<string, KubeObject>> {
    const lists = stores.map(({ declaration: { kind, labels, fields } }) =>
      this.#run.client.list(kind, { namespace: namespace || undefined, labels, fields }).catch(ignoreNoKind),
    );
    const objects = (await Promise.all(lists)).flatMap((list) => (list ?? []) as KubeObject[]);
    return new Map(objects.map((object) => [keyOf(object), object]));
  }
}

const now = (): number => Math.round(monotonicNow());
const covers = (stores: Stores, namespace: string): boolean =>
  stores.some(({ reader }) => reader.version(namespace) !== undefined);

function ignoreNoKind(error: unknown): undefined {
  if (error instanceof NoKindMatchError) return undefined;
  throw error;
}
