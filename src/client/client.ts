import type {
  ApplyOptions,
  CallOptions,
  DeleteAllOptions,
  DeleteOptions,
  GetOptions,
  KubeClient,
  ListOptions,
  Page,
  PatchOptions,
  RawOptions,
  Selection,
  WriteOptions,
} from '../api/client.ts';
import { toMilliseconds } from '../api/duration.ts';
import { ConfigError, hasStatus, isNotFound, KubeloomError } from '../api/errors.ts';
import { groupOf, type Kind, type Resource } from '../api/kind.ts';
import { type KubeObject, type ObjectKey, type ObjectRef, toObjectKey, type Unstructured } from '../api/object.ts';
import { formatFieldSelector, formatLabelSelector } from '../api/selector.ts';
import { blankManagedFields, decodeBody, encodeApply } from './body.ts';
import { Call, type Canceller } from './call.ts';
import { type Discovery, type Mapping, resourcePath } from './discovery.ts';
import { stringifyJson } from './json.ts';
import type { Query, Request, Transport } from './transport.ts';
import { describeWrite, type Write } from './write.ts';

export type { Write } from './write.ts';

/** What a client adds to each of its calls. */
export interface ClientScope {
  /** For calls that give none, apart from lists. */
  namespace?: string;
  fieldManager?: string;
  /** Read on each call, so it may be a getter. */
  readonly signal?: Canceller;
  /** Runs on each try of a write, just before the bytes are sent. A throw refuses the write. */
  beforeWrite?(): void;
  /** Runs after each write that succeeded or may have, but not after a dry run. */
  afterWrite?(write: Write): void;
  /** Gets each write as it starts. The promise settles after `afterWrite`. */
  trackWrite?(write: Promise<unknown>): void;
}

/** Options of a call that only the engine gives. */
interface EngineOptions {
  /** The answer's `managedFields` may be left empty. */
  lean?: boolean;
}

/** One request on a kind, before the kind is mapped to a path. */
interface Operation extends Pick<Request, 'method' | 'query' | 'body' | 'contentType' | 'accept'> {
  /** The object, a collection in one namespace, or a list, which may span namespaces. */
  on: 'object' | 'collection' | 'list';
  key: Partial<ObjectKey>;
  options: CallOptions & Pick<WriteOptions, 'dryRun' | 'subresource'> & EngineOptions;
}

interface Manifest {
  apiVersion?: string;
  kind?: string;
  metadata?: Partial<ObjectKey>;
}

interface List {
  items: KubeObject[] | null;
  metadata: { resourceVersion: string; continue?: string };
}

const DEFAULT_FIELD_MANAGER = 'kubeloom';
const DEFAULT_PAGE_SIZE = 500;
const ESCAPED_PATH = /^\/[!-~]*$/;
const PATCH_TYPES: Readonly<Record<string, string>> = {
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  json: 'application/json-patch+json',
};

const metadataAs = (kind: string): string => `application/json;as=${kind};g=meta.k8s.io;v=v1`;

/** It holds no state, so one can be made for each reconcile. `KubeClient` has the types that callers see. */
class ScopedClient {
  readonly #transport: Transport;
  readonly #discovery: Discovery;
  readonly #scope: ClientScope;

  constructor(transport: Transport, discovery: Discovery, scope: ClientScope = {}) {
    this.#transport = transport;
    this.#discovery = discovery;
    this.#scope = scope;
  }

  async get(kind: Kind, ref: ObjectRef, options: GetOptions = {}): Promise<Unstructured | undefined> {
    const accept = options.metadataOnly ? metadataAs('PartialObjectMetadata') : undefined;
    return this.#run(kind, { method: 'GET', on: 'object', key: toObjectKey(ref), accept, options }).catch(ignoreAbsent);
  }

