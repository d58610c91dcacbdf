import { ConfigError } from '../../../api/errors.ts';
import { groupKind, type Resource } from '../../../api/kind.ts';
import { isKubernetesGroup, isLetterLabel } from '../../../api/names.ts';
import { type DefinedResource, isDefinedResource, type PrinterColumn } from '../../../api/resource.ts';
import type {
  CustomResourceConversion,
  CustomResourceDefinitionSpec,
  CustomResourceDefinitionVersion,
} from '../../../kinds/generated/kinds.ts';
import type { JsonSchema } from '../json-schema.ts';
import { checkExtensions } from './constraints.ts';
import { inexpressible } from './source.ts';
import { structuralSchema } from './structural.ts';

export type CrdManifest = {
  apiVersion: 'apiextensions.k8s.io/v1';
  kind: 'CustomResourceDefinition';
  metadata: { name: string; labels?: Record<string, string>; annotations?: Record<string, string> };
  spec: CustomResourceDefinitionSpec;
};

export interface CrdOptions {
  /** How the server converts between versions. By default it changes only `apiVersion`. */
  conversion?: CustomResourceConversion;
}

const CONDITIONS: JsonSchema = {
  type: 'array',
  description: 'The latest observations of the state of this object.',
  'x-kubernetes-list-type': 'map',
  'x-kubernetes-list-map-keys': ['type'],
  items: {
    type: 'object',
    required: ['type', 'status', 'reason', 'message', 'lastTransitionTime'],
    properties: {
      type: { type: 'string' },
      status: { type: 'string', enum: ['True', 'False', 'Unknown'] },
      reason: { type: 'string' },
      message: { type: 'string' },
      lastTransitionTime: { type: 'string', format: 'date-time' },
      observedGeneration: { type: 'integer', format: 'int64', minimum: 0 },
    },
  },
};
const AGE: PrinterColumn = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' };
const COLUMN_TYPES = new Set(['string', 'integer', 'number', 'boolean']);
const PLAIN_PATH = /^(\.[\w-]+)+$/;

