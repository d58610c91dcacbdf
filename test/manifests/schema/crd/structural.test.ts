import { defineResource } from 'kubeloom';
import { customResourceDefinition } from 'kubeloom/manifests';
import { beforeAll, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { api, sharedCluster, uniqueName } from '../../../support/cluster.ts';

const group = `${uniqueName()}.example.com`;
const resourceWith = (spec) => defineResource({ group, version: 'v1', kind: 'Sample', plural: 'samples', spec });
const rule = (rule) => ({ 'x-kubernetes-validations': [{ rule }] });
const named = z.object({ a: z.string() }).meta({ id: 'Named' });
const port = z.object({ name: z.string(), port: z.int() });

/** A schema, and values on both sides of it. The library says which are valid. */
const AGREEING = {
  int: [z.int().positive().max(9), 0, 1, 9, 10, 1.5, '1'],
  safeInt: [z.int(), Number.MAX_SAFE_INTEGER, Number.MIN_SAFE_INTEGER, 2 ** 60],
  int32: [z.int32(), 2 ** 31 - 1, 2 ** 31],
  uint32: [z.uint32(), 2 ** 32 - 1, -1],
  number: [z.number().gt(0).lt(1), 0, 0.5, 1],
  multiple: [z.int().multipleOf(5), 10, 11],
  length: [z.string().min(2).max(3), 'a', 'ab', 'abcd'],
  pattern: [z.string().regex(/^a\/\u00e9\\u0041$/), 'a/é\\u0041', 'a/éA'],
  patterns: [z.string().startsWith('a').endsWith('z'), 'abz', 'ab', 'bz'],
  template: [z.templateLiteral([z.int(), 'px']), '3px', 'px'],
  email: [z.email(), 'a@example.com', 'a'],
  url: [z.url(), 'https://example.com/a', 'a b'],
  hostname: [z.hostname(), 'a.example.com', 'localhost', 'a_b c'],
  uuid: [z.uuid(), '9b2f6a1e-3c4d-4e5f-8a6b-7c8d9e0f1a2b', 'a'],
  time: [z.iso.datetime(), '2024-02-29T10:00:00Z', '2023-02-29T10:00:00Z'],
  date: [z.iso.date(), '2024-02-29', '2024'],
  base64: [z.base64(), '', 'YQ==', 'Y'],
  ip: [z.union([z.ipv4(), z.ipv6()]), '10.0.0.1', '::1', '10.0.0'],
  cidr: [z.cidrv4(), '10.0.0.0/8', '10.0.0.0'],
  enum: [z.enum(['a', 'b']), 'a', 'c'],
  literals: [z.union([z.literal('a'), z.literal('b')]), 'b', 'c'],
  numberLiterals: [z.literal([1, 2.5]), 1, 2.5, 2],
  mixedLiterals: [z.literal([1, 'a']), 1, 'a', 2, 'b'],
  flagOrWord: [z.union([z.boolean(), z.literal('auto')]), true, 'auto', false, 'on'],
  nullable: [z.string().min(1).nullable(), null, 'a', ''],
  nullableEnum: [z.enum(['a']).nullable(), null, 'a', 'b'],
  nullableObject: [port.nullable(), null, { name: 'a', port: 1 }, {}],
  intOrString: [z.union([z.int().min(1), z.string().regex(/^\d+%$/)]), 1, '5%', 0, 'x', true, 1.5],
  intOrWord: [z.union([z.int(), z.enum(['auto', 'a.b'])]), 3, 'auto', 'a.b', 'axb'],
  ranges: [z.union([z.int().max(1), z.int().min(10)]), 0, 5, 10],
  widths: [z.union([z.int32().positive(), z.literal(-2)]), 1, -2, -1],
  variantWidths: [
    z.union([z.object({ a: z.int32() }), z.object({ a: z.int(), b: z.int() })]),
    { a: 1 },
    { a: 2 ** 40 },
  ],
  unknown: [z.unknown(), 1, null, { a: [{ b: 1 }] }],
  json: [z.json(), 'a', { a: [null] }],
  loose: [z.looseObject({ a: z.int() }), { a: 1, b: { c: 2 } }, { b: 1 }],
  pruned: [z.object({ a: z.int() }), { a: 1, b: 2 }],
  record: [z.record(z.string(), z.int()), { a: 1 }, { a: 'b' }],
  openRecord: [z.record(z.string(), z.unknown()), { a: { b: 1 } }, 1],
  enumRecord: [z.partialRecord(z.enum(['a', 'b']), z.int()), { a: 1 }, { b: 'c' }],
  list: [z.array(z.int()).min(1).max(2), [], [1], [1, 2, 3], ['a']],
  pair: [z.tuple([z.int(), z.int()]), [1, 2], [1], [1, 2, 3]],
  defaults: [
    z.object({ a: z.int().default(1), b: z.object({ c: z.string().default('d') }).prefault({}) }),
    {},
    { a: 2 },
  ],
  intersection: [
    z.object({ a: z.int().min(1) }).and(z.object({ a: z.int().max(2), b: z.int() })),
    { a: 1, b: 1 },
    { a: 3, b: 1 },
    { a: 1 },
  ],
  shared: [z.object({ x: named.describe('first'), y: named }), { x: { a: '' }, y: { a: '' } }, { x: { a: '' }, y: {} }],
  tagged: [
    z.discriminatedUnion('type', [
      z.object({ type: z.literal('git'), url: z.string().min(3), depth: z.int().optional() }),
      z.object({ type: z.literal('oci'), url: z.string().max(2), auth: z.object({ user: z.string() }) }),
    ]),
    { type: 'git', url: 'abc' },
    { type: 'git', url: 'a' },
    { type: 'oci', url: 'a' },
    { type: 'oci', url: 'a', auth: { user: '' } },
    { type: 'ftp', url: 'abc' },
  ],
  nestedUnion: [
    z.union([z.object({ v: z.object({ a: z.int() }) }), z.object({ v: z.object({ b: z.array(z.enum(['x'])) }) })]),
    { v: { a: 1 } },
    { v: { b: ['x'] } },
    { v: { b: ['y'] } },
    { v: {} },
  ],
  exactlyOne: [z.xor([z.object({ a: z.int() }), z.object({ b: z.int() })]), { a: 1 }, { a: 1, b: 1 }, {}],
  strictVariants: [z.union([z.strictObject({ a: z.int() }), z.strictObject({ b: z.int() })]), { b: 1 }, { a: 1, b: 1 }],
  lists: [z.union([z.array(z.literal('a')), z.array(z.literal('b'))]), ['a', 'a'], ['b'], ['a', 'b']],
  refined: [
    z
      .int()
      .refine((n) => n % 2 === 0)
      .meta(rule('self % 2 == 0')),
    2,
    3,
  ],
} as Record<string, [z.ZodType, ...unknown[]]>;

/** A schema whose Kubernetes keywords the library ignores, a valid value and an invalid one. */
const EXTENDED = {
  set: [z.array(z.string()).meta({ 'x-kubernetes-list-type': 'set' }), ['a', 'b'], ['a', 'a']],
  unique: [z.array(z.int()).meta({ uniqueItems: true }), [1, 2], [1, 1]],
  keyed: [
    z.array(port).meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] }),
    [
      { name: 'a', port: 1 },
      { name: 'b', port: 1 },
    ],
    [
      { name: 'a', port: 1 },
      { name: 'a', port: 2 },
    ],
  ],
  cel: [
    z.object({ min: z.int(), max: z.int() }).meta(rule('self.min <= self.max')),
    { min: 1, max: 2 },
    { min: 3, max: 2 },
  ],
  celOnUnion: [z.union([z.int(), z.string().max(9)]).meta(rule("type(self) == int || self == 'all'")), 'all', 'none'],
  embedded: [
    z.looseObject({}).meta({ 'x-kubernetes-embedded-resource': true }),
    { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec: {} },
    { spec: {} },
  ],
  duration: [z.string().meta({ format: 'duration' }), '5m', 'soon'],
} as Record<string, [z.ZodType, unknown, unknown]>;

