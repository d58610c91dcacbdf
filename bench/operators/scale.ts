import type { Workload } from '../harness/bench.ts';
import { DEFAULT_LEASE, leaseGap } from './lease.ts';
import type { Report } from './protocol.ts';
import { checked, runOperator } from './subjects.ts';
import { tenfold } from './tenfold.ts';

/** `start` under a Lease, and then a relist, which has to compare the whole cache with the server. */
export const scale: Workload = (bench) =>
  tenfold(bench, 'scale', {
    size: 50_000,
    noun: 'objects',
    scripts: (objects) => [{ kind: 'Widget', objects, updates: Math.ceil(objects / 100), missed: true }],
    metrics: { relist: { unit: 's', better: 'lower' }, 'lease-gap': { unit: 'ms', better: 'lower' } },
    run: (command, replay, objects) =>
      runOperator(
        command,
        replay.kubeconfig,
        { mode: 'read', objects, manager: { leaderElection: DEFAULT_LEASE } },
        async (program) => {
          const { wall, cpu } = (await program.reached('synced')).usage;
          const [done] = await Promise.all([program.reached<Report>('done'), replay.send('play')]);
          const end = checked(done, replay.checksums[0]);
          return {
            wall,
            cpu,
            memory: end.memory,
            relist: end.wall - wall,
            'lease-gap': await leaseGap(replay, DEFAULT_LEASE),
          };
        },
      ),
  });
