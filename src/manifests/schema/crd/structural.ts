// Rewrites JSON Schema into the structural subset that a CRD allows. Whatever would change its meaning is an error.
import { isDeepStrictEqual } from 'node:util';
import type { StandardJSONSchemaV1 } from '@standard-schema/spec';
import type { JsonSchema } from '../json-schema.ts';
import { checkExtensions, isScalar, VALUE_KEYWORDS, valueConstraints } from './constraints.ts';
import { inexpressible, PROBLEM, REFINED, type Source, sourceOf } from './source.ts';
import { mergeVariants } from './union.ts';

const PRESERVE = 'x-kubernetes-preserve-unknown-fields';
const EXTENSIONS = new Set([
  PRESERVE,
  'x-kubernetes-int-or-string',
  'x-kubernetes-embedded-resource',
  'x-kubernetes-list-type',
  'x-kubernetes-list-map-keys',
  'x-kubernetes-map-type',
  'x-kubernetes-validations',
]);
/** These belong to a field as a whole, and not to each variant of its union. */
const isAnnotation = (key: string): boolean =>
  ['title', 'description', 'default'].includes(key) || key.startsWith('x-');
const UNSUPPORTED = [
  'if',
  'contains',
  'patternProperties',
  'dependentRequired',
  'dependentSchemas',
  'unevaluatedProperties',
  'unevaluatedItems',
  '$dynamicRef',
];
const JSON_TYPES = ['string', 'number', 'boolean', 'array', 'object'];
/** References are written out in full, which can multiply a schema. etcd could not store a CRD with this many fields. */
const MAX_NODES = 100_000;

export function structuralSchema(schema: StandardJSONSchemaV1, path: string): JsonSchema {
  const root = sourceOf(schema, path);
  return new Translation(root).field(root, path, []);
}

const asSource = (value: unknown): Source =>
  value === false ? { not: {} } : value === true ? {} : ((value ?? {}) as Source);
const select = (source: Source, keep: (key: string) => boolean): Source =>
  Object.fromEntries(Object.entries(source).filter(([key]) => keep(key)));

function typeOf(value: unknown): string {
  if (Number.isInteger(value)) return 'integer';
  return value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
}

/** The variants of a node, in whichever way it lists them. */
function variantsOf(source: Source): Source[] | undefined {
  const junctor = source.oneOf ? 'oneOf' : 'anyOf';
  if (source[junctor]) {
    const shared = select(source, (key) => key !== junctor);
    return (source[junctor] as unknown[]).map((variant) => ({ allOf: [shared, variant] }));
  }
  const values = 'const' in source ? [source.const] : (source.enum as unknown[] | undefined);
  const types = values ? [...new Set(values.map(typeOf))] : source.type;
  if (!Array.isArray(types) || (values && types.length === 1 && types[0] === source.type)) return undefined;
  const rest = select(source, (key) => key !== 'const' && key !== 'enum');
  return types.map((type) => ({
    ...rest,
    type,
    ...(values && { enum: values.filter((value) => typeOf(value) === type) }),
  }));
}

/** Any JSON value, which libraries spell as a union of all types that refers to itself. */
function isAnyJson(source: Source): boolean {
  const isOpen = (child: unknown): boolean => Object.keys(asSource(child)).every((key) => key === '$ref');
  const open = ((source.anyOf ?? []) as Source[]).filter(
    ({ type: _type, propertyNames: _names, items, additionalProperties, ...rest }) =>
      Object.keys(rest).length === 0 && isOpen(items) && isOpen(additionalProperties),
  );
  return JSON_TYPES.every((type) => open.some((variant) => variant.type === type));
}

class Translation {
  readonly #root: Source;
  readonly #closed = new WeakSet<object>();
  #nodes = 0;

  constructor(root: Source) {
    this.#root = root;
  }

  field(node: unknown, path: string, outerRefs: readonly string[]): JsonSchema {
    const schema = this.#translate(node, path, outerRefs);
    if (schema.type === 'null') throw inexpressible(path, 'it can only be null');
    return schema;
  }

