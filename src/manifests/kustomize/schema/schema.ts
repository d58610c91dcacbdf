import { once } from '../../../shared/once.ts';
import { readJsonOrYaml } from '../config/decode.ts';
import type { Gvk } from '../config/gvk.ts';
import { failure } from '../failure.ts';
import type { Loader } from '../files/loader.ts';
import { compileOpenApi, type MergeTable, type MergeType, type ScopeTable, typeKey } from './openapi.ts';
import { MERGE_TABLE, SCHEMA_VERSION, SCOPE_TABLE } from './tables.ts';

/** A kind. Each build has one such object for each, so they compare by identity. */
export interface ResourceType extends Gvk {
  readonly apiVersion: string;
  /** The group, version and kind as one key, which is the same for `v1` and `/v1`. */
  readonly id: string;
  clusterScoped: boolean;
}

/** Stands for the namespace of a cluster-scoped object. Selectors can match it, so it is spelt as kustomize does. */
export const CLUSTER_SCOPE = '_non_namespaceable_';

export const effectiveNamespace = (type: ResourceType, namespace: string): string =>
  type.clusterScoped ? CLUSTER_SCOPE : namespace || 'default';

const own = <T>(record: Record<string, T> | undefined, key: string): T | undefined =>
  record && Object.hasOwn(record, key) ? record[key] : undefined;

const readOpenApi = (content: string | Uint8Array, name: string): ReturnType<typeof compileOpenApi> =>
  compileOpenApi(readJsonOrYaml(content, name));

/** Answers what a strategic merge patch asks about types. Earlier tables hide later ones. */
export class MergeSchema {
  readonly #tables: readonly MergeTable[];

  constructor(tables: readonly MergeTable[]) {
    this.#tables = tables;
  }

  forKind(apiVersion: string, kind: string): MergeType | undefined {
    const key = typeKey(apiVersion, kind);
    const table = this.#tables.find(({ kinds }) => key in kinds);
    return table?.definitions[table.kinds[key]];
  }

  field(type: MergeType | undefined, key: string): MergeType | undefined {
    return type && this.resolve(own(type.fields, key) ?? type.values);
  }

  resolve(start: MergeType | undefined): MergeType | undefined {
    let type = start;
    for (let hops = 0; type?.ref !== undefined; hops++) {
      if (hops > 100) throw failure(`the OpenAPI definition ${type.ref} refers to itself`);
      const name: string = type.ref;
      type = undefined;
      for (const { definitions } of this.#tables) type ??= own(definitions, name);
    }
    return type;
  }
}

/** What one build knows about kinds: the built-in tables, which all builds share, and its own `openapi`. */
export class Schema {
  readonly #scopes: ScopeTable;
  /** By `apiVersion` and then by kind. */
  readonly #types = new Map<string, Map<string, ResourceType>>();
  #custom: ReturnType<typeof compileOpenApi> | undefined;
  #chosen = false;
  /**
   * A custom schema replaces the built-in one, unless kustomize has needed that already: for a patch (then the custom
   * one wins where they overlap) or for the scope of an unknown kind (then it loses).
   */
  #builtIn: 'unused' | 'merged' | 'scoped' = 'unused';
  #merges: MergeSchema | undefined;

  private constructor(scopes: ScopeTable) {
    this.#scopes = scopes;
  }

  static async create(): Promise<Schema> {
    return new Schema(await once('kubeloom/kustomize/scopes', () => JSON.parse(SCOPE_TABLE) as ScopeTable));
  }

  /** Applies a kustomization's `openapi`. The first one in a build decides. */
  async choose(settings: ReadonlyMap<string, string>, loader: Loader): Promise<void> {
    const path = settings.get('path');
    const version = settings.get('version');
    const custom = path === undefined ? undefined : await loader.read(path, readOpenApi);
    if (this.#chosen) return;
    if (custom && version !== undefined) throw failure('openapi takes a path or a version, not both');
    if (version && version !== SCHEMA_VERSION) throw failure(`the only built-in OpenAPI version is ${SCHEMA_VERSION}`);
    this.#chosen = Boolean(custom ?? version);
    this.#custom = custom;
    this.#merges = undefined;
    for (const kinds of this.#types.values())
      for (const type of kinds.values()) type.clusterScoped = this.#isClusterScoped(type.apiVersion, type.kind);
  }

  /** When this turns true, kinds that were namespaced may have become cluster-scoped. */
  get isCustom(): boolean {
    return this.#custom !== undefined;
  }

  #isClusterScoped(apiVersion: string, kind: string): boolean {
    const key = typeKey(apiVersion, kind);
    if (!(key in this.#scopes) && !this.#custom && this.#builtIn === 'unused') this.#builtIn = 'scoped';
    return (this.#scopes[key] ?? this.#custom?.scopes[key]) === false;
  }

  typeOf(apiVersion: string, kind: string): ResourceType {
    let kinds = this.#types.get(apiVersion);
    if (kinds === undefined) this.#types.set(apiVersion, (kinds = new Map()));
    let type = kinds.get(kind);
    if (type === undefined) kinds.set(kind, (type = this.#newType(apiVersion, kind)));
    return type;
  }

  #newType(apiVersion: string, kind: string): ResourceType {
    const slash = apiVersion.indexOf('/');
    const group = apiVersion.slice(0, Math.max(slash, 0));
    const version = apiVersion.slice(slash + 1);
    const clusterScoped = this.#isClusterScoped(apiVersion, kind);
    return { apiVersion, kind, group, version, id: `${group}/${version} ${kind}`, clusterScoped };
  }

  async merges(): Promise<MergeSchema> {
    if (this.#merges) return this.#merges;
    const custom = this.#custom?.merges;
    if (!custom) this.#builtIn = 'merged';
    const tables = custom ? [custom] : [];
    if (this.#builtIn !== 'unused') {
      const builtIn = await once('kubeloom/kustomize/merge-keys', () => JSON.parse(MERGE_TABLE) as MergeTable);
      tables.splice(this.#builtIn === 'scoped' ? 0 : 1, 0, builtIn);
    }
    return (this.#merges = new MergeSchema(tables));
  }
}
