import type { KubeClient } from '../api/client.ts';
import type { ClientOptions } from '../main/credentials/create-client.ts';
import { runInputJob, type InputResult } from '../manifests/schema/validation/input-job.ts';
import { BUILD_FLAGS, toKustomizeOptions } from './build-options.ts';
import { defineCommand, usageError } from './command.ts';
import { keepOnceLocal } from './one-thread.ts';
import { writeDirectly } from './output.ts';
import { findWork, type Work } from './validate/inputs.ts';
import { formatClosing, formatFindings, summarise } from './validate/output.ts';
import { runRounds, type Runner, type Settings } from './validate/rounds.ts';

/** Below about this many bytes of YAML for each, threads take longer to start and warm up than they save. */
const THREAD_WEIGHT = 4 * 2 ** 20;

async function checkSchemas(work: Work[], settings: Settings, client?: KubeClient): Promise<InputResult[]> {
  const worthwhile = Math.floor(work.reduce((sum, { weight }) => sum + weight, 0) / THREAD_WEIGHT);
  const workers = worthwhile > 1 ? Math.min(worthwhile, (await import('../main/pool/size.ts')).defaultPoolSize()) : 1;
  if (workers === 1) {
    keepOnceLocal();
    // A string cut from a file keeps the whole file in memory, and a copy does not.
    return runRounds(work, settings, { concurrency: 1, run: (job) => runInputJob(job, client).then(structuredClone) });
  }
  const threads = await import('../main/pool/manifest-pool.ts');
  const pool = new threads.ManifestPool({ workers });
  const runner: Runner = { concurrency: workers + 1, run: (job) => pool[threads.validateInputs](job, client) };
  return runRounds(work, settings, runner).finally(() => pool.close());
}

async function checkWithCluster(
  work: Work[],
  settings: Settings,
  options: ClientOptions,
  dryRun?: boolean,
): Promise<InputResult[]> {
  const client = await (await import('../main/credentials/create-client.ts')).createClient(options);
  try {
    const results = await checkSchemas(work, settings, client);
    if (dryRun) {
      const { addDryRuns } = await import('./validate/server.ts');
      await addDryRuns(client, work, results, settings.allowMissingSchemas);
    }
    return results;
  } finally {
    await client.close();
  }
}

export const command = defineCommand({
  operands: 'PATH...',
  description: `Checks manifests against their schemas, as the API server does when kubectl applies them.
A path is a file, a folder, a kustomization (which is built), or - for standard input.
Exits with 1 if there are findings, and with 2 if the validation could not be done.`,
  options: {
    crds: {
      type: 'string',
      multiple: true,
      value: 'PATH',
      help: 'Take schemas from the CRDs in this file or folder too',
    },
    'from-cluster': { type: 'boolean', help: "Take the other schemas from the cluster's OpenAPI" },
    server: { type: 'boolean', help: "Add the API server's own dry run; implies --from-cluster" },
    'allow-missing-schemas': { type: 'boolean', help: 'Let custom resources that have no schema pass' },
    output: { type: 'string', short: 'o', value: 'FORMAT', default: 'text', help: 'text or json' },
    kubeconfig: { type: 'string', value: 'FILE', help: 'The kubeconfig for --from-cluster and --server' },
    context: { type: 'string', value: 'NAME', help: 'The kubeconfig context' },
    'load-restrictor': BUILD_FLAGS['load-restrictor'],
    'enable-helm': BUILD_FLAGS['enable-helm'],
  },
  examples: [
    'kubeloom validate deploy/ overlays/production',
    'helm template shop ./chart | kubeloom validate --crds crds/ -',
    'kubeloom validate --server --output json app.yaml',
  ],
  async run(values, paths) {
    const { crds = [], output, server, kubeconfig, context } = values;
    const online = server ?? values['from-cluster'];
    if (paths.length === 0) throw usageError('Name a file or folder, or - for standard input.');
    if (output !== 'text' && output !== 'json') throw usageError(`--output must be text or json, not '${output}'.`);
    if (!online && (kubeconfig ?? context))
      throw usageError('--kubeconfig and --context need --from-cluster or --server.');

    let results: InputResult[];
    try {
      const work = await findWork(paths, toKustomizeOptions(values));
      const settings = { crds, allowMissingSchemas: values['allow-missing-schemas'] ?? false };
      results = online
        ? await checkWithCluster(work, settings, { kubeConfig: kubeconfig, context }, server)
        : await checkSchemas(work, settings);
    } catch (error) {
      // Exit code 1 always means that the manifests are at fault.
      if (!(error instanceof Error && 'code' in error) || error.code === 'USAGE') throw error;
      console.error(`Error: ${error.message}`);
      return 2;
    }

    const summary = summarise(results);
    // An empty input usually means that the step before it failed, or that the path is wrong.
    if (summary.valid && summary.objects === 0)
      throw usageError(`There are no manifests in ${paths.join(', ').replace(/^-$/, 'standard input')}.`);
    writeDirectly(1, output === 'json' ? `${JSON.stringify(summary, undefined, 2)}\n` : formatFindings(summary));
    if (output === 'text') writeDirectly(2, formatClosing(summary));
    return summary.valid ? 0 : 1;
  },
});