  async list(kind: Kind, options: ListOptions = {}): Promise<KubeObject[]> {
    const pages: KubeObject[][] = [];
    try {
      for await (const { items } of this.pages(kind, options)) pages.push(items);
      return pages.flat();
    } catch (error) {
      if (!hasStatus(error, 410)) throw error;
      // The snapshot expired between pages. A list in one piece cannot.
      return (await this.#page(kind, options, {})).items ?? [];
    }
  }

  async *pages(kind: Kind, options: ListOptions = {}): AsyncIterable<Page<KubeObject>> {
    const { pageSize: limit = DEFAULT_PAGE_SIZE } = options;
    if (!Number.isSafeInteger(limit) || limit < 1) {
      throw new ConfigError(`pageSize must be a positive integer, not ${limit}`);
    }
    let token: string | undefined;
    do {
      const { items, metadata } = await this.#page(kind, options, { limit, continue: token });
      token = metadata.continue;
      yield { items: items ?? [], resourceVersion: metadata.resourceVersion };
    } while (token);
  }

  async create(kind: Kind, object: Manifest, options: WriteOptions = {}): Promise<Unstructured> {
    return this.#run(kind, {
      method: 'POST',
      on: options.subresource === undefined ? 'collection' : 'object',
      key: object.metadata ?? {},
      query: this.#writeQuery(options),
      body: stringifyJson(withKind(kind, object)),
      options,
    });
  }

  async update(kind: Kind, object: Manifest, options: WriteOptions = {}): Promise<Unstructured> {
    const body = stringifyJson(withKind(kind, object));
    const query = this.#writeQuery(options);
    return this.#run(kind, { method: 'PUT', on: 'object', key: object.metadata ?? {}, query, body, options });
  }

  async patch(kind: Kind, ref: ObjectRef, patch: object, options: PatchOptions = {}): Promise<Unstructured> {
    const { type = Array.isArray(patch) ? 'json' : 'merge' } = options;
    if (!Object.hasOwn(PATCH_TYPES, type)) {
      throw new ConfigError(`A patch's type must be merge, strategic or json, not '${type}'`);
    }
    return this.#run(kind, {
      method: 'PATCH',
      on: 'object',
      key: toObjectKey(ref),
      query: this.#writeQuery(options),
      body: stringifyJson(patch),
      contentType: PATCH_TYPES[type],
      options,
    });
  }

  async apply(kind: Kind, object: Manifest, options: ApplyOptions = {}): Promise<Unstructured> {
    return this.#run(kind, {
      method: 'PATCH',
      on: 'object',
      key: object.metadata ?? {},
      query: this.#writeQuery(options, options.force),
      body: encodeApply(withKind(kind, object)),
      contentType: 'application/apply-patch+yaml',
      options,
    });
  }

  async delete(kind: Kind, ref: ObjectRef, options: DeleteOptions = {}): Promise<boolean> {
    const body = deleteBody(options);
    const deleting = this.#run(kind, { method: 'DELETE', on: 'object', key: toObjectKey(ref), body, options });
    return (await deleting.catch(ignoreAbsent)) !== undefined;
  }

  async deleteAll(kind: Kind, options: DeleteAllOptions = {}): Promise<void> {
    const key = { namespace: options.namespace };
    const query = selectorQuery(options);
    await this.#run(kind, { method: 'DELETE', on: 'collection', key, query, body: deleteBody(options), options });
  }

  async discover(kind: Kind, options: CallOptions = {}): Promise<Resource> {
    const { apiVersion, plural, namespaced } = this.#discovery.peek(kind) ?? (await this.#resolve(kind, options));
    const [group, version] = [groupOf(apiVersion), apiVersion.slice(apiVersion.indexOf('/') + 1)];
    return { apiVersion, kind: kind.kind, group, version, plural, scope: namespaced ? 'Namespaced' : 'Cluster' };
  }

  async raw(path: string, { query, accept, signal, timeout }: RawOptions = {}): Promise<Buffer> {
    if (!ESCAPED_PATH.test(path)) throw new ConfigError(`'${path}' is not an escaped path that starts with '/'`);
    const scopeSignal = this.#scope.signal;
    return this.#transport.request({ method: 'GET', path, query, accept, signal, scopeSignal, timeout });
  }

  #writeQuery({ dryRun, fieldManager, fieldValidation }: WriteOptions, force?: boolean): Query {
    return {
      fieldManager: fieldManager ?? this.#scope.fieldManager ?? DEFAULT_FIELD_MANAGER,
      force: force || undefined,
      dryRun: dryRun ? 'All' : undefined,
      fieldValidation,
    };
  }

  async #page(kind: Kind, options: ListOptions, paging: Query): Promise<List> {
    const list = await this.#run<List>(kind, {
      method: 'GET',
      on: 'list',
      key: { namespace: options.namespace },
      query: { ...selectorQuery(options), ...paging },
      accept: options.metadataOnly ? metadataAs('PartialObjectMetadataList') : undefined,
      options,
    });
    if (list.items === undefined) throw new KubeloomError('BAD_RESPONSE', `The list of ${kind.kind} has no items`);
    // The server leaves these out of the items of built-in kinds.
    for (const item of list.items ?? []) {
      item.apiVersion ??= kind.apiVersion;
      item.kind ??= kind.kind;
    }
    return list;
  }

  #run<T = Unstructured>(kind: Kind, operation: Operation): Promise<T> {
    const call = this.#perform<T>(kind, operation);
    if (operation.method !== 'GET') this.#scope.trackWrite?.(call);
    return call;
  }

  async #perform<T>(kind: Kind, operation: Operation): Promise<T> {
    const mapping = this.#discovery.peek(kind) ?? (await this.#resolve(kind, operation.options));
    try {
      return await this.#send(mapping, operation);
    } catch (error) {
      const { subresource } = operation.options;
      const serves = ({ subresources }: Mapping): boolean => !subresource || subresources.includes(subresource);
      if (!isNotFound(error) || (error.details?.name && serves(mapping))) throw error;
      // This 404 is about the path and not about an object: the CRD may be gone, or made again in another shape.
      this.#discovery.invalidate();
      const current = await this.#resolve(kind, operation.options);
      if (!serves(current)) throw new ConfigError(`${kind.kind} has no subresource '${subresource}'`);
      if (current.plural === mapping.plural && current.namespaced === mapping.namespaced) throw error;
      return this.#send(current, operation);
    }
  }

  async #resolve(kind: Kind, { signal, timeout }: CallOptions): Promise<Mapping> {
    const ms = toMilliseconds(timeout ?? Infinity, 'timeout');
    const call = new Call([signal, this.#scope.signal]);
    call.limit(ms, () => new KubeloomError('TIMEOUT', `Discovery of ${kind.kind} did not finish within ${ms} ms`));
    return call.join(() => this.#discovery.resolve(kind)).finally(() => call.end());
  }

  async #send<T>(mapping: Mapping, operation: Operation): Promise<T> {
    const { method, on, key, options } = operation;
    const scope = this.#scope;
    const { name } = key;
    const namespace = !mapping.namespaced ? undefined : key.namespace || (on === 'list' ? undefined : scope.namespace);
    // Without these checks the path would be a collection's, and a delete would take all of it.
    if (on === 'object' && !name) throw new ConfigError(`This call needs the name of the ${mapping.kind}`);
    if (on !== 'list' && mapping.namespaced && !namespace) {
      throw new ConfigError(`This call needs a namespace, because ${mapping.kind} is a namespaced kind`);
    }
    const path =
      on === 'object' ? resourcePath(mapping, namespace, name, options.subresource) : resourcePath(mapping, namespace);

    const writes = method !== 'GET';
    const reports = writes && !options.dryRun && scope.afterWrite !== undefined;
    const onUnknownOutcome = (unanswered?: boolean): void => {
      if (reports) scope.afterWrite?.({ mapping, namespace, name, outcome: 'unknown', unanswered });
    };
    const body = await this.#transport.request({
      method,
      path,
      query: operation.query,
      body: operation.body,
      contentType: operation.contentType,
      accept: operation.accept,
      signal: options.signal,
      scopeSignal: scope.signal,
      timeout: options.timeout,
      beforeSend: writes ? () => scope.beforeWrite?.() : undefined,
      onUnknownOutcome,
    });

    if (options.lean) blankManagedFields(body);
    const text = body.toString();
    let answer: KubeObject;
    try {
      answer = decodeBody(text, path);
    } catch (error) {
      onUnknownOutcome();
      throw error;
    }
    const write = reports && describeWrite({ mapping, namespace, name }, method === 'DELETE', answer, text);
    if (write) scope.afterWrite?.(write);
    return answer as T;
  }
}

