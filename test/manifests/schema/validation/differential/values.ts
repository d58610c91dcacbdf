// Seeded objects for a schema, and seeded damage to them.
import { RE2JS } from 're2js';
import type { Random } from '../../../../../bench/harness/random.ts';

/** For each format, values that have it and values that nearly do. The first has it. */
export const FORMATTED: Record<string, string[]> = {
  bsonobjectid: ['507f1f77bcf86cd799439011', '507F1F77BCF86CD79943901'],
  byte: ['aGVsbG8=', 'aGk', 'YQ==', 'YWJj', 'YW\nJj', 'a-_b', '====', 'Y==='],
  cidr: ['10.0.0.0/8', '010.0.0.1/032', '::/0', 'fe80::1/129', '1.2.3.4/33', '::ffff:1.2.3.4/100', 'fe80::1%eth0/64'],
  creditcard: ['4111111111111111', '4111-1111-1111-1112', '3782 822463 10005', '5555555555554444'],
  date: ['2024-02-29', '2023-02-29', '0000-01-01', '2024-13-01', '2024-04-31', '2024-1-1'],
  'date-time': [
    '2024-01-02T03:04:05Z',
    '2024-01-02t23:59:59.123+99:00',
    '2024-01-02T24:00:00Z',
    '2024-01-02T03:04:05',
    '2024-01-02T03:04:05,5Zt',
  ],
  duration: ['1h30m', '0', '5 minutes', 'P1D', '1.5s', '-2µs', '3 x', '1y', '.s', '1.h', '99999999999999999999s'],
  email: [
    'a@example.com',
    'Ann Lee <a.b@example.com>',
    '"a b"@c',
    'a@b (note)',
    'a..b@c',
    'a@[10.0.0.1]',
    'é@é',
    'team: a@b;',
    '<a@b>',
  ],
  hexcolor: ['#ff8800', 'F80', '#ff88'],
  hostname: [
    'example.com',
    'a-b',
    'ab-c',
    'localhost',
    'a.b',
    'é.example',
    'a-.com',
    'x.c0m',
    'a+b.io',
    `${'a'.repeat(64)}.io`,
  ],
  ipv4: ['10.0.0.1', '010.001.0.1', '256.0.0.1', '::ffff:1.2.3.4', '1.2.3'],
  ipv6: ['2001:db8::1', '::', '::ffff:1.2.3.4', '1:2:3:4:5:6:7::', 'fe80::1%eth0', '00001::', '1:2:3:4:5:6:7:8'],
  isbn: ['0321751043', '978-0321751041'],
  isbn10: ['0-321-75104-3', '080442957X', '0321751044'],
  isbn13: ['978-0321751041', '9780321751042'],
  'k8s-long-name': ['a.b', 'A.b'],
  'k8s-short-name': ['a-b', 'a.b'],
  mac: ['00:11:22:aa:BB:cc', '00-11-22-33-44-55-66-77', '0011.2233.4455', '00:11-22:33:44:55', '001122334455'],
  password: ['anything'],
  rgbcolor: ['rgb(0,128,255)', 'rgb( 1 , 2 , 3 )', 'rgb(256,0,0)', 'rgb(01,0,0)'],
  ssn: ['000-00-0000', '000000000', '000 00-0000'],
  unheard: ['anything'],
  uri: [
    'https://example.com/a?b#c',
    '/path',
    'mailto:a@b',
    'a/b',
    '*',
    'http://u:p@[::1]:80/%20',
    'http://a b/',
    'http://h:x/',
    '//h/%zz',
    'x://%41',
    'http://u%[::1]/',
  ],
  uuid: ['123e4567-e89b-12d3-a456-426614174000', '123E4567E89B12D3A456426614174000'],
  uuid3: ['123e4567-e89b-32d3-0456-426614174000'],
  uuid4: ['123e4567-e89b-42d3-a456-426614174000', '123e4567-e89b-42d3-0456-426614174000'],
  uuid5: ['123e4567-e89b-52d3-9456-426614174000'],
};

const STRINGS = [
  ...'|a|A|ab|abc|web-1|Ready|a.b|a_b|a b|0|1|10%|100m|5s|v1|1.2.3|a\n|é|😀😀|x.io/a|a/b/c|..|-a|a-|orphan'.split('|'),
  ...[63, 64, 254].map((length) => 'x'.repeat(length)),
  ...Object.values(FORMATTED).map(([first]) => first),
];
const NUMBERS = [
  0,
  1,
  -1,
  2,
  3,
  6,
  10,
  65,
  100,
  65_536,
  0.5,
  1.5,
  -0.5,
  0.3,
  1.000_000_000_1,
  2 ** 31,
  2 ** 53,
  2n ** 63n - 1n,
  2n ** 63n,
  1e30,
];
const KEYS = [
  'a',
  'b',
  'name',
  'kind',
  'apiVersion',
  'metadata',
  'status',
  'labels',
  'constructor',
  '__proto__',
  'a/b/c',
  'A b',
];
const PUNCTUATION = Array.from('0019afxzTZ -.:/@%#?=[]<>"(),;+_é');

export const chance = (random: Random, percent: number) => random.below(100) < percent;

/** A value with one character added, dropped or changed. */
export function mistype(text: string, random: Random) {
  const letters = Array.from(text);
  letters.splice(
    random.below(letters.length + 1),
    random.below(2),
    ...random.list(0, 1, () => random.pick(PUNCTUATION)),
  );
  return letters.join('');
}

