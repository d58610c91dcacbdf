import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { Random } from '../../../../bench/harness/random.ts';
import { DryRun } from '../../../../scripts/dry-run.ts';
import { defineResource } from '../../../../src/api/resource.ts';
import { customResourceDefinition } from '../../../../src/manifests/schema/crd/definition.ts';
import { readYaml } from '../../../../src/manifests/yaml/read.ts';
import { sharedCluster, uniqueName, type SharedCluster } from '../../../support/cluster.ts';
import { compareCrd, compareDamagedBuiltIn, compareFormats, compareRandomCrds, Tally } from './differential/compare.ts';

let cluster: SharedCluster;
let server: DryRun;
beforeAll(async () => {
  cluster = await sharedCluster();
  server = new DryRun(cluster);
});
afterAll(() => server.close());

const group = () => `${uniqueName()}.example.com`;

function expectAgreement(tally: Tally, each: number) {
  expect(tally.disagreements).toEqual([]);
  expect(tally.accepted).toBeGreaterThan(each);
  expect(tally.refused).toBeGreaterThan(each);
}

test('verdicts, pruning and defaults are those of the server under a CRD from defineResource', async () => {
  const port = z.object({ name: z.string().max(15), port: z.int().min(1).max(65_535).default(80) });
  const crd = customResourceDefinition(
    defineResource({
      group: group(),
      version: 'v1',
      kind: 'Website',
      plural: 'websites',
      spec: z.object({
        host: z.string().regex(/^[a-z.]+$/),
        replicas: z.int().min(0).default(1),
        tier: z.enum(['web', 'batch']).default('web'),
        surge: z.union([z.int(), z.string()]).optional(),
        expires: z.iso.datetime().nullable().optional(),
        ports: z.array(port).meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] }),
        source: z.discriminatedUnion('type', [
          z.object({ type: z.literal('git'), url: z.url() }),
          z.object({ type: z.literal('inline'), files: z.record(z.string(), z.string()) }),
        ]),
        extra: z.unknown().optional(),
      }),
      status: z.object({ replicas: z.int().optional() }),
      scale: { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.replicas' },
    }),
  );
  await cluster.installCrds([crd]);
  const tally = new Tally();
  await compareCrd(server, crd, 500, new Random(1), tally);
  expectAgreement(tally, 100);
  expect(tally.pruned).toBeGreaterThan(10);
});

test('verdicts, pruning and defaults are those of the server under random CRDs', async () => {
  const tally = new Tally();
  await compareRandomCrds(cluster, server, group(), 25, 60, new Random(2), tally);
  expectAgreement(tally, 300);
  expect(tally.pruned).toBeGreaterThan(20);
});

test('each format accepts what the server does', async () => {
  const tally = new Tally();
  await compareFormats(cluster, server, group(), 150, new Random(3), tally);
  expectAgreement(tally, 500);
});

test('a built-in object passes if the server accepts it, and fails if the server cannot decode it', async () => {
  const [tally, random] = [new Tally(), new Random(4)];
  for (const { value } of readYaml(readFileSync(new URL('built-in-samples.yaml', import.meta.url)))) {
    await compareDamagedBuiltIn(server, value, Math.ceil(JSON.stringify(value).length / 5), random, tally);
  }
  expectAgreement(tally, 100);
});
