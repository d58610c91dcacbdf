// What kustomize takes from an OpenAPI v2 document: which lists merge and by what, and which kinds have a namespace.

/** The part of a JSON schema that a strategic merge patch needs. */
export interface MergeType {
  /** The name of a definition that stands in for this one. */
  ref?: string;
  fields?: Record<string, MergeType>;
  /** The type of the keys that are not among `fields`. */
  values?: MergeType;
  items?: MergeType;
  /** For a list that is merged, not replaced: the keys that identify an item, or none if the items are scalars. */
  mergeKeys?: string[];
}

export interface MergeTable {
  definitions: Record<string, MergeType>;
  /** The definition for each `typeKey`. */
  kinds: Record<string, string>;
}

/** Whether each `typeKey` is namespaced. */
export type ScopeTable = Record<string, boolean>;

export const typeKey = (apiVersion: string, kind: string): string => `${apiVersion} ${kind}`;

type Json = Record<string, unknown>;

const objectOf = (value: unknown): Json => (typeof value === 'object' && value !== null ? (value as Json) : {});

function keyOfExtension(extension: unknown): string {
  const { group, version, kind } = objectOf(extension) as Record<string, string | undefined>;
  return typeKey(group ? `${group}/${version}` : `${version}`, `${kind}`);
}

const MAX_DEPTH = 500;

function mergeTypeOf(value: unknown, depth: number): MergeType {
  const schema = depth > MAX_DEPTH ? {} : objectOf(value);
  if (typeof schema.$ref === 'string')
    return {
      ref: schema.$ref
        .replace(/^#\/definitions\//, '')
        .replaceAll('~1', '/')
        .replaceAll('~0', '~'),
    };
  const type: MergeType = {};
  if (schema.properties) type.fields = mergeTypesOf(schema.properties, depth + 1);
  if (typeof schema.additionalProperties === 'object')
    type.values = mergeTypeOf(schema.additionalProperties, depth + 1);
  if (schema.items && String(schema.type) === 'array') type.items = mergeTypeOf(schema.items, depth + 1);
  const strategy = schema['x-kubernetes-patch-strategy'];
  if (typeof strategy === 'string' && strategy.split(',').includes('merge')) {
    type.mergeKeys = [schema['x-kubernetes-list-map-keys'] ?? schema['x-kubernetes-patch-merge-key'] ?? []]
      .flat()
      .map(String);
  }
  return type;
}

const mergeTypesOf = (schemas: unknown, depth: number): Record<string, MergeType> =>
  Object.fromEntries(Object.entries(objectOf(schemas)).map(([name, schema]) => [name, mergeTypeOf(schema, depth)]));

export function compileOpenApi(document: Json): { merges: MergeTable; scopes: ScopeTable } {
  const kinds: MergeTable['kinds'] = {};
  for (const [name, schema] of Object.entries(objectOf(document.definitions))) {
    const extensions = objectOf(schema)['x-kubernetes-group-version-kind'];
    if (Array.isArray(extensions)) for (const extension of extensions) kinds[keyOfExtension(extension)] = name;
  }
  const scopes: ScopeTable = {};
  for (const [path, operations] of Object.entries(objectOf(document.paths))) {
    const extension = objectOf(objectOf(operations).get)['x-kubernetes-group-version-kind'];
    if (extension && !Array.isArray(extension))
      scopes[keyOfExtension(extension)] ||= path.includes('namespaces/{namespace}');
  }
  return { merges: { definitions: mergeTypesOf(document.definitions, 0), kinds }, scopes };
}