describe('on the API server', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await sharedCluster();
    const fields = Object.entries({ ...AGREEING, ...EXTENDED }).map(([name, [schema]]) => [name, schema.optional()]);
    await cluster.installCrds([resourceWith(z.object(Object.fromEntries(fields)))]);
  });

  async function stored(name, value) {
    const object = { apiVersion: `${group}/v1`, kind: 'Sample', metadata: { name: 'a' }, spec: { [name]: value } };
    try {
      return {
        data: (await api(cluster, 'POST', `/apis/${group}/v1/namespaces/default/samples?dryRun=All`, object)).spec[
          name
        ],
      };
    } catch (error: any) {
      if (error.status !== 422) throw error;
      return 'refused';
    }
  }

  test.each(Object.keys(AGREEING))('%s accepts, prunes and defaults as the library does', async (name) => {
    const [schema, ...values] = AGREEING[name];
    for (const value of values) {
      const { success, data } = schema.safeParse(value);
      expect(await stored(name, value), JSON.stringify(value)).toEqual(success ? { data } : 'refused');
    }
  });

  test.each(Object.keys(EXTENDED))('%s is enforced', async (name) => {
    const [, valid, invalid] = EXTENDED[name];
    expect(await stored(name, valid)).toEqual({ data: valid });
    expect(await stored(name, invalid)).toBe('refused');
  });
});

