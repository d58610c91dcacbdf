import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFailed, onTestFinished } from 'vitest';
import { readYaml } from '../../src/manifests/yaml/read.ts';
import { kubeconfigFor } from '../../src/testing/admin.ts';
import { runProgram } from './cli.ts';
import { api } from './cluster.ts';
import { eventually } from './operator.ts';
import { tool } from './tools.ts';

export const manifestsIn = (file: string): any[] => readYaml(readFileSync(file), file).map(({ value }) => value);

/** Runs Node until the test ends. */
export function startNode(args: string[], options: object) {
  const child = spawn(process.execPath, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
  const closed = once(child, 'close').then(([code]) => code);
  const program = {
    output: '',
    closed,
    printed: (pattern: RegExp) => eventually(() => pattern.exec(program.output), `output that matches ${pattern}`),
    stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal);
      return closed;
    },
  };
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text) => (program.output += text));
  onTestFailed(() => console.log(program.output));
  onTestFinished(() => program.stop());
  return program;
}

/**
 * Applies a project's generated `deploy` folder with kubectl. There is no kubelet, so it gives what a Pod would have:
 * the container's arguments, moved to free ports on loopback, and an environment with the ServiceAccount's token.
 */
export async function deploy(cluster, cwd: string) {
  const kubectl = [
    '--kubeconfig',
    cluster.kubeconfig,
    '--cache-dir',
    join(cwd, '.kube'),
    'apply',
    '--server-side',
    '-k',
    'deploy',
  ];
  expect(await runProgram(await tool('kubectl'), kubectl, { cwd })).toMatchObject({ code: 0, stderr: '' });
  await cluster.installCrds([]);
  const [{ metadata, spec }] = manifestsIn(join(cwd, 'deploy/deployment.yaml'));
  const { namespace } = metadata;
  const pod = spec.template.spec;
  await api(cluster, 'POST', `/api/v1/namespaces/${namespace}/pods?dryRun=All`, {
    metadata: { name: 'admitted' },
    spec: pod,
  });

  const { status } = await api(
    cluster,
    'POST',
    `/api/v1/namespaces/${namespace}/serviceaccounts/${pod.serviceAccountName}/token`,
    { spec: {} },
  );
  const account = { server: cluster.server, ca: cluster.ca, token: status.token };
  // The authorizer's cache lags behind the bindings.
  await eventually(() => api(account, 'GET', `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`));
  const config = JSON.parse(kubeconfigFor(account));
  config.contexts[0].context.namespace = namespace;
  const KUBECONFIG = join(cwd, 'account.kubeconfig');
  writeFileSync(KUBECONFIG, JSON.stringify(config));
  const args = pod.containers[0].args.map((arg) =>
    arg.replace('$(POD_IP)', '127.0.0.1').replace(/-port=\d+$/, '-port=0'),
  );
  return { namespace, account, args, env: { ...process.env, KUBECONFIG } };
}
