// Compares `validate` with a real API server's strict dry run, for longer than the tests do:
//   npm run conformance:validate -- [CORPUS] [--seed N] [--cases N] [--random-crds N]
// With a corpus, it also compares on every object that the corpus builds, and under every CRD among those.
import { createHash } from 'node:crypto';
import { parseArgs } from 'node:util';
import { Random } from '../bench/harness/random.ts';
import { stringifyJson } from '../src/client/json.ts';
import { cloneJson } from '../src/manifests/patch/json.ts';
import { bundledKind } from '../src/manifests/schema/validation/built-in-kind.ts';
import { servedKinds } from '../src/manifests/schema/validation/crd-schemas.ts';
import type { CustomKindData } from '../src/manifests/schema/validation/custom-kind.ts';
import { kindKey } from '../src/manifests/schema/validation/kind-schema.ts';
import { readYaml } from '../src/manifests/yaml/read.ts';
import { adminRequest } from '../src/testing/admin.ts';
import { startCluster } from '../src/testing/cluster.ts';
import * as compare from '../test/manifests/schema/validation/differential/compare.ts';
import { crdWith } from '../test/manifests/schema/validation/differential/schemas.ts';
import { corpusOutput } from './corpus-output.ts';
import { DryRun } from './dry-run.ts';

interface Manifest {
  apiVersion: string;
  kind: string;
  metadata?: object;
}

/** One version of a real CRD, and the corpus's objects of it. */
interface RealKind {
  key: string;
  data: CustomKindData;
  objects: Map<string, Manifest>;
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seed: { type: 'string', default: '1' },
    cases: { type: 'string', default: '20' },
    'random-crds': { type: 'string', default: '50' },
  },
});
const cases = Number(values.cases);
const random = new Random(Number(values.seed));
/** CRDs are installed and removed in batches, since the server slows down with each that it serves. */
const BATCH = 25;

const digest = (value: unknown): string => createHash('sha256').update(stringifyJson(value)).digest('hex');

/** Without CEL rules there is nothing left on which we may disagree. Descriptions only slow the server down. */
const comparable = (data: CustomKindData): CustomKindData =>
  cloneJson(
    data,
    (value, key) => key !== 'x-kubernetes-validations' && !(key === 'description' && typeof value === 'string'),
  );

/** The distinct objects of a corpus. A custom resource goes with the CRD of its own build, or else with the last. */
async function collect(corpus: string): Promise<{ builtIn: Manifest[]; kinds: RealKind[]; unknown: number }> {
  const builtIn = new Map<string, Manifest>();
  const kinds = new Map<string, RealKind>();
  const last = new Map<string, RealKind>();
  const custom = new Map<string, Manifest>();
  const byCrd = new Map<string, RealKind[]>();
  for await (const { yaml } of corpusOutput(corpus)) {
    // Every request goes to the default namespace.
    const objects = readYaml(yaml)
      .map(({ value }) => value as Manifest)
      .map((object) => ({ ...object, metadata: { ...object.metadata, namespace: undefined } }));
    const ids = objects.map(digest);
    const own = new Map<string, RealKind>();
    for (const [index, object] of objects.entries()) {
      const intern = ([key, whole]: [string, CustomKindData]): RealKind => {
        const data = comparable(whole);
        const id = digest([key, data]);
        return kinds.get(id) ?? kinds.set(id, { key, data, objects: new Map() }).get(id)!;
      };
      if (!byCrd.has(ids[index])) byCrd.set(ids[index], servedKinds(object).map(intern));
      for (const kind of byCrd.get(ids[index])!) for (const byKey of [own, last]) byKey.set(kind.key, kind);
    }
    for (const [index, object] of objects.entries()) {
      const key = kindKey(object.apiVersion, object.kind);
      if (bundledKind(key)) builtIn.set(ids[index], object);
      else if (own.has(key)) own.get(key)!.objects.set(ids[index], object);
      else custom.set(ids[index], object);
    }
  }
  let unknown = 0;
  for (const [id, object] of custom) {
    if (!last.get(kindKey(object.apiVersion, object.kind))?.objects.set(id, object)) unknown++;
  }
  return { builtIn: [...builtIn.values()], kinds: [...kinds.values()], unknown };
}

