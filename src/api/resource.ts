import type { StandardJSONSchemaV1 } from '@standard-schema/spec';
import { ConfigError } from './errors.ts';
import type { Resource } from './kind.ts';
import { isDnsSubdomain, isLetterLabel } from './names.ts';
import type { Condition, KubeObject, ObjectMeta, Unstructured } from './object.ts';
import { checkOptions } from './options.ts';

type Scope = Resource['scope'];

export interface ResourceNames<S extends Scope = Scope, Name extends string = string> {
  /** Empty for the core group. */
  group: string;
  version: string;
  kind: Name;
  /** The lower-case name in URLs and RBAC rules. */
  plural: string;
  /** `'Namespaced'` by default. */
  scope?: S;
}

export interface PrinterColumn {
  name: string;
  /** Such as `.status.readyReplicas`. */
  jsonPath: string;
  /** By default, the type of the field. */
  type?: 'string' | 'integer' | 'number' | 'boolean' | 'date';
  format?: string;
  description?: string;
  /** Above 0, the column is shown only by `kubectl get -o wide`. */
  priority?: number;
}

/** A CEL rule, which the API server checks on every write. */
export interface ValidationRule {
  rule: string;
  message?: string;
  messageExpression?: string;
  reason?: 'FieldValueInvalid' | 'FieldValueForbidden' | 'FieldValueRequired' | 'FieldValueDuplicate';
  fieldPath?: string;
  optionalOldSelf?: boolean;
}

export interface ResourceDefinition<
  Spec = StandardJSONSchemaV1,
  Status = StandardJSONSchemaV1,
  S extends Scope = Scope,
  Name extends string = string,
> extends ResourceNames<S, Name> {
  spec?: Spec;
  /** Turns on the status subresource, and adds `conditions`. */
  status?: Status;
  description?: string;
  singular?: string;
  shortNames?: readonly string[];
  categories?: readonly string[];
  /** Labels and annotations of the CRD itself. */
  metadata?: { labels?: Record<string, string>; annotations?: Record<string, string> };
  /** CEL rules over the whole object. */
  rules?: readonly ValidationRule[];
  printerColumns?: readonly PrinterColumn[];
  /** Paths such as `.spec.color` that field selectors may use. */
  selectableFields?: readonly string[];
  scale?: { specReplicasPath: string; statusReplicasPath: string; labelSelectorPath?: string };
  /** The kind's other versions. The version that lists them is the one that the server stores. */
  otherVersions?: readonly DefinedResource<unknown>[];
  /** `true` by default. */
  served?: boolean;
  /** A string is the warning that clients get. */
  deprecated?: boolean | string;
}

/** A kind that is defined here, so that a CRD can be made from it. */
export interface DefinedResource<T = Unstructured, Name extends string = string> extends Resource<T, Name> {
  /** Not enumerable: the rest of a resource is plain data, which can be logged and can cross threads. */
  readonly definition: ResourceDefinition;
}

/** The metadata of a stored object of a namespaced kind. */
export interface NamespacedMeta extends ObjectMeta {
  namespace: string;
}

type Flat<T> = { [Field in keyof T]: T[Field] } & {};
type Output<Schema extends StandardJSONSchemaV1> = StandardJSONSchemaV1.InferOutput<Schema>;

/** Status is written a part at a time, so each of its fields is optional. */
type CustomObject<Spec, Status, S extends Scope> = Flat<
  {
    apiVersion: string;
    kind: string;
    metadata: S extends 'Cluster' ? ObjectMeta : NamespacedMeta;
  } & (Spec extends StandardJSONSchemaV1 ? { spec: Output<Spec> } : unknown) &
    (Status extends StandardJSONSchemaV1
      ? { status?: Flat<Partial<Omit<Output<Status>, 'conditions'>> & { conditions?: Condition[] }> }
      : unknown)
>;

