// Several processes on a real API server, with the election's default durations.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startCluster } from 'kubeloom/testing';
import { adminRequest, waitUntil } from '../../src/testing/admin.ts';
import type { Bench, Workload } from '../harness/bench.ts';
import { checkRuns } from '../soak/check.ts';
import { Fleet } from '../soak/fleet.ts';
import { entriesOf, now, type Entry } from '../soak/history.ts';
import { Task } from '../soak/task.ts';
import { Tasks } from '../soak/tasks.ts';

const NAMESPACE = 'default';
const DEFAULTS = { leaseDuration: 15_000, renewDeadline: 10_000, retryPeriod: 2000 };
const SHARDS = 16;
const WAIT_MS = 100;
const QUIET_MS = 1500;
const MILLISECONDS = { unit: 'ms', better: 'lower' } as const;

/** Fills a cluster with Tasks. Returns a way to run replicas on it, and one to make them rerun every Task. */
async function prepare(bench: Bench, objects: number) {
  const cluster = await startCluster({ garbageCollector: false, crds: [Task] });
  bench.defer(() => cluster.stop());
  const tasks = new Tasks(cluster, NAMESPACE);
  for (let index = 0; index < objects; index++) await tasks.put(`task-${index}`, { value: 1, work: WAIT_MS });

  async function withReplicas<T>(count: number, shards: number, use: (fleet: Fleet) => Promise<T>): Promise<T> {
    const operator = join(import.meta.dirname, 'operator.ts');
    const fleet = new Fleet({ cluster, namespace: NAMESPACE, folder: bench.tempDir(), operator });
    bench.defer(() => fleet.stop());
    try {
      for (let index = 0; index < count; index++) await fleet.add({ shards, ...DEFAULTS });
      await historyOnce(fleet, 'the replicas to settle', (history) => {
        const ends = entriesOf(history, 'end');
        return (
          entriesOf(history, 'ready').length === count && ends.length >= objects && now() > ends.at(-1)!.at + QUIET_MS
        );
      });
      const result = await use(fleet);
      const [problem] = checkRuns(fleet.history());
      if (problem) throw new Error(problem);
      return result;
    } finally {
      await fleet.stop();
      await adminRequest(cluster, 'DELETE', `/apis/coordination.k8s.io/v1/namespaces/${NAMESPACE}/leases`);
    }
  }
  const rerun = (): Promise<string> =>
    adminRequest(cluster, 'POST', `/api/v1/namespaces/${NAMESPACE}/configmaps`, {
      metadata: { generateName: 'rerun-' },
    });
  return { withReplicas, rerun };
}

async function historyOnce(fleet: Fleet, what: string, holds: (history: Entry[]) => boolean): Promise<void> {
  await waitUntil(what, AbortSignal.timeout(300_000), async () => {
    await sleep(250);
    if (!holds(fleet.history())) throw new Error('it has not happened');
  });
}

const runsSince = (history: Entry[], time: number) => entriesOf(history, 'start').filter(({ at }) => at > time);
const keysIn = (runs: { key: string }[]): Set<string> => new Set(runs.map(({ key }) => key));

export const replicas: Workload = async (bench) => {
  const objects = bench.scaled(2000);
  const { withReplicas, rerun } = await prepare(bench, objects);
  for (const count of [1, 2, 4]) {
    const ours = () =>
      withReplicas(count, SHARDS, async (fleet) => {
        const start = now();
        await rerun();
        await historyOnce(
          fleet,
          'every run',
          (history) => entriesOf(history, 'end').filter(({ at }) => at > start).length >= objects,
        );
        const history = fleet.history();
        const runs = runsSince(history, start);
        if (runs.length !== objects || keysIn(runs).size !== objects) throw new Error('Not every key ran exactly once');
        return { throughput: (1000 * objects) / (entriesOf(history, 'end').at(-1)!.at - start) };
      });
    const size = `${objects.toLocaleString('en')} reconciles that wait ${WAIT_MS} ms, ${SHARDS} shards`;
    const metrics = { throughput: { unit: '/s', better: 'higher' } } as const;
    await bench.compare({ workload: `replicas:${count}`, size, ours, metrics });
  }
};

/** From the signal to an idle holder until the other replica's first reconcile of a key that it has taken over. */
export const takeover: Workload = async (bench) => {
  const objects = bench.scaled(200);
  const { withReplicas } = await prepare(bench, objects);
  for (const [mode, shards] of Object.entries({ leader: 0, shards: SHARDS })) {
    const after = (signal: 'SIGTERM' | 'SIGKILL'): Promise<number> =>
      withReplicas(2, shards, async (fleet) => {
        const start = now();
        await fleet.running.find(({ leads }) => leads)!.end(signal);
        await historyOnce(fleet, 'the takeover', (history) => runsSince(history, start).length > 0);
        return runsSince(fleet.history(), start)[0].at - start;
      });
    await bench.compare({
      workload: `takeover:${mode}`,
      size: `${objects} objects, 2 replicas`,
      ours: async () => ({ planned: await after('SIGTERM'), killed: await after('SIGKILL') }),
      metrics: { planned: MILLISECONDS, killed: MILLISECONDS },
    });
  }
};
