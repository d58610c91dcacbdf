import { readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { ConfigError } from '../api/errors.ts';
import type { Operator } from '../api/operator.ts';
import { Manager } from '../main/manager/manager.ts';
import type { ManagerOptions } from '../main/manager/options.ts';
import { LogWriter } from '../main/telemetry/log-writer.ts';
import type { Cluster } from '../testing/cluster.ts';
import { defineCommand, usageError } from './command.ts';
import { choice } from './flag-values.ts';
import { exitSoon, loadOperator, operatorPath, projectOf } from './operator-file.ts';
import { managerOptions, RUN_FLAGS } from './run/flags.ts';
import { readableLine } from './run/log-format.ts';
import { runOnEdits, stopSignal, tellWatcher } from './run/watch.ts';

async function readConfig(file: string): Promise<unknown> {
  const { readYaml } = await import('../manifests/yaml/read.ts');
  const documents = readYaml(await readFile(file), file);
  if (documents.length !== 1) throw new ConfigError(`${file} must hold one document, not ${documents.length}`);
  return documents[0].value;
}

async function startLocal(): Promise<Cluster> {
  console.error('Starting a local control plane...');
  const cluster = await (await import('../testing/cluster.ts')).startCluster();
  // Whatever else the operator's code starts must not reach the user's real cluster either.
  process.env.KUBECONFIG = cluster.kubeconfig;
  console.log(`export KUBECONFIG='${cluster.kubeconfig.replaceAll("'", `'\\''`)}'`);
  return cluster;
}

function checkWebhookFlags({ webhooks }: Operator, options: ManagerOptions, installsCrds: boolean): void {
  if (webhooks.length > 0 && options.webhooks === undefined) {
    throw usageError(
      'The operator has webhooks. Give --webhook-service, --webhook-cert-dir, --local or --webhooks off.',
    );
  }
  if (
    installsCrds &&
    !(options.webhooks && options.webhooks.local) &&
    webhooks.some(({ type }) => type === 'conversion')
  ) {
    throw usageError('--install-crds cannot say where the conversion webhook is. Apply what kubeloom generate writes.');
  }
}

export const command = defineCommand({
  operands: 'OPERATOR',
  description: `Runs the operator in the module OPERATOR until SIGINT or SIGTERM.
It uses the current kubeconfig, or in a Pod its ServiceAccount.`,
  options: RUN_FLAGS,
  examples: [
    'kubeloom run src/operator.ts --local --watch',
    'kubeloom run src/operator.ts --namespaces team-a --leader-elect my-operator --metrics-port 8080',
  ],
  async run(flags, operands) {
    const path = operatorPath(operands);
    const options = managerOptions(flags);
    const installsCrds = Boolean(flags.local ?? flags['install-crds']);
    const { isTTY } = process.stderr;
    const writer = new LogWriter();
    if (choice('log-format', flags['log-format'] ?? (isTTY ? 'text' : 'json'), ['text', 'json']) === 'text') {
      const colors = isTTY && process.stderr.hasColors();
      options.log = { ...options.log, write: (line) => writer.write(readableLine(line, colors)) };
    }
    if (flags.config !== undefined) options.config = await readConfig(flags.config);

    const signal = stopSignal();
    const cluster = flags.local ? await startLocal() : undefined;
    // The garbage collector is slow to notice new kinds by itself.
    const restartCollector = (): Promise<void> | undefined => cluster?.installCrds([]);
    try {
      if (flags.watch) {
        const args = process.argv.slice(3).filter((arg) => !/^--(local|watch)(=|$)/.test(arg));
        if (installsCrds) args.unshift('--install-crds');
        if (options.webhooks && options.webhooks.local) args.unshift('--webhooks=local');
        await runOnEdits(projectOf(path) ?? dirname(path), ['run', ...args], signal, restartCollector);
        return;
      }
      const { operator, resources } = await loadOperator(path);
      checkWebhookFlags(operator, options, installsCrds);
      const manager = new Manager(operator as Operator<unknown>, options);
      if (installsCrds) {
        const { installCrds } = await import('./run/install-crds.ts');
        await installCrds(operator, resources(), options, signal);
        await restartCollector();
        tellWatcher();
      }
      await manager.run(signal);
    } finally {
      await Promise.all([writer.close(), cluster?.stop()]);
      exitSoon();
    }
  },
});
