import { runInThisContext } from 'node:vm';
import fc from 'fast-check';
import { ConfigError, defineResource } from 'kubeloom';
import { customResourceDefinition } from 'kubeloom/manifests';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { api, sharedCluster } from '../../../support/cluster.ts';

/** A schema as source text, so that a failure can be read, with a value that is valid under it. */
type Sample = [code: string, value: unknown];

const LEAVES: Sample[] = [
  ['z.string()', 'a'],
  ['z.string().regex(/^a/).max(5)', 'ab'],
  ['z.email()', 'a@example.com'],
  ["z.enum(['a', 'b'])", 'b'],
  ["z.literal('c')", 'c'],
  ['z.literal(2)', 2],
  ['z.int()', 1],
  ['z.int32().positive()', 3],
  ['z.number().max(9)', 0.5],
  ['z.boolean()', true],
  ['z.unknown()', { any: 1 }],
  ['z.json()', [1]],
];

const { schema } = fc.letrec<{ schema: Sample; object: Sample }>((tie) => ({
  object: fc
    .tuple(
      fc.constantFrom('object', 'strictObject', 'looseObject'),
      fc.dictionary(fc.constantFrom('a', 'b', 'c'), tie('schema')),
    )
    .map(([type, fields]) => [
      `z.${type}({ ${Object.entries(fields)
        .map(([name, [code]]) => `${name}: ${code}`)
        .join(', ')} })`,
      Object.fromEntries(Object.entries(fields).map(([name, [, value]]) => [name, value])),
    ]),
  schema: fc.oneof(
    { maxDepth: 3 },
    { weight: 3, arbitrary: fc.constantFrom(...LEAVES) },
    tie('object'),
    tie('schema').map(([code, value]): Sample => [`z.array(${code})`, [value]]),
    tie('schema').map(([code, value]): Sample => [`z.record(z.string(), ${code})`, { key: value }]),
    fc
      .tuple(tie('schema'), fc.constantFrom('optional()', 'nullable()', "describe('d')"))
      .map(([[code, value], call]): Sample => [`${code}.${call}`, value]),
    tie('schema').map(([code, value]): Sample => [`${code}.default(${JSON.stringify(value)})`, value]),
    ...(['schema', 'object'] as const).map((part) =>
      fc
        .tuple(tie(part), tie(part))
        .map(([[first, value], [second]]): Sample => [`z.union([${first}, ${second}])`, value]),
    ),
  ),
}));

test('a random schema is refused by us, or else the API server accepts its CRD and a valid default', async () => {
  const cluster = await sharedCluster();
  const samples = fc.sample(schema, { seed: 1, numRuns: 300 });
  const outcomes: string[] = [];
  for (const [code, value] of samples) {
    // The server validates a default, which shows that the schema still admits the value.
    const spec = runInThisContext(`(z) => z.object({ field: ${code} }).default({ field: ${JSON.stringify(value)} })`)(
      z,
    );
    try {
      const crd = customResourceDefinition(
        defineResource({ group: 'random.example.com', version: 'v1', kind: 'A', plural: 'as', spec }),
      );
      await api(cluster, 'POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All', crd);
      outcomes.push('accepted');
    } catch (error) {
      outcomes.push(
        error instanceof ConfigError
          ? 'refused'
          : `${code}: ${/"message":"(.*?)","reason/.exec(String(error))?.[1] ?? String(error)}`,
      );
    }
  }
  expect(outcomes.filter((outcome) => outcome !== 'accepted' && outcome !== 'refused')).toEqual([]);
  expect(outcomes.filter((outcome) => outcome === 'accepted').length).toBeGreaterThan(samples.length / 2);
});
