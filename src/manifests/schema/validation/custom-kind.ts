import { fieldsOf, isInt64, isObject, own, type JsonObject } from './json-value.ts';
import type { KindSchema } from './kind-schema.ts';
import { checkRootMetadata } from './metadata.ts';
import { storedField, storedResource } from './pruning.ts';
import type { Report } from './report.ts';
import { SchemaNode } from './schema-node.ts';
import { checkValue } from './value-rules.ts';

/** One served version of a CRD, as plain data. */
export interface CustomKindData {
  namespaced: boolean;
  schema: unknown;
  subresources?: unknown;
}

/** The scale subresource puts rules of its own on the fields that it names. */
function checkScale(object: JsonObject, scale: JsonObject, report: Report): void {
  for (const role of ['specReplicasPath', 'statusReplicasPath', 'labelSelectorPath']) {
    const path = scale[role];
    if (typeof path !== 'string') continue;
    const keys = path.replace(/^\./, '').split('.');
    let value: unknown = object;
    // A null on the way means that the field is absent; anything else but an object is an error.
    for (const key of keys) value = value == null ? undefined : isObject(value) ? own(value, key) : NaN;
    if (value === undefined) continue;
    if (role === 'labelSelectorPath') {
      if (typeof value !== 'string') report.add('TYPE', 'must be a string for the scale subresource', keys);
    } else if (!isInt64(value)) report.add('TYPE', 'must be an integer for the scale subresource', keys);
    else if (value < 0 || value >= 2 ** 31) report.add('BOUNDS', 'must be between 0 and 2147483647 replicas', keys);
  }
}

/** Follows the steps that the API server takes to create a custom resource. */
export function customKind({ namespaced, schema, subresources }: CustomKindData): KindSchema {
  const root = new SchemaNode(schema);
  const { status, scale } = fieldsOf(subresources);
  return {
    builtIn: false,
    check(input, report) {
      const object = storedResource(input, root, report);
      // A status that has its own subresource is dropped: after its unknown fields are found, before its rules apply.
      if (status) delete object.status;
      const metadata = checkRootMetadata(object.metadata, { namespaced, name: 'subdomain', maxName: 253 }, report);
      checkValue({ ...object, metadata }, root, report);
      if (isObject(scale)) checkScale(object, scale, report);
      const initialStatus = status
        ? storedField(undefined, root.property('status') ?? SchemaNode.none, report)
        : undefined;
      return initialStatus === undefined ? object : { ...object, status: initialStatus };
    },
  };
}
