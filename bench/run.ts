import { parseArgs } from 'node:util';
import { Bench, type BenchOptions, type Workload } from './harness/bench.ts';
import { readOrExit } from './harness/command-line.ts';
import { formatRow } from './harness/rows.ts';
import { ownOperator } from './operators/own.ts';
import { WORKLOADS } from './workloads.ts';

type Chosen = [name: string, load: () => Promise<Workload>][];

const USAGE = `Usage: npm run bench -- [WORKLOAD...] [options]
       npm run bench -- --operator FILE --kubeconfig FILE [--workers 1,2,4] [--options FILE.json] [options]

Workloads (default: all): ${Object.keys(WORKLOADS).join(', ')}

  --json         Print one JSON line for each result
  --runs N       Runs of each side (default: 3)
  --peers A,B    Only these peers, or "none" (default: all that can be built here)
  --scale X      Multiply the size of each input, such as 0.1 (default: 1)
  --profile DIR  Write a CPU profile of each of kubeloom's threads, which slows it

With --operator, your own operator runs against that cluster, writes included, at each pool size.`;

function chooseOwn(file: string, { kubeconfig, workers = '1,2,4', options }: Partial<Record<string, string>>): Chosen {
  if (!kubeconfig) throw new Error('--operator needs --kubeconfig: it really runs, so name the cluster');
  if (!/^\d+(,\d+)*$/.test(workers)) throw new Error('--workers must be whole numbers, such as 1,2,4');
  const workload = ownOperator({ file, kubeconfig, workers: workers.split(',').map(Number), options });
  return [[file, async () => workload]];
}

function readCommandLine(): { chosen: Chosen; options: BenchOptions } {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      json: { type: 'boolean' },
      runs: { type: 'string', default: '3' },
      peers: { type: 'string' },
      scale: { type: 'string', default: '1' },
      profile: { type: 'string' },
      operator: { type: 'string' },
      kubeconfig: { type: 'string' },
      workers: { type: 'string' },
      options: { type: 'string' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  if (values.help) {
    console.log(USAGE);
    process.exit(0);
  }
  const [runs, scale] = [Number(values.runs), Number(values.scale)];
  const unknown = positionals.find((name) => !Object.hasOwn(WORKLOADS, name));
  if (unknown) throw new Error(`There is no workload "${unknown}"`);
  if (!Number.isInteger(runs) || runs < 1) throw new Error('--runs must be a whole number, 1 or more');
  if (!Number.isFinite(scale) || scale <= 0) throw new Error('--scale must be a number above 0');
  const { operator, kubeconfig, workers, options } = values;
  if (operator && positionals.length > 0) throw new Error('Give workloads or --operator, not both');
  if (!operator && (kubeconfig ?? workers ?? options)) {
    throw new Error('--kubeconfig, --workers and --options go with --operator');
  }
  const names = positionals.length > 0 ? positionals : Object.keys(WORKLOADS);
  return {
    chosen: operator
      ? chooseOwn(operator, { kubeconfig, workers, options })
      : names.map((name) => [name, WORKLOADS[name]]),
    options: {
      runs,
      scale,
      peers: values.peers?.split(','),
      profile: values.profile,
      onRow: (row) => console.log(values.json ? JSON.stringify(row) : formatRow(row)),
    },
  };
}

/** One workload's failure does not stop the others. */
async function runWorkloads(chosen: Chosen, options: BenchOptions): Promise<void> {
  const done = new Set<Workload>();
  for (const [name, load] of chosen) {
    const bench = new Bench(options);
    const start = performance.now();
    const interrupt = (): void => void bench.close().finally(() => process.exit(130));
    process.once('SIGINT', interrupt).once('SIGTERM', interrupt);
    try {
      const workload = await load();
      if (done.has(workload)) continue;
      done.add(workload);
      await workload(bench);
      bench.note(`${name} took ${Math.round((performance.now() - start) / 1000)} s\n`);
    } catch (error) {
      console.error(error);
      process.exitCode = 1;
    } finally {
      await bench.close();
      process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
    }
  }
}

const { chosen, options } = readOrExit(readCommandLine, USAGE);
await runWorkloads(chosen, options);