const tree = z.object({
  get children() {
    return z.array(tree);
  },
});
const variants = (first, second) =>
  z.discriminatedUnion('t', [z.object({ t: z.literal('a'), v: first }), z.object({ t: z.literal('b'), v: second })]);

test.each([
  ['', z.date(), 'JSON has no dates'],
  ['', z.bigint(), 'Use z.int()'],
  ['[]', z.array(z.string().transform(Number)), 'a transform would never run'],
  ['', z.stringbool(), 'a transform would never run'],
  ['', z.string().trim().optional(), 'trim()'],
  ['', z.string().refine(Boolean).optional(), 'cannot run refine()'],
  ['', z.string().regex(/^(?!a)/), 'RE2'],
  ['', z.string().regex(/a/i), 'the flags of /a/i'],
  ['', z.jwt(), "the format 'jwt'"],
  ['', z.string().min(3).default(''), 'its default is not valid'],
  ['', z.string().nullable().default(null), 'default a field to null'],
  ['', z.null(), 'only be null'],
  ['', z.never(), 'no value is valid'],
  ['', z.union([z.string(), z.boolean()]), 'string or boolean'],
  ['', z.union([z.string(), z.array(z.string())]), 'string or array'],
  ['.v', variants(z.int(), z.string()), 'different types'],
  ['.v', variants(z.int().default(1), z.int().default(2)), "differ in 'default'"],
  ['.children[]', tree, 'recursive'],
  ['', z.tuple([z.int(), z.string()]), 'tuple'],
  ['', z.object({ a: z.int() }).catchall(z.string()), 'not both'],
  ['', z.record(z.string().max(3), z.int()), 'keys of a map'],
  ['', z.array(port).meta({ 'x-kubernetes-listtype': 'map' }), "no keyword 'x-kubernetes-listtype'"],
  ['', z.array(port).meta({ 'x-kubernetes-list-type': 'map' }), 'go together'],
  ['', z.array(port).meta({ 'x-kubernetes-list-type': 'set' }), 'atomic'],
  [
    '',
    z.array(port.partial()).meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] }),
    'required or have a default',
  ],
  ['', z.int().meta({ 'x-kubernetes-validations': 'self > 1' }), 'CEL rules are a list'],
  ['', z.unknown().meta(rule('true')), 'known type'],
])('a schema that a CRD cannot express is refused with its path (%#)', (path, schema, cause) => {
  const generate = () => customResourceDefinition(resourceWith(z.object({ outer: z.object({ field: schema }) })));
  expect(generate).toThrow(`Sample v1: spec.outer.field${path} cannot be part of a CRD`);
  expect(generate).toThrow(cause);
});

describe('another Standard JSON Schema library', () => {
  const standard = (json, output = json) => ({
    '~standard': { version: 1, vendor: 'other', jsonSchema: { input: () => json, output: () => output } },
  });
  const specOf = (json) =>
    customResourceDefinition(resourceWith(standard(json))).spec.versions[0].schema!.openAPIV3Schema!.properties!.spec;

  test('may leave the type of a literal unsaid, and use references', () => {
    const json = {
      type: 'object',
      properties: { a: { const: 'x' }, b: { $ref: '#/$defs/a~1b' } },
      $defs: { 'a/b': { type: 'boolean' } },
    };
    expect(specOf(json)).toEqual({
      type: 'object',
      default: {},
      properties: { a: { type: 'string', enum: ['x'] }, b: { type: 'boolean' } },
    });
  });

  test('keeps the fields of an object that it does not describe', () => {
    expect(specOf({ type: 'object' })).toHaveProperty('x-kubernetes-preserve-unknown-fields', true);
  });

  test('cannot transform', () => {
    const [input, output] = ['string', 'number'].map((type) => ({ type: 'object', properties: { a: { type } } }));
    expect(() => customResourceDefinition(resourceWith(standard(input, output)))).toThrow(/spec\.a .* a transform/);
  });

  test('cannot make references multiply without end', () => {
    const level = (n) => ({
      type: 'object',
      properties: { a: { $ref: `#/$defs/${n + 1}` }, b: { $ref: `#/$defs/${n + 1}` } },
    });
    const $defs = [...Array.from({ length: 40 }, (_, n) => level(n)), { type: 'string' }];
    expect(() => specOf({ ...level(0), $defs })).toThrow('more than 100000 fields');
  });
});