export type Client = KubeClient;
export const Client = ScopedClient as new (transport: Transport, discovery: Discovery, scope?: ClientScope) => Client;

/** Only the API server's own 404, which has details, says that an object is absent. A proxy's says nothing. */
function ignoreAbsent(error: unknown): undefined {
  if (isNotFound(error) && error.details) return undefined;
  throw error;
}

function withKind({ apiVersion, kind }: Kind, object: Manifest): Manifest {
  if (object.apiVersion && object.kind) return object;
  return { ...object, apiVersion: object.apiVersion ?? apiVersion, kind: object.kind ?? kind };
}

function selectorQuery({ labels, fields }: Selection): Query {
  return {
    labelSelector: labels === undefined ? undefined : formatLabelSelector(labels),
    fieldSelector: fields === undefined ? undefined : formatFieldSelector(fields),
  };
}

/** When a delete has a body the server ignores the options in its query, so `dryRun` must be here. */
function deleteBody({ dryRun, preconditions, propagationPolicy, gracePeriodSeconds }: DeleteOptions): string {
  const options = { dryRun: dryRun ? ['All'] : undefined, preconditions, propagationPolicy, gracePeriodSeconds };
  return stringifyJson({ apiVersion: 'v1', kind: 'DeleteOptions', ...options });
}
