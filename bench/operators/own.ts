import { join, resolve } from 'node:path';
import type { Workload } from '../harness/bench.ts';
import { withProgram } from '../harness/program.ts';
import type { Sample } from '../harness/rows.ts';
import { buildScripts } from '../harness/toolchains.ts';

interface OwnOperator {
  /** The module whose default export is the operator. */
  file: string;
  kubeconfig: string;
  workers: number[];
  /** A JSON file of options for the Manager. */
  options?: string;
}

interface Progress {
  reconciles: number;
  errors: number;
}

/** A user's operator on a user's cluster, at each pool size. */
export function ownOperator({ file, kubeconfig, workers, options }: OwnOperator): Workload {
  return async (bench) => {
    const script = join(buildScripts(join(import.meta.dirname, '../pool-size')), 'first-pass.js');
    const run = (size: number): Promise<Sample> =>
      withProgram(
        bench.node(`workers=${size}`, script, resolve(file), String(size), options ?? ''),
        { KUBECONFIG: kubeconfig },
        async (program) => {
          const ready = await program.reached<Progress>('ready');
          const { reconciles, errors, usage } = await program.reached<Progress>('done');
          if (reconciles === 0) throw new Error('The operator reconciled nothing: create some of its objects first');
          const seconds = usage.wall - ready.usage.wall;
          return {
            throughput: (reconciles - ready.reconciles) / seconds,
            'main-thread': (100 * (usage.mainThreadCpu - ready.usage.mainThreadCpu)) / seconds,
            cpu: usage.cpu,
            memory: usage.memory,
            reconciles,
            errors,
          };
        },
      );

    bench.note('One pass that is not counted, so that every pool size finds the cluster in the same state');
    await run(Math.max(...workers));
    for (const size of workers) {
      await bench.compare({
        workload: `workers=${size}`,
        size: 'one pass over every object',
        metrics: {
          throughput: { unit: '/s', better: 'higher' },
          'main-thread': { unit: '%', better: 'lower' },
          errors: { unit: '', better: 'neither' },
        },
        ours: () => run(size),
      });
    }
  };
}
