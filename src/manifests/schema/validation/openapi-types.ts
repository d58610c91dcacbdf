// Recovers Go types from the OpenAPI v3 that an API server publishes for them.
import type { JsonSchema } from '../json-schema.ts';
import type { Struct } from './go-types.ts';
import { own } from './json-value.ts';

/** Types with a decoder of their own, which their published schema describes only roughly. */
const DECODED: Record<string, string> = {
  'meta.v1.FieldsV1': 'any',
  'meta.v1.MicroTime': 'microTime',
  'meta.v1.Time': 'time',
  'apimachinery.pkg.api.resource.Quantity': 'quantity',
  'apimachinery.pkg.runtime.RawExtension': 'any',
  'apimachinery.pkg.util.intstr.IntOrString': 'intOrString',
};

/** `io.k8s.api.core.v1.Pod` is `core.v1.Pod`. */
export const typeName = (schemaName: string): string =>
  schemaName.replace(/^io\.k8s\.(api\.|[\w-]+\.pkg\.apis\.)?/, '');

function typeOf(schema: JsonSchema): string {
  const reference = schema.$ref ?? schema.allOf?.[0].$ref;
  if (reference) {
    const name = typeName(reference.slice(reference.lastIndexOf('/') + 1));
    return own(DECODED, name) ?? name;
  }
  if (schema.items) return `[]${typeOf(schema.items)}`;
  if (typeof schema.additionalProperties === 'object') return `{}${typeOf(schema.additionalProperties)}`;
  if (schema.type === 'integer') return schema.format === 'int32' ? 'int32' : 'int64';
  if (schema.type === 'string') return schema.format === 'byte' ? 'bytes' : 'string';
  return schema.type === 'boolean' || schema.type === 'number' ? schema.type : 'any';
}

/**
 * The struct with every rule that its schema declares. The server does not enforce them all: a RoleBinding may leave out
 * the "required" `roleRef.apiGroup`, and a container may repeat a name in the "map" `env`.
 */
export function declaredStruct(schema: JsonSchema): Required<Struct> | undefined {
  if (schema.type !== 'object' || schema.additionalProperties) return undefined;
  const struct: Required<Struct> = { fields: {}, required: [...(schema.required ?? [])], enums: {}, unique: {} };
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    struct.fields[name] = typeOf(field);
    const allowed = field.enum ?? field.items?.enum;
    if (allowed) struct.enums[name] = allowed as string[];
    const listType = field['x-kubernetes-list-type'];
    if (listType === 'set' || listType === 'map') struct.unique[name] = field['x-kubernetes-list-map-keys'] ?? [];
  }
  return struct;
}
