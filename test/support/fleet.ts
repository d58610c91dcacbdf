import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { checkGate, checkRuns } from '../../bench/soak/check.ts';
import { Fleet, type Election } from '../../bench/soak/fleet.ts';
import { entriesOf } from '../../bench/soak/history.ts';
import { Task } from '../../bench/soak/task.ts';
import { Tasks } from '../../bench/soak/tasks.ts';
import { api, createNamespace, sharedCluster } from './cluster.ts';

export const SHORT: Election = { shards: 0, leaseDuration: 4000, renewDeadline: 3000, retryPeriod: 300 };
/** No Lease expires and none is polled within a test, so each takeover is the work of a release and a watch. */
export const LONG: Election = { shards: 0, leaseDuration: 3_600_000, renewDeadline: 1_800_000, retryPeriod: 600_000 };

export const eventually = <T>(check: () => T) => vi.waitFor(check, { timeout: 90_000, interval: 50 });

let installed;

/** Real processes of the soak's operator in a new namespace, for the length of the test. */
export async function startFleet(options = {}) {
  const cluster = await sharedCluster();
  await (installed ??= cluster.installCrds([Task]));
  const namespace = await createNamespace(cluster);
  const folder = mkdtempSync(join(tmpdir(), 'fleet-test-'));
  const fleet = new Fleet({ cluster, namespace, folder, recordRequests: true, leaderRunnable: true, ...options });
  const tasks = new Tasks(cluster, namespace);
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail') for (const { name, output } of fleet.replicas) console.log(name, output);
    await fleet.stop();
    rmSync(folder, { recursive: true });
  });

  const seen = (type, replica?): any[] =>
    entriesOf(fleet.history(), type).filter((entry) => !replica || entry.replica === replica.name);
  const sees = (type, replica?) => eventually(() => expect(seen(type, replica), type).not.toEqual([]));
  const leases = `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`;
  return {
    cluster,
    namespace,
    leases,
    fleet,
    tasks,
    seen,
    sees,
    add: async (election: Election, manager = {}) => {
      const replica = await fleet.add(election, { workers: 1, ...manager });
      await sees('ready', replica);
      return replica;
    },
    /** Each Lease's holder, by the replica's name. */
    holders: async (): Promise<Record<string, string>> => {
      const { items } = await api(cluster, 'GET', leases);
      return Object.fromEntries(items.map(({ metadata, spec }) => [metadata.name, spec.holderIdentity?.split('_')[0]]));
    },
    converged: () => eventually(async () => expect(await tasks.differences(false)).toEqual([])),
    violations: () => [...checkGate(fleet.history(), fleet.electionOf), ...checkRuns(fleet.history())],
  };
}
