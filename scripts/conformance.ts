// npm run conformance -- CORPUS [--seed N] [--only TEXT]
// A case passes if it gives kustomize's result both alone and among the others, shuffled, in a pool.
import { parseArgs } from 'node:util';
import { kustomize, ManifestPool } from 'kubeloom/manifests';
import { Random } from '../bench/harness/random.ts';
import { BUILD_FLAGS, toKustomizeOptions } from '../src/cli/build-options.ts';
import { readCorpus, sha256, type Case } from './corpus.ts';

const { values, positionals } = parseArgs({
  options: { seed: { type: 'string', default: '1' }, only: { type: 'string', default: '' } },
  allowPositionals: true,
});
if (positionals.length !== 1) {
  console.error('Usage: npm run conformance -- CORPUS [--seed N] [--only TEXT]');
  process.exit(2);
}
const cases = readCorpus(positionals[0]).filter(({ name }) => name.includes(values.only));
const failed = new Set<Case>();

async function check(each: Case, how: string, builder: Pick<ManifestPool, 'kustomize'>): Promise<void> {
  const options = toKustomizeOptions(parseArgs({ args: each.flags, options: BUILD_FLAGS }).values);
  const problem = await builder.kustomize(each.dir, { ...options, output: 'yaml' }).then(
    (yaml) => {
      if (!each.ok) return 'built, but kustomize refuses it';
      return sha256(yaml) !== each.sha256 && `differs: ${Buffer.byteLength(yaml)} bytes against ${each.bytes}`;
    },
    // A crash is no refusal.
    (error: Error) => (each.ok || error.name !== 'KubeloomError') && `failed: ${error.message}`,
  );
  if (!problem) return;
  failed.add(each);
  console.log(`FAIL ${each.name} (${how}) ${problem}`);
}

for (const each of cases) await check(each, 'alone', { kustomize });

const random = new Random(Number(values.seed));
const shuffled = cases.map((each) => ({ each, rank: random.below(2 ** 30) })).sort((a, b) => a.rank - b.rank);
const pool = new ManifestPool({ workers: 4 });
await Promise.all(shuffled.map(({ each }) => check(each, 'in the pool', pool)));
await pool.close();

console.log(`${cases.length - failed.size} passed, ${failed.size} failed`);
process.exitCode = failed.size > 0 || cases.length === 0 ? 1 : 0;
