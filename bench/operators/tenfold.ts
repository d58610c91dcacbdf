import type { Bench } from '../harness/bench.ts';
import type { Metric, Sample } from '../harness/rows.ts';
import type { Script } from '../replay/recording.ts';
import { startReplay, type Replay } from '../replay/replay.ts';
import { count, kubeloom } from './subjects.ts';

/** Something to measure at one size and at ten times that. Whatever grows more than tenfold is a bug. */
export interface Tenfold {
  /** The smaller size, and what it counts. */
  size: number;
  noun: string;
  scripts(size: number): Script[];
  run(command: string[], replay: Replay, size: number): Promise<Sample>;
  metrics?: Record<string, Metric>;
}

export async function tenfold(bench: Bench, workload: string, path: Tenfold, maxRuns?: number): Promise<void> {
  for (const size of [1, 10].map((times) => times * bench.scaled(path.size))) {
    const replay = await startReplay(bench, ...path.scripts(size));
    const command = kubeloom(bench, `${workload}-${size}`);
    await bench.compare({
      workload,
      size: count(size, path.noun),
      metrics: path.metrics,
      maxRuns,
      ours: () => replay.send('rewind').then(() => path.run(command, replay, size)),
    });
    replay.stop();
  }
}