  /** `outerRefs` are the references that lead here: meeting one again is recursion. */
  #translate(node: unknown, path: string, outerRefs: readonly string[]): JsonSchema {
    if (++this.#nodes > MAX_NODES) throw inexpressible(path, `the schema has more than ${MAX_NODES} fields`);
    const refs = [...outerRefs];
    const source = this.#flatten(asSource(node), path, outerRefs, refs);
    if (source[PROBLEM]) throw inexpressible(path, source[PROBLEM] as string);
    if (source[REFINED] && !source['x-kubernetes-validations']) {
      throw inexpressible(
        path,
        "the API server cannot run refine(). State the check in CEL: .meta({ 'x-kubernetes-validations': [{ rule }] })",
      );
    }
    const refused = Object.keys(source).find(
      (key) => UNSUPPORTED.includes(key) || (/^x-k(ube|8s)/.test(key) && key !== REFINED && !EXTENSIONS.has(key)),
    );
    if (refused) throw inexpressible(path, `CRDs have no keyword '${refused}'`);
    if (source.default === null)
      throw inexpressible(path, 'the API server cannot default a field to null. Make it optional');

    const annotations = select(source, (key) => isAnnotation(key) && (EXTENSIONS.has(key) || !key.startsWith('x-')));
    if (annotations[PRESERVE] === false) delete annotations[PRESERVE];
    const isIntOrString =
      annotations['x-kubernetes-int-or-string'] === true && !source.anyOf && !Array.isArray(source.type);
    const value = select(source, (key) => !isAnnotation(key));
    const schema = isIntOrString ? valueConstraints(value, path) : this.#value(value, path, refs);
    const rules = schema['x-kubernetes-validations'];
    Object.assign(schema, annotations);
    if (rules && rules !== schema['x-kubernetes-validations']) {
      schema['x-kubernetes-validations'] = rules.concat(schema['x-kubernetes-validations'] ?? []);
    }
    checkExtensions(schema, path);
    return schema;
  }

  /** One node that says what `source` and all that it refers to say. The references followed are added to `refs`. */
  #flatten(source: Source, path: string, outerRefs: readonly string[], refs: string[]): Source {
    const { $ref, allOf = [], ...own } = source as Source & { $ref?: string; allOf?: unknown[] };
    const parts = allOf.map((part) => this.#flatten(asSource(part), path, outerRefs, refs));
    if ($ref !== undefined) {
      if (own[PRESERVE] === true) return own;
      if (outerRefs.includes($ref)) throw inexpressible(path, 'it is recursive. Use an unknown value where it repeats');
      refs.push($ref);
      parts.unshift(this.#flatten(this.#resolve($ref, path), path, [...outerRefs, $ref], refs));
    }
    return parts.reduce((merged, part) => intersect(merged, part, path), own);
  }

  #resolve(ref: string, path: string): Source {
    const [start, ...steps] = ref.split('/').map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
    const target = start === '#' ? steps.reduce<unknown>((node, step) => asSource(node)[step], this.#root) : undefined;
    if (target === undefined) throw inexpressible(path, `it refers to '${ref}', which is not in the schema`);
    return asSource(target);
  }

  #value(source: Source, path: string, refs: readonly string[]): JsonSchema {
    if (isAnyJson(source)) return { [PRESERVE]: true, nullable: true };
    const variants = variantsOf(source);
    if (variants) return this.#union(variants, source.oneOf ? 'oneOf' : 'anyOf', path, refs);

    const type = source.type as string | undefined;
    const schema: JsonSchema = {
      ...(type ? { type } : { [PRESERVE]: true, nullable: true }),
      ...valueConstraints(source, path),
    };
    if (source.allOf) schema.allOf = (source.allOf as Source[]).map((part) => valueConstraints(part, path));
    if (type === 'integer' && !schema.enum) {
      schema.format ??=
        (schema.minimum ?? -Infinity) >= -(2 ** 31) && schema.maximum === 2 ** 31 - 1 ? 'int32' : 'int64';
    }
    if (type === 'array') this.#array(source, schema, path, refs);
    if (type === 'object') this.#object(source, schema, path, refs);
    return schema;
  }

