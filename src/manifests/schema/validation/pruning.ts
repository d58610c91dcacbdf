// What the API server does to a custom resource before it validates it: it removes unknown fields, and nulls where the
// schema allows none, and fills in defaults. The input is left as it is.
import { setKey } from '../../patch/json.ts';
import { reportType, reportUnknown } from './common-checks.ts';
import { isObject, own, type JsonObject } from './json-value.ts';
import { decodeMetadata } from './metadata.ts';
import type { Report } from './report.ts';
import { SchemaNode } from './schema-node.ts';

/** Which unknown fields stay: none, those of this object or of this list's items, or those at any depth. */
type Keep = 'none' | 'here' | 'all';

const RESOURCE_FIELDS = ['apiVersion', 'kind', 'metadata'];

/** A field's value as it is stored, or undefined if the field is left out. */
export function storedField(value: unknown, node: SchemaNode, report: Report, keep: Keep = 'none'): unknown {
  if (value !== undefined && (value !== null || node.nullable)) return stored(value, node, report, keep);
  return node.default === undefined ? undefined : stored(structuredClone(node.default), node, report, 'all');
}

function stored(value: unknown, node: SchemaNode, report: Report, inherited: Keep): unknown {
  if (typeof value !== 'object' || value === null) return value;
  const keep = inherited === 'none' && node.preservesUnknown ? 'here' : inherited;
  if (keep !== 'none' && node === SchemaNode.none) return value;
  if (isObject(value)) return storedObject(value, node, report, keep, node.embedded);
  return (value as unknown[]).map((item, index) => {
    report.enter(index);
    const result = storedField(item, node.items, report, keep) ?? null;
    report.leave();
    return result;
  });
}

/** A resource's own fields are decoded as built-in types are. A schema can only drop nulls before that and add defaults. */
function storedReserved(key: string, value: unknown, node: SchemaNode, report: Report): unknown {
  const given = storedField(value, node, report, 'all');
  if (given === undefined) return undefined;
  if (key === 'metadata') return stored(decodeMetadata(given, report), node, report, 'all');
  if (typeof value !== 'string') reportType(report, 'a string', value);
  return given;
}

function storedObject(object: JsonObject, node: SchemaNode, report: Report, keep: Keep, resource: boolean): JsonObject {
  const result: JsonObject = {};
  const below = keep === 'all' ? keep : 'none';
  for (const key of Object.keys(object)) {
    let value = object[key];
    if (value === undefined) continue;
    const field = node.field(key);
    const reserved = resource && RESOURCE_FIELDS.includes(key);
    if (field || reserved) {
      report.enter(key);
      if (reserved) value = storedReserved(key, value, field ?? SchemaNode.none, report);
      else value = storedField(value, field!, report, below);
      report.leave();
    } else if (keep === 'none') {
      reportUnknown(report, key, resource ? [...node.fieldNames, ...RESOURCE_FIELDS] : node.fieldNames);
      continue;
    }
    if (value !== undefined) setKey(result, key, value);
  }
  for (const key of node.defaulted) {
    if (own(result, key) === undefined) setKey(result, key, storedField(undefined, node.property(key)!, report));
  }
  return result;
}

export const storedResource = (object: JsonObject, root: SchemaNode, report: Report): JsonObject =>
  storedObject(object, root, report, root.preservesUnknown ? 'here' : 'none', true);
