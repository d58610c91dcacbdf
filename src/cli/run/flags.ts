import { electionSettings } from '../../main/election/options.ts';
import type { ManagerOptions } from '../../main/manager/options.ts';
import { MAX_READERS } from '../../shared/heap.ts';
import { LOG_LEVELS } from '../../shared/logger.ts';
import { usageError, type Values } from '../command.ts';
import { checkFlags, choice, integerFlag } from '../flag-values.ts';
import { PLACEMENT_FLAGS, placementOf } from '../placement.ts';

export const RUN_FLAGS = {
  local: { type: 'boolean', help: 'Start a local control plane with the CRDs, and run on that' },
  watch: { type: 'boolean', help: 'Restart when a source file of the project changes' },
  'install-crds': { type: 'boolean', help: "Apply the operator's CRDs first" },
  kubeconfig: { type: 'string', value: 'FILE', help: 'The kubeconfig to use' },
  context: { type: 'string', value: 'NAME', help: 'Its context' },
  config: { type: 'string', value: 'FILE', help: 'YAML or JSON that each .setup gets as config' },
  workers: {
    type: 'string',
    value: 'N',
    help: 'Worker threads (default: as needed, up to one for each CPU). 0 is for a debugger',
  },
  ...PLACEMENT_FLAGS,
  'leader-elect': { type: 'string', value: 'LEASE', help: 'Elect a leader on the Lease of this name' },
  'lease-namespace': {
    type: 'string',
    value: 'NAME',
    help: "Where the Leases are (default: the Pod's or the context's)",
  },
  'metrics-port': { type: 'string', value: 'PORT', help: 'Serve /metrics' },
  'health-port': { type: 'string', value: 'PORT', help: 'Serve /healthz and /readyz' },
  'bind-address': { type: 'string', value: 'IP', help: 'Where the servers listen (default: 127.0.0.1)' },
  'webhook-service': { type: 'string', value: 'NAME', help: 'Serve webhooks, issuing a certificate for this Service' },
  'webhook-cert-dir': { type: 'string', value: 'DIR', help: 'Serve webhooks with the tls.crt and tls.key here' },
  webhooks: { type: 'string', value: 'MODE', help: 'off, or local for an API server on this machine' },
  'webhook-port': { type: 'string', value: 'PORT', help: 'Their port (default: 9443)' },
  'log-level': { type: 'string', value: 'LEVEL', default: 'info', help: LOG_LEVELS.join(', ') },
  'log-format': { type: 'string', value: 'FORMAT', help: 'text or json (default: text on a terminal)' },
} as const;

type Flags = Values<typeof RUN_FLAGS>;

function port(flags: Flags, flag: `${'metrics' | 'health' | 'webhook'}-port`): number | undefined {
  const text = flags[flag];
  return text === undefined ? undefined : integerFlag(flag, text, 0, 65_535);
}

function webhooksOf(flags: Flags, host: string): ManagerOptions['webhooks'] {
  const { 'webhook-service': name, 'webhook-cert-dir': certDir } = flags;
  const given = [name, certDir, flags.webhooks].filter((value) => value !== undefined);
  if (given.length > 1) throw usageError('Give only one of --webhook-service, --webhook-cert-dir and --webhooks.');
  // An unset shell variable must not turn into the mode `local`, which registers webhooks in the cluster.
  if (name === '' || certDir === '') throw usageError('--webhook-service and --webhook-cert-dir cannot be empty.');
  if (given.length === 0 && !flags.local) return undefined;
  const mode = name || certDir ? undefined : choice('webhooks', flags.webhooks ?? 'local', ['local', 'off']);
  return mode !== 'off' && { name, certDir, local: mode === 'local', host, port: port(flags, 'webhook-port') };
}

export function managerOptions(flags: Flags): ManagerOptions {
  const {
    kubeconfig,
    context,
    workers,
    'leader-elect': id,
    'lease-namespace': namespace,
    'bind-address': host = '127.0.0.1',
  } = flags;
  const { namespaces, shards } = placementOf(flags);
  if (flags.local && (kubeconfig ?? context)) throw usageError('--local takes no --kubeconfig or --context.');
  if (id === undefined && (shards ?? namespace))
    throw usageError('--shards and --lease-namespace need --leader-elect.');
  if (host === '') throw usageError('--bind-address is empty. For every interface, give :: or 0.0.0.0.');
  const election =
    id === undefined ? {} : shards ? { sharding: { id, namespace, shards } } : { leaderElection: { id, namespace } };
  if (id !== undefined) checkFlags(() => electionSettings(election));
  const endpoint = (number?: number): { host: string; port: number } | undefined =>
    number === undefined ? undefined : { host, port: number };
  return {
    ...election,
    kubeConfig: kubeconfig,
    context,
    namespaces,
    workers: workers === undefined ? undefined : integerFlag('workers', workers, 0, MAX_READERS),
    metrics: endpoint(port(flags, 'metrics-port')),
    health: endpoint(port(flags, 'health-port')),
    webhooks: webhooksOf(flags, host),
    log: { level: choice('log-level', flags['log-level'], LOG_LEVELS) },
  };
}
