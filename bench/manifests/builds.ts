// kubeloom against the kustomize binary. Every output is compared with kustomize's by its hash.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { readCorpus, sha256 } from '../../scripts/corpus.ts';
import { BUILD_FLAGS, toKustomizeOptions } from '../../src/cli/build-options.ts';
import { defaultPoolSize } from '../../src/main/pool/size.ts';
import { tool } from '../../test/support/tools.ts';
import type { Bench, Peer, Run, Workload } from '../harness/bench.ts';
import { timeCommand, type Timed } from '../harness/command.ts';
import { median, type Sample } from '../harness/rows.ts';
import { buildScripts } from '../harness/toolchains.ts';
import { writeTree } from './trees.ts';

interface Root {
  dir: string;
  flags: string[];
  /** Where no corpus gives it, the first build by either side sets it. */
  sha256?: string;
}

const CLI = join(import.meta.dirname, '../../dist/src/cli/bin.cjs');

function check(root: Root, output: Buffer): void {
  if ((root.sha256 ??= sha256(output)) !== sha256(output)) throw new Error(`The output for ${root.dir} differs`);
}

const kustomizePeer =
  (runWith: (program: string[]) => Promise<Sample>): Peer =>
  async () => {
    const binary = await tool('kustomize');
    return { version: execFileSync(binary, ['version']).toString().trim(), run: () => runWith([binary]) };
  };

async function buildOne(program: string[], root: Root): Promise<Timed['sample']> {
  const { sample, stdout } = await timeCommand([...program, 'build', root.dir, ...root.flags]);
  check(root, stdout);
  return sample;
}

/** One command for each root in turn: the sum of their times, and the largest peak memory. */
async function buildEach(program: string[], roots: Root[]): Promise<Sample> {
  const total = { wall: 0, cpu: 0, memory: 0 };
  for (const root of roots) {
    const { wall, cpu, memory } = await buildOne(program, root);
    Object.assign(total, { wall: total.wall + wall, cpu: total.cpu + cpu, memory: Math.max(total.memory, memory) });
  }
  return total;
}

/** The real roots of the corpus in KUBELOOM_CORPUS, slowest for kustomize first, or else generated ones. */
function realRoots(bench: Bench, limit: number): { roots: Root[]; size: string } {
  const corpus = process.env.KUBELOOM_CORPUS;
  if (corpus) {
    // kustomize's time follows the bytes that it prints and the square of the number of objects.
    const cost = ({ bytes, objects }: { bytes: number; objects: number }): number => bytes + 30 * objects ** 2;
    const real = readCorpus(corpus).filter(({ name, ok }) => ok && name.startsWith('real/'));
    const roots = real.sort((a, b) => cost(b) - cost(a)).slice(0, bench.scaled(Math.min(limit, real.length)));
    return { roots, size: `${roots.length} real roots` };
  }
  bench.note('KUBELOOM_CORPUS is not set, so the roots are generated');
  const folder = bench.tempDir();
  const roots = Array.from({ length: bench.scaled(Math.min(limit, 300)) }, (_, seed) => {
    const shape = { seed, objects: 4 + ((seed * 7) % 60), definitions: seed < 24 ? 4 + (seed % 8) : 0 };
    return { dir: writeTree(join(folder, `${seed}`), shape), flags: [] };
  });
  return { roots, size: `${roots.length} generated roots` };
}

const filedUnder = (workload: string, sample: Sample): Sample =>
  Object.fromEntries(Object.entries(sample).map(([metric, value]) => [`${workload}/${metric}`, value]));

/** Our one process against a kustomize process for each root, as many at once as we have threads. */
export const buildMany: Workload = async (bench) => {
  const { roots, size } = realRoots(bench, Infinity);
  roots.sort((a, b) => a.dir.localeCompare(b.dir));
  const script = join(buildScripts(join(import.meta.dirname, 'programs')), 'build-many.js');
  const timeAll = async (commandFor: (out: string) => string[]): Promise<Sample> => {
    const out = bench.tempDir();
    const { sample } = await timeCommand(commandFor(out));
    for (const [i, root] of roots.entries()) check(root, readFileSync(join(out, `${i}.yaml`)));
    return sample;
  };
  const ours = (cache: boolean): Promise<Sample> =>
    timeAll((out) => {
      const list = roots.map(({ dir, flags }) => {
        const { values } = parseArgs({ args: flags, options: BUILD_FLAGS });
        return { dir, options: { ...toKustomizeOptions(values), cache } };
      });
      writeFileSync(join(out, 'roots.json'), JSON.stringify(list));
      return bench.node('build-many', script, join(out, 'roots.json'));
    });
  const kustomize = kustomizePeer(async (program) => {
    const sample = await timeAll((out) => {
      const lines = roots.map(
        ({ dir, flags }, i) => `"${[dir, '-o', join(out, `${i}.yaml`), ...flags].join('" "')}"\n`,
      );
      writeFileSync(join(out, 'roots'), lines.join(''));
      return ['xargs', '-a', join(out, 'roots'), '-L1', `-P${defaultPoolSize()}`, ...program, 'build'];
    });
    return { ...sample, ...filedUnder('build-many-cold', sample) };
  });
  const both: Run = async () => ({ ...(await ours(true)), ...filedUnder('build-many-cold', await ours(false)) });
  await bench.compare({ workload: 'build-many', size, ours: both, peers: { kustomize }, maxRuns: 3 });
};

