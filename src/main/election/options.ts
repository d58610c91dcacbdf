import { toMilliseconds, type Duration } from '../../api/duration.ts';
import { ConfigError } from '../../api/errors.ts';
import { isDnsLabel, isDnsSubdomain } from '../../api/names.ts';
import { checkInteger, checkOptions } from '../../api/options.ts';

export interface LeaderElectionOptions {
  /** The name of the Lease. Every replica of one operator uses the same. */
  id: string;
  /** Where the Leases are. By default the Pod's namespace, or that of the kubeconfig's context. */
  namespace?: string;
  /** Names this replica in the Leases; by default the host name. A random suffix keeps it unique. */
  identity?: string;
  /** How long others wait for a holder that has gone quiet. 15 s by default; rounded up to whole seconds. */
  leaseDuration?: Duration;
  /** How long after its last renewal the holder may still write. 10 s by default. */
  renewDeadline?: Duration;
  /** How often the holder renews. 2 s by default. */
  retryPeriod?: Duration;
}

export interface ShardingOptions extends LeaderElectionOptions {
  /** How many shards the keys hash to, from 1 to 1024. It bounds the number of replicas that have work. */
  shards: number;
}

export interface CoordinatorOptions {
  leaderElection?: LeaderElectionOptions;
  sharding?: ShardingOptions;
}

/** Checked options. Times are milliseconds. */
export interface ElectionSettings {
  id: string;
  namespace: string | undefined;
  identity: string | undefined;
  /** 0 when one leader does all the work. */
  shards: number;
  leaseDuration: number;
  renewDeadline: number;
  retryPeriod: number;
}

export const MAX_SHARDS = 1024;
/** Leaves room, within a name's 253 characters, for the suffixes of the other Leases. */
const MAX_ID_LENGTH = 230;
const MAX_LEASE_DURATION = 24 * 3_600_000;
const TYPES = {
  id: 'string',
  namespace: 'string',
  identity: 'string',
  leaseDuration: 'any',
  renewDeadline: 'any',
  retryPeriod: 'any',
} as const;

function merge({ leaderElection, sharding }: CoordinatorOptions): Partial<ShardingOptions> {
  if (leaderElection) checkOptions('leaderElection', leaderElection, TYPES);
  if (sharding) checkOptions('sharding', sharding, { ...TYPES, shards: 'number' });
  const merged: Record<string, unknown> = { ...leaderElection };
  for (const [field, value] of Object.entries(sharding || {})) {
    if (value !== undefined && !Object.is((merged[field] ??= value), value)) {
      throw new ConfigError(`leaderElection.${field} and sharding.${field} differ. Give only sharding: it elects too`);
    }
  }
  return merged;
}

/** The options must ask for an election. */
export function electionSettings(options: CoordinatorOptions): ElectionSettings {
  const option = options.sharding ? 'sharding' : 'leaderElection';
  const { id = '', namespace, identity, shards = 0, ...times } = merge(options);
  const leaseDuration = toMilliseconds(times.leaseDuration ?? '15s', `${option}.leaseDuration`);
  const renewDeadline = toMilliseconds(times.renewDeadline ?? '10s', `${option}.renewDeadline`);
  const retryPeriod = toMilliseconds(times.retryPeriod ?? '2s', `${option}.retryPeriod`);
  const check = (holds: boolean, problem: string): void => {
    if (!holds) throw new ConfigError(`${option}.${problem}`);
  };
  check(
    isDnsSubdomain(id) && id.length <= MAX_ID_LENGTH,
    `id names a Lease, so it must be 1 to ${MAX_ID_LENGTH} lower-case letters, digits, '-' and '.', not '${id}'`,
  );
  check(namespace === undefined || isDnsLabel(namespace), `namespace '${namespace}' is not a valid name`);
  if (options.sharding) checkInteger('sharding.shards', options.sharding.shards, 1, MAX_SHARDS);
  check(retryPeriod > 0, 'retryPeriod must be more than 0');
  check(
    renewDeadline > 1.2 * retryPeriod,
    `renewDeadline (${renewDeadline} ms) must be more than 1.2 times retryPeriod (${retryPeriod} ms)`,
  );
  check(
    leaseDuration > renewDeadline,
    `leaseDuration (${leaseDuration} ms) must be more than renewDeadline (${renewDeadline} ms)`,
  );
  check(leaseDuration <= MAX_LEASE_DURATION, 'leaseDuration must be at most 24h');
  return { id, namespace, identity, shards, leaseDuration, renewDeadline, retryPeriod };
}

/** The RBAC rule that the election needs in the namespace of its Leases. */
export function leaseRule(sharded: boolean): { apiGroups: string[]; resources: string[]; verbs: string[] } {
  const verbs = ['list', 'watch', 'create', 'update'];
  return { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: sharded ? [...verbs, 'delete'] : verbs };
}
