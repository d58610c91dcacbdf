import { messageOf } from '../../../api/errors.ts';
import type { JsonSchema } from '../json-schema.ts';
import { compileRe2 } from '../re2.ts';
import { inexpressible, type Source } from './source.ts';

/** The keywords that restrict a value and that a CRD spells as JSON Schema does. */
const PLAIN = [
  'minimum',
  'maximum',
  'multipleOf',
  'minLength',
  'maxLength',
  'minItems',
  'maxItems',
  'minProperties',
  'maxProperties',
  'enum',
] as const;

/** All that a CRD allows below `allOf`, `anyOf`, `oneOf` and `not`, apart from `properties` and `items`. */
export const VALUE_KEYWORDS: ReadonlySet<string> = new Set([
  ...PLAIN,
  'exclusiveMinimum',
  'exclusiveMaximum',
  'pattern',
  'format',
  'required',
  'allOf',
  'anyOf',
  'oneOf',
  'not',
]);

/** The formats that the API server knows. It ignores any other, and Kubernetes 1.34 also the two `k8s-` ones. */
const FORMATS = new Set(
  `bsonobjectid uri email hostname ipv4 ipv6 cidr mac uuid uuid3 uuid4 uuid5 isbn isbn10 isbn13 creditcard ssn hexcolor
   rgbcolor byte password date duration datetime date-time k8s-short-name k8s-long-name int32 int64 float double`.split(
    /\s+/,
  ),
);
/** Libraries describe these with look-aheads, and the server's own check means the same. */
const FORMATS_WITHOUT_PATTERN = new Set(['hostname', 'email']);

/** Throws if RE2, which the server uses, has no such expression. */
function toRe2(pattern: string): string {
  const translated = pattern.replace(/\\(?:u([\da-fA-F]{4})|u\{([\da-fA-F]+)\}|.)/gs, (escape, short, long) =>
    (short ?? long) ? `\\x{${short ?? long}}` : escape,
  );
  compileRe2(translated);
  return translated;
}

export function valueConstraints(source: Source, path: string): JsonSchema {
  const schema: JsonSchema = Object.fromEntries(PLAIN.filter((key) => key in source).map((key) => [key, source[key]]));
  if ('const' in source) schema.enum = [source.const];
  const { exclusiveMinimum, exclusiveMaximum, pattern, format } = source;
  if (typeof exclusiveMinimum === 'number' && exclusiveMinimum >= (schema.minimum ?? -Infinity)) {
    Object.assign(schema, { minimum: exclusiveMinimum, exclusiveMinimum: true });
  }
  if (typeof exclusiveMaximum === 'number' && exclusiveMaximum <= (schema.maximum ?? Infinity)) {
    Object.assign(schema, { maximum: exclusiveMaximum, exclusiveMaximum: true });
  }
  if (typeof pattern === 'string') {
    try {
      schema.pattern = toRe2(pattern);
    } catch (error) {
      if (!FORMATS_WITHOUT_PATTERN.has(format as string)) {
        throw inexpressible(
          path,
          `the API server's patterns are RE2, which has no look-around or back-reference (${messageOf(error)})`,
        );
      }
    }
  }
  if (typeof format === 'string') {
    if (FORMATS.has(format)) schema.format = format;
    else if (!pattern && !source.allOf)
      throw inexpressible(path, `the API server cannot check the format '${format}'. Use a pattern`);
  }
  if (source.not !== undefined) {
    const keywords = Object.keys(source.not as Source);
    if (keywords.length === 0) throw inexpressible(path, 'no value is valid');
    const refused = keywords.find((keyword) => !VALUE_KEYWORDS.has(keyword));
    if (refused) throw inexpressible(path, `'${refused}' is not allowed below 'not'`);
    schema.not = source.not as JsonSchema;
  }
  return schema;
}

/** A schema without its types, defaults and extensions: the form that may stand below `anyOf`. */
export function withoutStructure(schema: JsonSchema): JsonSchema {
  const checks: JsonSchema = Object.fromEntries(Object.entries(schema).filter(([key]) => VALUE_KEYWORDS.has(key)));
  // Without a type beside it, a number's format makes the server refuse every number.
  if (schema.type !== 'string') delete checks.format;
  if (schema.items) checks.items = withoutStructure(schema.items);
  if (schema.properties) {
    checks.properties = Object.fromEntries(
      Object.entries(schema.properties).map(([name, field]) => [name, withoutStructure(field)]),
    );
  }
  return checks;
}

export const isScalar = (schema: JsonSchema): boolean =>
  schema.type ? schema.type !== 'object' && schema.type !== 'array' : schema['x-kubernetes-int-or-string'] === true;

/** The server's rules for the `x-kubernetes-` keywords, checked here so that the error names the author's field. */
export function checkExtensions(schema: JsonSchema, path: string): void {
  const refuse = (problem: string): never => {
    throw inexpressible(path, problem);
  };
  const { type, items = {} } = schema;
  const listType = schema['x-kubernetes-list-type'];
  const keys = schema['x-kubernetes-list-map-keys'];
  const mapType = schema['x-kubernetes-map-type'];
  if (listType !== undefined) {
    if (type !== 'array') refuse('only an array has an x-kubernetes-list-type');
    if (!['atomic', 'set', 'map'].includes(listType)) refuse("x-kubernetes-list-type must be 'atomic', 'set' or 'map'");
    if (listType !== 'atomic' && items.nullable) refuse(`the items of a ${listType} cannot be null`);
  }
  if (listType === 'set') {
    if (items.type === 'object' && items['x-kubernetes-map-type'] !== 'atomic')
      refuse("objects in a set need x-kubernetes-map-type 'atomic'");
    if ((items['x-kubernetes-list-type'] ?? 'atomic') !== 'atomic') refuse('lists in a set must be atomic');
  }
  if ((listType === 'map') !== (Array.isArray(keys) && keys.length > 0)) {
    refuse("x-kubernetes-list-type 'map' and a list of x-kubernetes-list-map-keys go together");
  }
  for (const [index, key] of (keys ?? []).entries()) {
    const field = items.properties?.[key] ?? refuse(`the map key '${key}' is not a field of its items`);
    if (keys?.indexOf(key) !== index) refuse(`the map key '${key}' is listed twice`);
    if (!isScalar(field) || field.nullable) refuse(`the map key '${key}' must be a string, a number or a boolean`);
    if (field.default === undefined && !items.required?.includes(key))
      refuse(`the map key '${key}' must be required or have a default`);
  }
  if (mapType !== undefined && (type !== 'object' || !['atomic', 'granular'].includes(mapType))) {
    refuse("x-kubernetes-map-type must be 'atomic' or 'granular', on an object");
  }
  if (
    schema['x-kubernetes-embedded-resource'] &&
    !(type === 'object' && (schema.properties || schema['x-kubernetes-preserve-unknown-fields']))
  ) {
    refuse('an embedded resource must be an object that has fields or keeps unknown ones');
  }
  const rules = schema['x-kubernetes-validations'];
  if (rules === undefined) return;
  if (!Array.isArray(rules) || rules.some((each) => typeof each?.rule !== 'string' || !each.rule.trim())) {
    refuse("CEL rules are a list such as [{ rule: 'self.min <= self.max', message: '...' }]");
  }
  if (!type && !schema['x-kubernetes-int-or-string']) refuse('CEL rules need a value of a known type');
}