  #union(sources: Source[], junctor: 'anyOf' | 'oneOf', path: string, refs: readonly string[]): JsonSchema {
    const all = sources.map((variant) => this.#translate(variant, path, refs));
    const variants = all.filter(({ type }) => type !== 'null');
    if (all.length === 0) throw inexpressible(path, 'no value is valid');
    if (variants.length === 0) return { type: 'null' };
    const nullable = variants.length < all.length || variants.some((variant) => variant.nullable);
    for (const variant of variants) delete variant.nullable;
    const schema = mergeVariants(variants, junctor, path, this.#closed);
    if (!nullable) return schema;
    // The server holds null to an `enum`, even one that lists null, but not to what stands below `allOf`.
    const { enum: values, ...rest } = schema;
    return { ...rest, nullable, ...(values && { allOf: [...(rest.allOf ?? []), { enum: values }] }) };
  }

  #array(source: Source, schema: JsonSchema, path: string, refs: readonly string[]): void {
    const prefix = (source.prefixItems ?? []) as unknown[];
    const isClosed = source.items === false || (prefix.length > 0 && schema.maxItems === prefix.length);
    if (isClosed) schema.maxItems ??= prefix.length;
    const items = (isClosed ? prefix : [...prefix, source.items]).map((item) => this.field(item, `${path}[]`, refs));
    if (!items.every((item) => isDeepStrictEqual(item, items[0]))) {
      throw inexpressible(path, 'all items of a list share one schema, so a tuple of different ones must be an object');
    }
    schema.items = items[0] ?? { [PRESERVE]: true };
    if (!source.uniqueItems) return;
    if (!isScalar(schema.items)) throw inexpressible(path, "to keep objects unique, use x-kubernetes-list-type 'map'");
    schema['x-kubernetes-list-type'] = 'set';
  }

  #object(source: Source, schema: JsonSchema, path: string, refs: readonly string[]): void {
    let fields = Object.entries(asSource(source.properties));
    let rest = source.additionalProperties;
    const {
      type: _,
      enum: names,
      ...nameChecks
    } = this.field({ allOf: [{ type: 'string' }, source.propertyNames] }, `${path}{}`, refs);
    if (Object.keys(nameChecks).some((key) => VALUE_KEYWORDS.has(key))) {
      throw inexpressible(path, 'a schema cannot restrict the keys of a map. Use plain string keys and a CEL rule');
    }
    if (names && fields.length === 0) {
      fields = names.map((name) => [name as string, rest]);
      rest = false;
    }
    if (fields.length > 0) {
      schema.properties = Object.fromEntries(
        fields.map(([name, field]) => [name, this.field(field, `${path}.${name}`, refs)]),
      );
    }
    if ((source.required as string[] | undefined)?.length) schema.required = source.required as string[];

    // Says nothing of its fields, so pruning would empty it.
    if (rest === undefined && source.properties === undefined) rest = true;
    if (rest === false) this.#closed.add(schema);
    if (rest === false || rest === undefined) return;
    const values = this.field(rest, `${path}.*`, refs);
    if (isDeepStrictEqual(values, { [PRESERVE]: true, nullable: true })) schema[PRESERVE] = true;
    else if (fields.length > 0)
      throw inexpressible(path, 'an object has either named fields or typed values under any key, not both');
    else schema.additionalProperties = values;
  }
}

/** Both schemas at once. A check that both make in different ways stays in `allOf`. */
function intersect(first: Source, second: Source, path: string): Source {
  const merged = { ...first };
  for (const [key, value] of Object.entries(second)) {
    const own = merged[key];
    if (own === undefined) merged[key] = value;
    else if (isDeepStrictEqual(own, value)) continue;
    else if (['required', 'allOf', 'x-kubernetes-validations'].includes(key))
      merged[key] = [...new Set([own, value].flat())];
    else if (key === 'items') merged.items = { allOf: [own, value] };
    else if (key === 'properties') {
      const fields = new Map(Object.entries(own as Source));
      for (const [name, field] of Object.entries(value as Source))
        fields.set(name, fields.has(name) ? { allOf: [fields.get(name), field] } : field);
      merged.properties = Object.fromEntries(fields);
    } else if (key === 'anyOf' || key === 'oneOf') {
      merged[key] = (own as unknown[]).map((variant) => ({ allOf: [variant, { [key]: value }] }));
    } else if (key === 'type' && [own, value].every((type) => type === 'integer' || type === 'number'))
      merged.type = 'integer';
    else if (key === 'type' || key === 'additionalProperties' || key === 'prefixItems' || key === 'propertyNames') {
      throw inexpressible(path, `the parts of an intersection disagree on '${key}'`);
    } else if (VALUE_KEYWORDS.has(key) || key === 'const')
      merged.allOf = [...((merged.allOf ?? []) as Source[]), { [key]: value }];
  }
  return merged;
}