/** What each of the names must be. */
const NAME_RULES: [keyof ResourceNames, (name: string) => boolean, string][] = [
  ['group', (name) => name === '' || isDnsSubdomain(name), "a lower-case domain such as 'example.com'"],
  ['version', isLetterLabel, "a lower-case name such as 'v1'"],
  ['kind', (name) => /^[A-Za-z]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?$/.test(name), "a name such as 'Website'"],
  ['plural', isLetterLabel, "a lower-case name such as 'websites'"],
  ['scope', (name) => name === 'Namespaced' || name === 'Cluster', "'Namespaced' or 'Cluster'"],
];
const NAME_OPTIONS = { group: 'any', version: 'any', kind: 'any', plural: 'any', scope: 'any' } as const;
const CRD_OPTIONS = {
  // Some libraries' schemas are functions.
  spec: 'any',
  status: 'any',
  description: 'string',
  singular: 'string',
  shortNames: 'list',
  categories: 'list',
  metadata: 'object',
  rules: 'list',
  printerColumns: 'list',
  selectableFields: 'list',
  scale: 'object',
  otherVersions: 'list',
  served: 'boolean',
  deprecated: 'any',
} as const;

/** Defines a custom kind. Its schemas give the type of its objects and its CRD. */
export function defineResource<
  Spec extends StandardJSONSchemaV1 | undefined = undefined,
  Status extends StandardJSONSchemaV1 | undefined = undefined,
  S extends Scope = 'Namespaced',
  Name extends string = string,
>(
  definition: ResourceDefinition<Spec, Status, S, Name> & ({ spec: object } | { status: object }),
): DefinedResource<CustomObject<Spec, Status, S>, Name>;
/** Names a kind that someone else defined. `T` may leave out `apiVersion`, `kind` and `metadata`. */
export function defineResource<T extends object = Unstructured, Name extends string = string>(
  names: ResourceNames<Scope, Name>,
): Resource<T extends KubeObject ? T : KubeObject & T, Name>;
export function defineResource(definition: ResourceDefinition): Resource<unknown> {
  const { group, version, kind, plural, scope = 'Namespaced' } = definition;
  const what = `defineResource(${kind})`;
  const refuse = (problem: string): never => {
    throw new ConfigError(`${what}: ${problem}`);
  };
  checkOptions(what, definition, { ...NAME_OPTIONS, ...CRD_OPTIONS });
  const resource = { apiVersion: group ? `${group}/${version}` : version, kind, group, version, plural, scope };
  for (const [option, isValid, expected] of NAME_RULES) {
    const value: unknown = resource[option];
    if (typeof value !== 'string' || !isValid(value))
      refuse(`${option} must be ${expected}, not ${JSON.stringify(value)}`);
  }

  if (definition.spec === undefined && definition.status === undefined) {
    const option = Object.keys(definition).find((name) => name in CRD_OPTIONS);
    if (option) refuse(`'${option}' describes a CRD, which needs a spec or status schema`);
    return Object.freeze(resource);
  }

  if (!group.includes('.')) refuse(`the group of a custom kind needs a dot, as in 'example.com'`);
  for (const part of ['spec', 'status'] as const) {
    // `in` does not run the getter behind which a library may build its converter.
    const standard: object | undefined = definition[part]?.['~standard'];
    if (definition[part] !== undefined && !(standard && 'jsonSchema' in standard)) {
      refuse(`${part} must be a schema from a Standard JSON Schema library, such as zod 4.2 or later`);
    }
  }
  const versions = new Set([version]);
  for (const other of definition.otherVersions ?? []) {
    if (!isDefinedResource(other)) refuse('each of otherVersions must come from defineResource, with a schema');
    for (const option of ['group', 'kind', 'plural', 'scope'] as const) {
      if (other[option] !== resource[option])
        refuse(`version ${other.version} has another ${option}: '${other[option]}'`);
    }
    if (other.definition.otherVersions?.length)
      refuse(`only the stored version lists otherVersions, but ${other.version} does too`);
    if (versions.has(other.version)) refuse(`version ${other.version} is listed twice`);
    versions.add(other.version);
  }
  return Object.freeze(Object.defineProperty(resource, 'definition', { value: definition }));
}

export function isDefinedResource(value: unknown): value is DefinedResource<unknown> {
  return typeof value === 'object' && value !== null && 'definition' in value && 'plural' in value;
}
