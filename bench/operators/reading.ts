// The workloads that only read, against the replay server.
import type { Bench, Workload } from '../harness/bench.ts';
import { percentile, type Sample } from '../harness/rows.ts';
import type { Script } from '../replay/recording.ts';
import { startReplay, type Replay } from '../replay/replay.ts';
import type { Report } from './protocol.ts';
import { checked, count, PEERS, runOperator, sides, SLOW_PEERS, type Peers } from './subjects.ts';

type Input = Omit<Script, 'kind'>;

async function readAll(replay: Replay, { objects, rate }: Input, command: string[]): Promise<Sample> {
  await replay.send('rewind');
  return runOperator(command, replay.kubeconfig, { mode: 'read', objects }, async (program): Promise<Sample> => {
    await program.reached('synced');
    const [done] = await Promise.all([program.reached<Report>('done'), replay.send('play')]);
    const sample = checked(done, replay.checksums[0]);
    if (!rate) return { ...sample, 'server-cpu': (await replay.send('state')).cpu };
    // The wall time is the pace.
    const { cpu, memory, reconciles } = sample;
    return { cpu, memory, p99: percentile(done.latencies, 0.99) / 1000, reconciles };
  });
}

async function compare(bench: Bench, workload: string, input: Input, peers: Peers): Promise<void> {
  const { objects, updates, rate } = input;
  const replay = await startReplay(bench, { kind: 'Widget', ...input });
  bench.note(`${workload}: objects average ${Math.round(replay.objectBytes)} bytes`);
  await bench.compare({
    workload,
    size: [count(objects, 'objects'), updates && count(updates, 'updates'), rate && `${rate} a second`]
      .filter(Boolean)
      .join(', '),
    metrics: { 'server-cpu': { unit: 's', better: 'neither' } },
    ...sides(bench, workload, peers, (command) => readAll(replay, input, command)),
  });
  replay.stop();
}

function reading(workload: string, { objects, updates, rate }: Input, slowShare: number): Workload {
  return async (bench) => {
    const input = (share: number): Input => ({
      objects: bench.scaled(objects * share),
      updates: updates && bench.scaled(updates * share),
      rate,
    });
    await compare(bench, workload, input(1), PEERS);
    if (bench.wants('kopf')) await compare(bench, workload, input(slowShare), SLOW_PEERS);
  };
}

export const start = reading('start', { objects: 50_000 }, 0.2);
export const churn = reading('churn', { objects: 50_000, updates: 200_000 }, 0.05);
export const paced = reading('paced', { objects: 2000, updates: 16_000, rate: 900 }, 0.25);
