// Seeded structural schemas, which combine keywords in ways that no one would think of writing down.
import type { Random } from '../../../../../bench/harness/random.ts';
import { chance, FORMATTED } from './values.ts';

const PATTERNS = [
  '^[a-z]+$',
  '(?i)^a',
  '^\\pL*$',
  '\\d',
  '^[[:alnum:].-]+\\z',
  '^.{1,2}$',
  '^(?P<n>a|ab)*$',
  '\\Qa.b\\E',
];
const NAMES = ['a', 'b', 'name', 'replicas', 'constructor', 'x-y', 'kind'];

/** Some of the given keywords. */
const some = (random: Random, keywords: object, percent = 20) =>
  Object.fromEntries(Object.entries(keywords).filter(() => chance(random, percent)));

function scalar(random: Random): any {
  const bounds = () => ({
    minimum: random.pick([0, 1, -1, 0.5, -1.5]),
    maximum: random.pick([3, 10, 10.5, 2 ** 31, 2 ** 53, 1e19]),
    exclusiveMinimum: true,
    exclusiveMaximum: true,
    multipleOf: random.pick([2, 3, 0.1, 1.5]),
    format: random.pick(['int32', 'int64', 'float', 'date']),
  });
  const strings = () => ({
    minLength: random.between(1, 2),
    maxLength: random.between(2, 63),
    pattern: random.pick(PATTERNS),
  });
  return random.pick([
    () => ({ type: 'string', ...some(random, strings(), 35) }),
    () => ({ type: 'string', format: random.pick(Object.keys(FORMATTED)) }),
    () => ({
      type: 'string',
      enum: ['a', 'Ready', ...(chance(random, 30) ? [null] : [])],
      ...some(random, { default: 'a' }, 50),
    }),
    () => ({
      type: 'string',
      ...random.pick([
        { anyOf: [{ format: 'ipv4' }, { maxLength: 2 }] },
        { not: { enum: ['a'] } },
        { allOf: [strings()] },
      ]),
    }),
    () => ({ type: random.pick(['integer', 'number']), ...some(random, bounds(), 30) }),
    () => ({ type: random.pick(['integer', 'number']), ...some(random, { default: 1, enum: [1, 2, 65] }, 50) }),
    () => ({ type: 'boolean', ...some(random, { default: false }, 50) }),
    () => ({
      'x-kubernetes-int-or-string': true,
      ...some(random, { ...strings(), maximum: 10, enum: ['A', 1], anyOf: [{ type: 'integer' }, { type: 'string' }] }),
    }),
  ])();
}

function list(random: Random, depth: number): any {
  const sizes = some(random, { minItems: 1, maxItems: random.between(2, 3) });
  const shape = random.below(5);
  if (shape === 0) return { type: 'array', ...sizes, 'x-kubernetes-list-type': 'set', items: scalar(random) };
  if (shape === 1) {
    const properties = { name: { type: 'string' }, port: { type: 'integer', default: 1 }, value: node(random, depth) };
    const items = { type: 'object', required: ['name'], properties };
    return random.pick([
      {
        type: 'array',
        'x-kubernetes-list-type': 'map',
        'x-kubernetes-list-map-keys': random.pick([['name'], ['name', 'port']]),
        items,
      },
      { type: 'array', 'x-kubernetes-list-type': 'set', items: { ...items, 'x-kubernetes-map-type': 'atomic' } },
    ]);
  }
  return {
    type: 'array',
    ...sizes,
    ...some(random, { 'x-kubernetes-preserve-unknown-fields': true }),
    items: node(random, depth),
  };
}

function record(random: Random, depth: number): any {
  const properties = Object.fromEntries(random.list(2, 5, () => [random.pick(NAMES), node(random, depth)]));
  const names = Object.keys(properties);
  const choices = names.slice(0, 2).map((name) => ({ required: [name] }));
  const rules = some(
    random,
    { required: [random.pick(names)], maxProperties: 3, minProperties: 1, oneOf: choices, anyOf: choices },
    10,
  );
  const fallback = Object.keys(rules).length === 0 && some(random, { default: {} }, 40);
  return {
    type: 'object',
    properties,
    ...rules,
    ...fallback,
    ...some(random, { 'x-kubernetes-preserve-unknown-fields': true }, 15),
  };
}

function embedded(random: Random, depth: number): any {
  const labels = { type: 'object', additionalProperties: { type: 'string' }, default: { a: 'b' } };
  const metadata = { type: 'object', properties: { name: { type: 'string', maxLength: 6 }, labels } };
  const properties = {
    spec: node(random, depth),
    ...some(random, { metadata, kind: { type: 'string', default: 'Pod' } }, 40),
  };
  return {
    type: 'object',
    'x-kubernetes-embedded-resource': true,
    properties,
    ...some(random, { 'x-kubernetes-preserve-unknown-fields': true }, 50),
  };
}

function node(random: Random, depth: number): any {
  const shape = depth === 0 ? 0 : random.below(14);
  let schema;
  if (shape < 6) schema = scalar(random);
  else if (shape < 8) schema = list(random, depth - 1);
  else if (shape < 11) schema = record(random, depth - 1);
  else if (shape === 11)
    schema = {
      type: 'object',
      additionalProperties: random.pick([true, false, node(random, depth - 1), scalar(random)]),
    };
  else if (shape === 12) schema = embedded(random, depth - 1);
  else schema = { 'x-kubernetes-preserve-unknown-fields': true, ...some(random, { type: 'object' }, 50) };
  return { ...schema, ...some(random, { nullable: true }) };
}

/** A CRD with one version. */
export function crdWith(group: string, schema: object, { scope = 'Namespaced', subresources = {} } = {}) {
  const versions = [{ name: 'v1', served: true, storage: true, subresources, schema: { openAPIV3Schema: schema } }];
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `samples.${group}` },
    spec: { group, scope, names: { kind: 'Sample', plural: 'samples' }, versions },
  };
}

export function randomCrd(group: string, random: Random) {
  const metadata = { type: 'object', properties: { name: { type: 'string', maxLength: 9 } } };
  const properties = { spec: record(random, 3), status: record(random, 1), ...some(random, { metadata }) };
  const scale = {
    specReplicasPath: '.spec.replicas',
    statusReplicasPath: '.status.replicas',
    labelSelectorPath: '.spec.a.name',
  };
  return crdWith(
    group,
    {
      type: 'object',
      properties,
      ...some(random, { required: ['spec'], 'x-kubernetes-preserve-unknown-fields': true }),
    },
    {
      scope: random.pick(['Namespaced', 'Cluster']),
      subresources: { ...some(random, { status: {} }, 50), ...some(random, { scale }, 15) },
    },
  );
}