function anything(random: Random, depth = 2): any {
  const shape = random.below(depth > 0 ? 9 : 7);
  if (shape < 3) return random.pick(STRINGS);
  if (shape < 5) return random.pick(NUMBERS);
  if (shape < 7) return random.pick([true, false, null, null]);
  if (shape === 7) return random.list(0, 2, () => anything(random, depth - 1));
  return Object.fromEntries(random.list(0, 2, () => [random.pick(KEYS), anything(random, depth - 1)]));
}

const candidates = new WeakMap<object, string[]>();

function fittingStrings(schema: any) {
  if (!candidates.has(schema)) {
    const pattern = RE2JS.compile(schema.pattern ?? '');
    const { minLength = 0, maxLength = Infinity } = schema;
    const pool = FORMATTED[schema.format]?.slice(0, 1) ?? STRINGS;
    candidates.set(
      schema,
      pool.filter((text) => text.length >= minLength && text.length <= maxLength && pattern.test(text)),
    );
  }
  return candidates.get(schema)!;
}

function metadata(random: Random) {
  const optional = {
    generateName: 'web-',
    labels: { app: 'web', 'example.com/tier': '' },
    annotations: { 'Example.com/Note': 'any text' },
    finalizers: ['example.com/cleanup', 'foregroundDeletion'],
    ownerReferences: [{ apiVersion: 'apps/v1', kind: 'Deployment', name: 'web', uid: '1', controller: true }],
    creationTimestamp: '2024-01-02T03:04:05.5+01:00',
    generation: 1,
  };
  return { name: 'sample', ...Object.fromEntries(Object.entries(optional).filter(() => chance(random, 15))) };
}

/** A value that is likely to be valid, or undefined where none was found. */
function sample(schema: any, random: Random, depth: number): any {
  if (schema.enum) return structuredClone(random.pick(schema.enum));
  const type = schema['x-kubernetes-int-or-string'] ? random.pick(['integer', 'string']) : schema.type;
  if (type === 'string') return fittingStrings(schema).length > 0 ? random.pick(fittingStrings(schema)) : undefined;
  if (type === 'boolean') return chance(random, 50);
  if (type === 'integer' || type === 'number') {
    const low = Math.ceil(Math.max(Number(schema.minimum ?? 0), -1000));
    return (
      random.between(low, Math.max(low, Math.floor(Math.min(Number(schema.maximum ?? 99), 1e6)))) *
      (schema.multipleOf ?? 1)
    );
  }
  if (type === 'array') {
    const least = schema.minItems ?? 0;
    const items = random.list(least, Math.min(schema.maxItems ?? Infinity, least + 2), () =>
      sample(schema.items, random, depth),
    );
    return items.filter((item) => item !== undefined);
  }
  if (type !== 'object') return anything(random);
  const fields = Object.entries<any>(schema.properties ?? {});
  const wanted = fields.filter(
    ([name]) =>
      schema.required?.includes(name) ||
      (depth === 0 && name === 'spec') ||
      chance(random, Math.min(60, 700 / (depth + 1) / fields.length)),
  );
  const values = typeof schema.additionalProperties === 'object' ? schema.additionalProperties : undefined;
  if (values || schema.additionalProperties || schema['x-kubernetes-preserve-unknown-fields']) {
    wanted.push(...random.list(0, 2, (index): [string, any] => [`key${index}`, values ?? {}]));
  }
  const entries = wanted.map(([name, field]) => [name, sample(field, random, depth + 1)]);
  const object = Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  if (!schema['x-kubernetes-embedded-resource']) return object;
  return { ...object, apiVersion: 'v1', kind: 'Pod', ...(chance(random, 70) && { metadata: metadata(random) }) };
}

export function sampleObject(apiVersion: string, kind: string, schema: any, random: Random) {
  return { ...sample(schema, random, 0), apiVersion, kind, metadata: metadata(random) };
}

function places(holder: any, found: [any, string][] = []) {
  for (const key of Object.keys(holder)) {
    found.push([holder, key]);
    if (typeof holder[key] === 'object' && holder[key] !== null) places(holder[key], found);
  }
  return found;
}

const put = (holder: any, key: string, value: unknown) =>
  Object.defineProperty(holder, key, { value, enumerable: true, writable: true, configurable: true });

/** A copy with one random change anywhere but in what addresses the request. It may well still be valid. */
export function damage(original: any, random: Random) {
  const object = structuredClone(original);
  const open = places(object).filter(([holder, key]) =>
    holder === object ? key !== 'apiVersion' && key !== 'kind' : holder !== object.metadata || key !== 'namespace',
  );
  if (open.length === 0) return object;
  const [holder, key] = random.pick(open);
  const value = holder[key];
  const action = random.below(10);
  if (action < 2) put(holder, key, anything(random));
  else if (action === 2) put(holder, key, null);
  else if (Array.isArray(holder) && action < 5)
    holder.splice(Number(key), 1, ...(action === 3 ? [] : [value, structuredClone(value)]));
  else if (action === 3) delete holder[key];
  else if (action === 4) {
    const added = chance(random, 50) ? mistype(key, random) : random.pick(KEYS);
    if (!Object.hasOwn(holder, added)) put(holder, added, structuredClone(value));
  } else if (typeof value === 'string') put(holder, key, action < 8 ? mistype(value, random) : random.pick(STRINGS));
  else if (typeof value === 'number')
    put(holder, key, action < 7 ? value + random.pick([-1, 1, 0.5]) : random.pick(NUMBERS));
  else put(holder, key, random.pick([[], {}, [value], anything(random)]));
  return object;
}
