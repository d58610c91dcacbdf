import type { Duration } from './duration.ts';
import { isConflict } from './errors.ts';
import type { Kind, Resource } from './kind.ts';
import type { Draft, KubeObject, ObjectRef, Unstructured } from './object.ts';
import type { FieldSelector, LabelSelector } from './selector.ts';

export interface CallOptions {
  signal?: AbortSignal;
  /** For each request with its retries, not counting its first wait for the rate limit. Default: 60 s. */
  timeout?: Duration;
}

export interface GetOptions extends CallOptions {
  subresource?: string;
  /** Gives a `PartialObjectMetadata`. */
  metadataOnly?: boolean;
}

export interface Selection {
  namespace?: string;
  labels?: LabelSelector;
  fields?: FieldSelector;
}

/** Without a namespace, a list covers all of them. */
export interface ListOptions extends Selection, CallOptions {
  /** Default: 500. */
  pageSize?: number;
  metadataOnly?: boolean;
}

export interface Page<T> {
  items: T[];
  resourceVersion: string;
}

export interface WriteOptions extends CallOptions {
  dryRun?: boolean;
  subresource?: string;
  fieldManager?: string;
  /** What the server does with unknown and duplicate fields. */
  fieldValidation?: 'Ignore' | 'Warn' | 'Strict';
}

export interface PatchOptions extends WriteOptions {
  /** Default: `json` for an array, else `merge`. Custom resources do not take `strategic`. */
  type?: 'merge' | 'strategic' | 'json';
}

export interface ApplyOptions extends WriteOptions {
  /** Takes over fields that another manager owns, where the server would answer with a conflict. */
  force?: boolean;
}

export interface DeleteOptions extends CallOptions {
  dryRun?: boolean;
  preconditions?: { uid?: string; resourceVersion?: string };
  propagationPolicy?: 'Background' | 'Foreground' | 'Orphan';
  gracePeriodSeconds?: number;
}

export interface DeleteAllOptions extends Selection, Omit<DeleteOptions, 'preconditions'> {}

export interface RawOptions extends CallOptions {
  query?: Readonly<Record<string, string | number | boolean | undefined>>;
  accept?: string;
}

export type JsonPatch = readonly (
  | { op: 'add' | 'replace' | 'test'; path: string; value: unknown }
  | { op: 'move' | 'copy'; path: string; from: string }
  | { op: 'remove'; path: string }
)[];

/** Any of the fields, with `null` to remove one. Keys that start with `$` are a strategic patch's directives. */
export type MergePatch<T> = T extends readonly (infer Item)[]
  ? readonly MergePatch<Item>[]
  : T extends object
    ? { [Field in keyof T]?: MergePatch<T[Field]> | null } & { [directive: `$${string}`]: unknown }
    : T;

/** Lets an object whose type is an interface be written as a kind that has no static type. */
export type Untyped<T> = string extends keyof T ? KubeObject : never;
/** A call on the object itself, or on a subresource that has the object's type. */
type Whole<Options> = Options & { subresource?: 'status'; metadataOnly?: false };
/** A call on a subresource such as `scale`, `eviction` or `token`, which has a type of its own. */
type Part<Options> = Options & { subresource: string };
type MetadataOnly<Options> = Options & { metadataOnly: true };

/** Live calls to the API server. Objects are wire JSON, with `bigint` for integers past 2^53. */
export interface KubeClient {
  /** Gives `undefined` if there is no such object. */
  get<T = Unstructured>(kind: Kind<T>, ref: ObjectRef, options?: Whole<GetOptions>): Promise<T | undefined>;
  get(kind: Kind<unknown>, ref: ObjectRef, options: MetadataOnly<GetOptions>): Promise<KubeObject | undefined>;
  get(kind: Kind<unknown>, ref: ObjectRef, options: GetOptions): Promise<Unstructured | undefined>;

  /** One consistent snapshot, fetched in pages. */
  list<T = Unstructured>(kind: Kind<T>, options?: Whole<ListOptions>): Promise<T[]>;
  list(kind: Kind<unknown>, options: ListOptions): Promise<KubeObject[]>;

  /** Like `list`, holding one page at a time. Throws a 410 if the snapshot expires before the last page. */
  pages<T = Unstructured>(kind: Kind<T>, options?: Whole<ListOptions>): AsyncIterable<Page<T>>;
  pages(kind: Kind<unknown>, options: ListOptions): AsyncIterable<Page<KubeObject>>;

  create<T = Unstructured>(
    kind: Kind<T>,
    object: NoInfer<Draft<T> | Untyped<T>>,
    options?: Whole<WriteOptions>,
  ): Promise<T>;
  create(kind: Kind<unknown>, object: Draft<Unstructured>, options: Part<WriteOptions>): Promise<Unstructured>;

  /** Replaces the object, unless it has changed since its `resourceVersion`. */
  update<T = Unstructured>(kind: Kind<T>, object: NoInfer<T | Untyped<T>>, options?: Whole<WriteOptions>): Promise<T>;
  update(kind: Kind<unknown>, object: object, options: Part<WriteOptions>): Promise<Unstructured>;

  patch<T = Unstructured>(
    kind: Kind<T>,
    ref: ObjectRef,
    patch: NoInfer<MergePatch<T>> | JsonPatch,
    options?: Whole<PatchOptions>,
  ): Promise<T>;
  patch(kind: Kind<unknown>, ref: ObjectRef, patch: object, options: Part<PatchOptions>): Promise<Unstructured>;

  /** Server-side apply. */
  apply<T = Unstructured>(
    kind: Kind<T>,
    object: NoInfer<Draft<T> | Untyped<T>>,
    options?: Whole<ApplyOptions>,
  ): Promise<T>;
  apply(kind: Kind<unknown>, object: Draft<Unstructured>, options: Part<ApplyOptions>): Promise<Unstructured>;

  /** Gives `false` if there was no such object. Finalizers may keep the object for a while. */
  delete(kind: Kind<unknown>, ref: ObjectRef, options?: DeleteOptions): Promise<boolean>;

  /** Deletes every selected object in one namespace. */
  deleteAll(kind: Kind<unknown>, options?: DeleteAllOptions): Promise<void>;

  /** Where the server keeps a kind: its plural and its scope. Throws `NoKindMatchError` if it is not served. */
  discover<T = Unstructured>(kind: Kind<T>, options?: CallOptions): Promise<Resource<T>>;

  /** The body of a GET on any path, such as `/version` or a pod's log. The path must be escaped already. */
  raw(path: string, options?: RawOptions): Promise<Buffer>;
}

/** Runs `attempt` again, after a short and growing pause, while it throws a conflict. It must read the object anew. */
export async function retryOnConflict<T>(
  attempt: () => Promise<T>,
  { tries = 10 }: { tries?: number } = {},
): Promise<T> {
  for (let tried = 1; ; tried++) {
    try {
      return await attempt();
    } catch (error) {
      if (!isConflict(error) || !(tried < tries)) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, Math.random() * Math.min(10 * 2 ** tried, 1000)));
  }
}
