// One cold command over a folder of manifests, against kubeconform with its schemas on disk and a worker for each core.
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { corpusOutput } from '../../scripts/corpus-output.ts';
import type { Summary } from '../../src/cli/validate/output.ts';
import { printYaml } from '../../src/manifests/yaml/print.ts';
import { readYaml } from '../../src/manifests/yaml/read.ts';
import type { Bench, Workload } from '../harness/bench.ts';
import { timeCommand } from '../harness/command.ts';
import { installKubeconform, VERSION, writeSchemas } from './kubeconform.ts';
import { application, ROUTE_CRD } from './repository.ts';

const CLI = join(import.meta.dirname, '../../dist/src/cli/bin.cjs');

/** Both sides must see every object, and find `invalid` of them invalid where that is known. */
async function compareOn(bench: Bench, workload: string, folder: string, invalid?: number): Promise<void> {
  const files = readdirSync(folder).map((name) => join(folder, name));
  const objects = files.flatMap((file) => readYaml(readFileSync(file)).map(({ value }) => value));
  const megabytes = files.reduce((sum, file) => sum + statSync(file).size, 0) / 1e6;
  const total = objects.length;
  const check = (seen: number, refused: number): void => {
    // Real manifests hold a few mistakes, and kubeconform's schemas find others than the server's.
    const plausible = invalid === undefined ? refused < total / 20 : refused === invalid;
    if (seen !== total || !plausible) throw new Error(`${refused} of ${seen} objects were refused; there are ${total}`);
  };
  await bench.compare({
    workload,
    size: `${total.toLocaleString('en')} objects, ${megabytes.toPrecision(2)} MB`,
    async ours() {
      const command = bench.node(workload, CLI, 'validate', '--allow-missing-schemas', '--output=json', folder);
      const { sample, stdout } = await timeCommand(command, { mayFail: true });
      const summary = JSON.parse(stdout.toString()) as Summary;
      check(summary.objects, new Set(summary.findings.map(({ file, object }) => `${file} ${object}`)).size);
      return sample;
    },
    peers: {
      async kubeconform() {
        const options = [
          '-strict',
          '-ignore-missing-schemas',
          '-summary',
          '-output=json',
          `-n=${Math.max(4, availableParallelism())}`,
        ];
        const command = [
          await installKubeconform(),
          ...options,
          '-schema-location',
          await writeSchemas(bench.tempDir(), objects),
          folder,
        ];
        return {
          version: VERSION,
          async run() {
            const { sample, stdout } = await timeCommand(command, { mayFail: true });
            const { summary } = JSON.parse(stdout.toString()) as { summary: Record<string, number> };
            check(summary.valid + summary.invalid + summary.errors + summary.skipped, summary.invalid + summary.errors);
            return sample;
          },
        };
      },
    },
  });
}

async function compareOnRepository(bench: Bench, workload: string, applications: number): Promise<void> {
  const folder = bench.tempDir();
  writeFileSync(join(folder, 'crd.yaml'), printYaml([ROUTE_CRD]));
  for (let index = 0; index < applications; index++) {
    writeFileSync(join(folder, `app-${index}.yaml`), printYaml(application(index, index % 49 === 0)));
  }
  await compareOn(bench, workload, folder, Math.ceil(applications / 49));
}

export const validate: Workload = async (bench) => {
  const corpus = process.env.KUBELOOM_CORPUS;
  if (corpus) {
    const folder = bench.tempDir();
    for await (const { name, yaml } of corpusOutput(corpus, 'real/')) {
      writeFileSync(join(folder, `${name.replaceAll('/', '_')}.yaml`), yaml);
    }
    await compareOn(bench, 'validate', folder);
  } else bench.note('validate: skipping the corpus, since KUBELOOM_CORPUS is not set');
  await compareOnRepository(bench, 'validate-many', bench.scaled(2500));
  await compareOnRepository(bench, 'validate-small', 3);
};