/** The CRD of a resource and of its `otherVersions`. Throws a `ConfigError` for a schema that a CRD cannot express. */
export function customResourceDefinition(resource: Resource<unknown>, options: CrdOptions = {}): CrdManifest {
  if (!isDefinedResource(resource)) {
    throw new ConfigError(`${groupKind(resource)} has no spec or status schema, so no CRD can be made from it`);
  }
  const { group, kind, plural, scope, definition } = resource;
  const { singular = kind.toLowerCase(), shortNames, categories, metadata, otherVersions = [] } = definition;
  for (const name of [singular, ...(shortNames ?? []), ...(categories ?? [])]) {
    if (!isLetterLabel(name)) throw new ConfigError(`${kind}: '${name}' must be a lower-case name`);
  }
  if (isKubernetesGroup(group) && !metadata?.annotations?.['api-approved.kubernetes.io']) {
    throw new ConfigError(`${kind}: the group ${group} belongs to Kubernetes. Use a domain of your own`);
  }
  const manifest = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}`, ...metadata },
    spec: {
      group,
      names: { kind, listKind: `${kind}List`, plural, singular, shortNames, categories },
      scope,
      versions: [resource, ...otherVersions].map((version) => crdVersion(version, version === resource)),
      conversion: options.conversion,
    },
  };
  // A private copy without the fields that were left undefined.
  return JSON.parse(JSON.stringify(manifest)) as CrdManifest;
}

function crdVersion(resource: DefinedResource<unknown>, storage: boolean): CustomResourceDefinitionVersion {
  const { served = true, deprecated, scale, status, printerColumns, selectableFields } = resource.definition;
  const where = `${resource.kind} ${resource.version}: `;
  const root = rootSchema(resource, where);
  const expectField = (option: string, path: string, under: string[], types: string[]): void => {
    const field = PLAIN_PATH.test(path) && under.includes(path.split('.')[1]) ? fieldAt(root, path) : undefined;
    if (!field?.type || !types.includes(field.type)) {
      throw new ConfigError(
        `${where}${option} '${path}' must name a field of type ${types.join(' or ')} under .${under.join(' or .')}`,
      );
    }
  };
  if (scale) {
    expectField('scale.specReplicasPath', scale.specReplicasPath, ['spec'], ['integer']);
    expectField('scale.statusReplicasPath', scale.statusReplicasPath, ['status'], ['integer']);
    if (scale.labelSelectorPath)
      expectField('scale.labelSelectorPath', scale.labelSelectorPath, ['spec', 'status'], ['string']);
  }
  for (const path of selectableFields ?? [])
    expectField('the selectable field', path, ['spec', 'status'], ['string', 'integer', 'boolean']);

  // kubectl shows the age only while a kind has no columns of its own.
  const columns =
    printerColumns?.length && !printerColumns.some(({ name }) => name.toLowerCase() === 'age')
      ? [...printerColumns, AGE]
      : printerColumns;
  return {
    name: resource.version,
    served,
    storage,
    deprecated: deprecated ? true : undefined,
    deprecationWarning: typeof deprecated === 'string' && deprecated ? deprecated : undefined,
    subresources: (status ?? scale) && { status: status && {}, scale },
    additionalPrinterColumns: columns?.map((column) => ({ ...column, type: columnType(column, root, where) })),
    selectableFields: selectableFields?.map((jsonPath) => ({ jsonPath })),
    schema: { openAPIV3Schema: root as NonNullable<CustomResourceDefinitionVersion['schema']>['openAPIV3Schema'] },
  };
}

function rootSchema({ definition }: DefinedResource<unknown>, where: string): JsonSchema {
  const properties: Record<string, JsonSchema> = {
    apiVersion: { type: 'string' },
    kind: { type: 'string' },
    metadata: { type: 'object' },
  };
  const root: JsonSchema = { type: 'object', description: definition.description, properties };
  if (definition.spec) {
    const spec = structuralSchema(definition.spec, `${where}spec`);
    // The type promises a spec, so the server must either demand one or fill one in.
    const mayBeEmpty = !(
      spec.required ??
      spec.minProperties ??
      spec.anyOf ??
      spec.oneOf ??
      spec.allOf ??
      spec.not ??
      spec['x-kubernetes-validations']
    );
    if (spec.type === 'object' && mayBeEmpty) spec.default ??= {};
    if (spec.default === undefined) root.required = ['spec'];
    properties.spec = spec;
  }
  if (definition.status) {
    // A failed run may write a condition and nothing else, which required fields would make the server refuse.
    const { required: _, ...status } = structuralSchema(definition.status, `${where}status`);
    if (status.type !== 'object' || status.additionalProperties || status.anyOf || status.oneOf) {
      throw inexpressible(
        `${where}status`,
        'it must be one object with named fields, since it also holds the conditions',
      );
    }
    properties.status = { ...status, properties: { ...status.properties, conditions: CONDITIONS } };
  }
  if (definition.rules?.length) root['x-kubernetes-validations'] = [...definition.rules];
  checkExtensions(root, `${where}rules`);
  return root;
}

/** `{}` where the schema leaves the field open. */
function fieldAt(root: JsonSchema, path: string): JsonSchema | undefined {
  let schema: JsonSchema | undefined = root;
  for (const name of path.split('.').slice(1)) {
    const parent: JsonSchema = schema;
    const values = typeof parent.additionalProperties === 'object' ? parent.additionalProperties : undefined;
    schema = parent.properties?.[name] ?? values;
    if (!schema) return parent['x-kubernetes-preserve-unknown-fields'] ? {} : undefined;
  }
  return schema;
}

function columnType({ name, jsonPath, type }: PrinterColumn, root: JsonSchema, where: string): string {
  if (!jsonPath.startsWith('.'))
    throw new ConfigError(`${where}the jsonPath of column '${name}' must start with a dot`);
  if (!PLAIN_PATH.test(jsonPath) || jsonPath.startsWith('.metadata.'))
    return type ?? (/Time(stamp)?$/.test(jsonPath) ? 'date' : 'string');
  const field = fieldAt(root, jsonPath);
  if (!field) throw new ConfigError(`${where}column '${name}' shows ${jsonPath}, which is not in the schema`);
  return (
    type ?? (field.format === 'date-time' ? 'date' : field.type && COLUMN_TYPES.has(field.type) ? field.type : 'string')
  );
}