export const buildLarge: Workload = async (bench) => {
  const { roots, size } = realRoots(bench, 24);
  await bench.compare({
    workload: 'build-large',
    size,
    ours: () => buildEach(bench.node('build-large', CLI), roots),
    peers: { kustomize: kustomizePeer((program) => buildEach(program, roots)) },
    maxRuns: 3,
  });
};

/** kustomize is quadratic, so it sits out the run at ten times the size. */
export const buildWide: Workload = async (bench) => {
  for (const [workload, objects] of [
    ['build-wide', bench.scaled(2000)],
    ['build-wide-10x', bench.scaled(20_000)],
  ] as const) {
    const root = { dir: writeTree(bench.tempDir(), { seed: 1, objects }), flags: [] };
    await bench.compare({
      workload,
      size: `${objects.toLocaleString('en')} objects`,
      ours: () => buildOne(bench.node(workload, CLI), root),
      peers: workload === 'build-wide' ? { kustomize: kustomizePeer((program) => buildOne(program, root)) } : {},
      maxRuns: 3,
    });
  }
};

const forEachApp = (item: (name: string, i: number) => object) => (apps: number) =>
  Array.from({ length: apps }, (_, i) => item(`app${i}`, i));

/** Overlay fields whose cost could grow with the square of the size: most have an entry for each application. */
const FIELDS: Record<string, (apps: number) => object> = {
  patches: forEachApp((name) => ({
    patch: JSON.stringify({ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name }, spec: { replicas: 2 } }),
  })),
  patchesJson6902: forEachApp((name) => ({
    target: { version: 'v1', kind: 'Service', name },
    patch: '[{"op": "add", "path": "/spec/type", "value": "NodePort"}]',
  })),
  replacements: forEachApp((name) => ({
    source: { kind: 'ConfigMap', name, fieldPath: 'data.note' },
    targets: [
      { select: { kind: 'Service', name }, fieldPaths: ['metadata.annotations.note'], options: { create: true } },
    ],
  })),
  vars: forEachApp((name, i) => ({ name: `V${i}`, objref: { apiVersion: 'v1', kind: 'Service', name } })),
  configMapGenerator: forEachApp((name) => ({ name: `${name}-settings`, literals: ['a=b'] })),
  replicas: forEachApp((name) => ({ name, count: 2 })),
  images: forEachApp((name) => ({ name: `example.com/${name}`, newTag: '3' })),
  buildMetadata: () => ['originAnnotations', 'transformerAnnotations'],
};

/** `build-wide` with one more field in the overlay. kustomize runs once at the smaller size, to check the output. */
export const buildFields: Workload = async (bench) => {
  for (const [field, valueFor] of Object.entries(FIELDS)) {
    for (const [suffix, apps] of [
      ['', bench.scaled(100)],
      ['-10x', bench.scaled(1000)],
    ] as const) {
      const shape = { seed: 1, objects: apps * 4, extra: { [field]: valueFor(apps) } };
      const root = { dir: writeTree(bench.tempDir(), shape), flags: [] };
      await bench.compare({
        workload: `build-fields:${field}${suffix}`,
        size: `${shape.objects.toLocaleString('en')} objects`,
        ours: () => buildOne(bench.node('build-fields', CLI), root),
        peers: suffix ? {} : { kustomize: kustomizePeer((program) => buildOne(program, root)) },
        maxRuns: 1,
      });
    }
  }
};

/** Each figure is the median of 21 commands. `over-node` is our time less that of `node -e 0`, run alternately. */
export const buildSmall: Workload = async (bench) => {
  const root = { dir: writeTree(bench.tempDir(), { seed: 1, objects: 10 }), flags: [] };
  const repeat = async (run: Run): Promise<Sample> => {
    const samples: Sample[] = [];
    while (samples.length < 21) samples.push(await run());
    return Object.fromEntries(Object.keys(samples[0]).map((key) => [key, median(samples.map((each) => each[key]))]));
  };
  const timed = async (program: string[]): Promise<Sample> => {
    const { wall, memory } = await buildOne(program, root);
    return { wall, memory };
  };
  const ours: Run = async () => {
    const bare = await timeCommand([process.execPath, '-e', '0']);
    const sample = await timed(bench.node('build-small', CLI));
    return { ...sample, 'over-node': (sample.wall - bare.sample.wall) * 1000 };
  };
  await bench.compare({
    workload: 'build-small',
    size: '10 objects',
    ours: () => repeat(ours),
    peers: { kustomize: kustomizePeer((program) => repeat(() => timed(program))) },
    metrics: { 'over-node': { unit: 'ms', better: 'lower' } },
  });
};