const cluster = await startCluster({ garbageCollector: false });
const server = new DryRun(cluster);
const removeCrds = (): Promise<string> =>
  adminRequest(cluster, 'DELETE', `/apis/${compare.CRDS.apiVersion}/${compare.CRDS.plural}`);

async function section(title: string, run: (tally: compare.Tally) => Promise<void>): Promise<void> {
  const tally = new compare.Tally();
  await run(tally);
  const { accepted, refused, pruned, beyondSchema, disagreements } = tally;
  for (const text of disagreements.toSorted((a, b) => a.length - b.length).slice(0, 10))
    console.log(text.slice(0, 3000));
  const extra = beyondSchema > 0 ? `, ${beyondSchema} refused only by the server's own rules` : '';
  console.log(
    `${title}: ${accepted} accepted, ${refused} refused (${pruned} then pruned alike)${extra}; ${disagreements.length} disagreements`,
  );
  if (disagreements.length > 0 || accepted === 0) process.exitCode = 1;
}

/** Each version gets a group of its own, so that two editions of a CRD can be served at once, with no conversion. */
async function compareRealKinds(kinds: RealKind[], tally: compare.Tally): Promise<void> {
  for (let start = 0; start < kinds.length; start += BATCH) {
    const batch = [];
    for (const [index, { key, data, objects }] of kinds.slice(start, start + BATCH).entries()) {
      const group = `real${start + index}.example.com`;
      const scope = data.namespaced ? 'Namespaced' : 'Cluster';
      const crd = crdWith(group, data.schema as object, { scope, subresources: data.subresources ?? {} });
      const seeds = [...objects.values()].map((object) => ({ ...object, apiVersion: `${group}/v1`, kind: 'Sample' }));
      const { object, message } = await server.create(compare.CRDS, crd, 'Ignore');
      if (object) batch.push({ crd, seeds });
      else console.log(`The server refuses the schema of ${key}: ${message.slice(0, 200)}`);
    }
    // Real CRDs are large, and on a busy machine many at once would time out.
    for (const { crd } of batch) await cluster.installCrds([crd]);
    for (const { crd, seeds } of batch) {
      for (const seed of seeds) await compare.compareCustom(server, crd, seed, tally);
      await compare.compareCrd(server, crd, cases, random, tally, seeds);
    }
    await removeCrds();
  }
}

try {
  await section('Formats', (tally) =>
    compare.compareFormats(cluster, server, 'formats.example.com', cases * 20, random, tally),
  );
  await section(`${values['random-crds']} random CRDs`, async (tally) => {
    for (let left = Number(values['random-crds']); left > 0; left -= BATCH) {
      await compare.compareRandomCrds(
        cluster,
        server,
        `r${left}.example.com`,
        Math.min(left, BATCH),
        cases * 2,
        random,
        tally,
      );
      await removeCrds();
    }
  });
  if (positionals.length > 0) {
    const { builtIn, kinds, unknown } = await collect(positionals[0]);
    await section(`${builtIn.length} built-in objects of the corpus, and damaged copies`, async (tally) => {
      for (const object of builtIn) {
        const copies = object.kind === 'CustomResourceDefinition' ? 0 : Math.ceil(cases / 10);
        await compare.compareDamagedBuiltIn(server, object, copies, random, tally);
      }
    });
    const objects = kinds.reduce((sum, kind) => sum + kind.objects.size, 0);
    const title = `${kinds.length} versions of the corpus's CRDs, its ${objects} objects of them, and damaged ones`;
    await section(title, (tally) => compareRealKinds(kinds, tally));
    console.log(`${unknown} objects of the corpus are of kinds that neither the server nor the corpus defines.`);
  }
} finally {
  await server.close();
  await cluster.stop();
}
