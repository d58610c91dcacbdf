import type { Workload } from '../harness/bench.ts';
import type { Sample } from '../harness/rows.ts';
import { startReplay } from '../replay/replay.ts';
import { leaseGap, SHORT_LEASE } from './lease.ts';
import type { Report } from './protocol.ts';
import { checked, count, kubeloom, runOperator } from './subjects.ts';

/** As soon as the first reconcile starts, the watch expires and the relist finds every object changed. */
export const busy: Workload = async (bench) => {
  const objects = bench.scaled(50_000);
  const replay = await startReplay(bench, { kind: 'Widget', objects, updates: objects, missed: true });
  const command = kubeloom(bench, 'busy');

  async function run(workers: number): Promise<Sample> {
    await replay.send('rewind');
    const params = { mode: 'busy', objects, manager: { workers, leaderElection: SHORT_LEASE } };
    return runOperator(command, replay.kubeconfig, params, async (program): Promise<Sample> => {
      const working = await program.reached('working');
      program.send('time-loop');
      const [done] = await Promise.all([program.reached<Report>('done'), replay.send('play')]);
      const { wall, reconciles } = checked(done, replay.checksums[0]);
      const throughput = reconciles / (wall - working.usage.wall);
      program.send('loop-delay');
      const { p99, max } = await program.reached<{ p99: number; max: number }>('loop-delay');
      const gap = await leaseGap(replay, SHORT_LEASE);
      return workers === 1 ? { throughput } : { throughput, p99, 'longest-stall': max, 'lease-gap': gap };
    });
  }

  await bench.compare({
    workload: 'busy',
    size: `${count(objects, 'objects')}, two workers`,
    metrics: {
      throughput: { unit: '/s', better: 'higher' },
      'longest-stall': { unit: 'ms', better: 'lower' },
      'lease-gap': { unit: 'ms', better: 'lower' },
    },
    ours: () => run(2),
    peers: { 'one-worker': async () => ({ run: () => run(1) }) },
  });
};
