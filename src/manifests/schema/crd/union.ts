// A structural schema gives each field one type, outside any `anyOf`. So a union becomes the merged structure of its
// variants, and an `anyOf` that holds only the value checks by which they differ.
import { isDeepStrictEqual } from 'node:util';
import type { JsonSchema } from '../json-schema.ts';
import { VALUE_KEYWORDS, withoutStructure } from './constraints.ts';
import { inexpressible } from './source.ts';

type Junctor = 'anyOf' | 'oneOf';

const allEqual = (values: unknown[]): boolean => values.every((value) => isDeepStrictEqual(value, values[0]));
const isNumeric = ({ type }: JsonSchema): boolean => type === 'integer' || type === 'number';
const hasOnly = (schema: JsonSchema, keywords: string[]): boolean =>
  Object.keys(schema).every((key) => !VALUE_KEYWORDS.has(key) || keywords.includes(key));

/** `closed` holds the object schemas that refuse unknown fields. */
export function mergeVariants(
  variants: JsonSchema[],
  junctor: Junctor,
  path: string,
  closed: WeakSet<object>,
): JsonSchema {
  if (allEqual(variants)) return variants[0];
  const types = [...new Set(variants.map(({ type }) => type))];
  if (types.length === 1 && types[0] !== undefined) return mergeSameType(variants, junctor, path, closed);
  if (variants.every(isNumeric) && variants.every((each) => each.type === 'number' || each.enum)) {
    return mergeSameType(
      variants.map((each) => ({ ...each, type: 'number', format: undefined })),
      junctor,
      path,
      closed,
    );
  }
  const isIntOrString = types.length === 2 && types.includes('integer') && types.includes('string');
  const values = variants.map((each) => each.enum ?? (each.type === 'boolean' ? [true, false] : undefined));
  if (values.every(Boolean) && variants.every((each) => hasOnly(each, ['enum', 'format']))) {
    const extension = isIntOrString ? 'x-kubernetes-int-or-string' : 'x-kubernetes-preserve-unknown-fields';
    return { [extension]: true, enum: [...new Set(values.flat())] };
  }
  if (isIntOrString) {
    const [integer, string] = ['integer', 'string'].map((type) =>
      mergeVariants(
        variants.filter((each) => each.type === type),
        junctor,
        path,
        closed,
      ),
    );
    return intOrString(integer, string, path);
  }
  throw inexpressible(
    path,
    `a field has one type or is an integer or a string, but this one is ${types.map((type) => type ?? 'anything').join(' or ')}`,
  );
}

/** Bounds apply only to numbers and patterns only to strings, so the two sets of checks can stand side by side. */
function intOrString(integer: JsonSchema, string: JsonSchema, path: string): JsonSchema {
  const { type: _integer, format: _width, ...bounds } = integer;
  const { type: _string, enum: words, ...text } = string;
  const isPlain =
    hasOnly(bounds, ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf']) &&
    hasOnly(text, words ? [] : ['pattern', 'minLength', 'maxLength']);
  if (!isPlain || bounds['x-kubernetes-validations'] || text['x-kubernetes-validations']) {
    throw inexpressible(
      path,
      'an integer or string can have bounds, lengths and one pattern. Put other checks in a CEL rule on the union',
    );
  }
  if (words) text.pattern = `^(${words.map((word) => String(word).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|')})$`;
  return { 'x-kubernetes-int-or-string': true, ...bounds, ...text };
}

function mergeSameType(variants: JsonSchema[], junctor: Junctor, path: string, closed: WeakSet<object>): JsonSchema {
  const merged: Record<string, unknown> = {};
  const branches: Record<string, unknown>[] = variants.map(() => ({}));
  for (const key of new Set(variants.flatMap((variant) => Object.keys(variant) as (keyof JsonSchema)[]))) {
    const values = variants.map((variant) => variant[key]);
    if (key === 'properties' || key === 'items') continue;
    if (allEqual(values)) merged[key] = values[0];
    else if (key === 'format' && variants[0].type !== 'string') continue;
    else if (VALUE_KEYWORDS.has(key))
      values.forEach((value, index) => value !== undefined && (branches[index][key] = value));
    else if (key !== 'description' && key !== 'title') {
      throw inexpressible(path, `the variants of a union cannot differ in '${key}'`);
    }
  }

  /** Merges one child of several variants. What a branch can say of it is only how its values are restricted. */
  const mergeChild = (children: JsonSchema[], childPath: string): JsonSchema => {
    if (!allEqual(children.map(({ type }) => type)))
      throw inexpressible(childPath, 'it has different types in the variants of a union');
    return mergeVariants(children, 'anyOf', childPath, closed);
  };
  if (merged.type === 'array') {
    const items = variants.map((variant) => variant.items ?? {});
    merged.items = mergeChild(items, `${path}[]`);
    if (!allEqual(items)) items.forEach((each, index) => (branches[index].items = withoutStructure(each)));
  }
  const fields: [string, JsonSchema][] = [];
  for (const name of new Set(variants.flatMap((variant) => Object.keys(variant.properties ?? {})))) {
    const own = variants.map(({ properties = {} }) => (Object.hasOwn(properties, name) ? properties[name] : undefined));
    const present = own.filter((field) => field !== undefined);
    const field = mergeChild(present, `${path}.${name}`);
    fields.push([name, field]);
    for (const [index, each] of own.entries()) {
      const branch: JsonSchema = branches[index];
      if (each && !allEqual(present)) branch.properties = { ...branch.properties, [name]: withoutStructure(each) };
      // The server fills in a default whichever variant an object is, so such a field cannot be forbidden.
      if (!each && closed.has(variants[index]) && field.default === undefined) {
        branch.not = { anyOf: [...(branch.not ? [branch.not] : []), { required: [name] }] };
      }
    }
  }
  if (fields.length > 0) merged.properties = Object.fromEntries(fields);

  if (branches.every((branch) => branch.enum && Object.keys(branch).length === 1)) {
    return { ...merged, enum: [...new Set(branches.flatMap((branch) => branch.enum))] };
  }
  if (junctor === 'anyOf' && branches.some((branch) => Object.keys(branch).length === 0)) return merged;
  const schema: JsonSchema = merged;
  return schema[junctor]
    ? { ...schema, allOf: [...(schema.allOf ?? []), { [junctor]: branches }] }
    : { ...schema, [junctor]: branches };
}
