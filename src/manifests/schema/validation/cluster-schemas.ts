// Schemas from the OpenAPI v3 that a cluster publishes: one document for each API version, at a URL with its hash.
import { hasStatus } from '../../../api/errors.ts';
import { groupOf } from '../../../api/kind.ts';
import { parseJson } from '../../../client/json.ts';
import type { JsonSchema } from '../json-schema.ts';
import { builtInKind, bundledKind, type BuiltInKindData } from './built-in-kind.ts';
import { bundledTypes } from './bundled-types.ts';
import { decodeCustomKind, encodeCustomKind } from './crd-schemas.ts';
import { GoTypes, type Struct } from './go-types.ts';
import { own } from './json-value.ts';
import { kindKey, lazyCatalog, type Catalog } from './kind-schema.ts';
import { declaredStruct, typeName } from './openapi-types.ts';
import { sharedCatalog } from './shared-catalog.ts';

/** A client, or a worker's stand-in for one. */
export interface RawReader {
  raw(path: string): Promise<Uint8Array>;
}

interface OpenApiDocument {
  paths?: Record<string, { post?: { 'x-kubernetes-group-version-kind'?: { kind: string } } }>;
  components?: { schemas?: Record<string, JsonSchema> };
}

interface Indexed {
  /** A custom kind is its encoded form. */
  kinds: Map<string, string | BuiltInKindData>;
  /** The JSON of each struct that a built-in kind may need. */
  structs: Map<string, string>;
}

/** The cluster says which fields and values exist. Only the bundle knows which of the declared rules are enforced. */
function enforcedStruct(name: string, schema: JsonSchema): Struct | undefined {
  const declared = declaredStruct(schema);
  if (!declared) return undefined;
  const known = bundledTypes.struct(name);
  const enforced = (rules: Record<string, string[]>, proven: Struct['enums']): Record<string, string[]> =>
    Object.fromEntries(Object.entries(rules).filter(([field]) => own(proven, field)));
  return {
    fields: declared.fields,
    required: known?.required?.filter((field) => own(declared.fields, field)),
    enums: enforced(declared.enums, known?.enums),
    unique: enforced(declared.unique, known?.unique),
  };
}

function indexDocument(apiVersion: string, { paths = {}, components }: OpenApiDocument): Indexed {
  const schemas = Object.entries(components?.schemas ?? {});
  const group = groupOf(apiVersion);
  const version = apiVersion.slice(apiVersion.indexOf('/') + 1);
  const indexed: Indexed = { kinds: new Map(), structs: new Map() };
  for (const [path, { post }] of Object.entries(paths)) {
    const kind = post?.['x-kubernetes-group-version-kind']?.kind;
    if (!kind || path.includes('{name}')) continue;
    const found = schemas.find(([, schema]) =>
      schema['x-kubernetes-group-version-kind']?.some(
        (id) => id.group === group && id.version === version && id.kind === kind,
      ),
    );
    if (!found) continue;
    const [name, schema] = found;
    const key = kindKey(apiVersion, kind);
    const namespaced = path.includes('{namespace}');
    // A CRD's schema is named after its group, and any other after its Go package.
    if (name === [...group.split('.').reverse(), version, kind].join('.')) {
      const subresources = { status: Object.hasOwn(paths, `${path}/{name}/status`) };
      indexed.kinds.set(key, encodeCustomKind({ namespaced, schema, subresources }));
    } else {
      indexed.kinds.set(key, { ...(bundledKind(key) ?? { name: 'segment' }), namespaced, type: typeName(name) });
    }
  }
  if ([...indexed.kinds.values()].some((kind) => typeof kind !== 'string')) {
    for (const [name, schema] of schemas) {
      const struct = enforcedStruct(typeName(name), schema);
      if (struct) indexed.structs.set(typeName(name), JSON.stringify(struct));
    }
  }
  return indexed;
}

function toCatalog({ kinds, structs }: Indexed): Catalog {
  const types = new GoTypes((name) => structs.get(name));
  return lazyCatalog(kinds, (kind) => (typeof kind === 'string' ? decodeCustomKind(kind) : builtInKind(kind, types)));
}

/** A view of one cluster that lasts for one validation. Each new one asks which documents are current. */
export class ClusterSchemas {
  readonly #client: RawReader;
  readonly #catalogs = new Map<string, Promise<Catalog | undefined>>();
  #index: Promise<Record<string, { serverRelativeURL: string }>> | undefined;

  constructor(client: RawReader) {
    this.#client = client;
  }

  async #read(path: string): Promise<string> {
    return new TextDecoder().decode(await this.#client.raw(path));
  }

  /** The kinds of an API version, or undefined if the cluster does not serve it. */
  catalog(apiVersion: string): Promise<Catalog | undefined> {
    let catalog = this.#catalogs.get(apiVersion);
    if (!catalog) this.#catalogs.set(apiVersion, (catalog = this.#load(apiVersion)));
    return catalog;
  }

  async #load(apiVersion: string): Promise<Catalog | undefined> {
    this.#index ??= this.#read('/openapi/v3').then((text) => JSON.parse(text).paths);
    const path = `${groupOf(apiVersion) ? 'apis' : 'api'}/${apiVersion}`;
    const url = own(await this.#index, path)?.serverRelativeURL;
    if (!url) return undefined;
    const fetchDocument = async (): Promise<Indexed> => {
      // A CRD that changed since the index was read answers with a redirect; the URL without a hash is always current.
      const text = await this.#read(url).catch((error: unknown) =>
        hasStatus(error, 301) ? this.#read(`/openapi/v3/${path}`) : Promise.reject(error),
      );
      return indexDocument(apiVersion, parseJson(text) as OpenApiDocument);
    };
    // The hash covers the content, so two clusters can share a document but never get each other's.
    return sharedCatalog(`openapi ${path}`, url, fetchDocument, toCatalog);
  }
}
