import type { Definition, InputJob, InputResult } from '../manifests/schema/validation/input-job.ts';
import type { Work } from './validate-inputs.ts';

export type Settings = Pick<InputJob, 'crds' | 'allowMissingSchemas'>;
type RunJob = (job: InputJob) => Promise<InputResult[]>;

async function runRound(
  work: (Work & { only?: number[] })[],
  job: Omit<InputJob, 'inputs'>,
  taskWeight: number,
  run: RunJob,
): Promise<InputResult[]> {
  const tasks: InputJob['inputs'][] = [];
  let load = taskWeight;
  for (const { weight, ...input } of work) {
    if (load >= taskWeight) {
      tasks.push([]);
      load = 0;
    }
    tasks.at(-1)!.push(input);
    load += weight;
  }
  return (await Promise.all(tasks.map((inputs) => run({ ...job, inputs })))).flat();
}

/** Gives a result for each piece of work. `run` is handed jobs of about `taskWeight`, all at once. */
export async function runRounds(
  work: Work[],
  settings: Settings,
  taskWeight: number,
  run: RunJob,
): Promise<InputResult[]> {
  const results = await runRound(work, settings, taskWeight, run);
  const waiting = [...work.keys()].filter((index) => results[index].waiting.length > 0);
  if (waiting.length === 0) return results;

  const definitions = new Map<string, Definition>();
  for (const [index, { input }] of work.entries()) {
    for (const [key, document] of results[index].defines)
      definitions.set(key, { id: `${index} ${document}`, input, document });
  }
  const rest = waiting.map((index) => ({ ...work[index], only: results[index].waiting }));
  for (const [position, late] of (await runRound(rest, { ...settings, definitions }, taskWeight, run)).entries()) {
    const result = results[waiting[position]];
    result.objects += late.objects;
    result.skipped += late.skipped;
    result.findings = result.findings.concat(late.findings);
    result.unchecked = result.unchecked.concat(late.unchecked);
  }
  return results;
}
