// A custom resource may be defined in any other input. So the first round goes by the CRDs that it has seen so far, and
// a second one repeats the inputs for which that turned out to be the wrong choice. The result depends on no timing.
import type { Definition, InputJob, InputResult } from '../../manifests/schema/validation/input-job.ts';
import type { Work } from './inputs.ts';

export type Settings = Pick<InputJob, 'crds' | 'allowMissingSchemas'>;

export interface Runner {
  /** How many jobs may be under way at once. */
  concurrency: number;
  run(job: InputJob): Promise<InputResult[]>;
}

/** Small files travel together, so that a job is worth its messages. */
const JOB_WEIGHT = 256 * 2 ** 10;

function* batches(work: Work[], indexes: number[]): Generator<number[]> {
  for (let end = 0; end < indexes.length;) {
    const start = end;
    for (let weight = 0; end < indexes.length && weight < JOB_WEIGHT;) weight += work[indexes[end++]].weight;
    yield indexes.slice(start, end);
  }
}

/** Gives a result for each piece of work. */
export async function runRounds(work: Work[], settings: Settings, runner: Runner): Promise<InputResult[]> {
  const results: InputResult[] = [];
  const definitions = new Map<string, Definition>();

  const record = (index: number, result: InputResult): void => {
    results[index] = result;
    for (const [key, document] of result.defines) {
      if (index > (definitions.get(key)?.index ?? -1))
        definitions.set(key, { index, input: work[index].input, document });
    }
  };
  const run = async (indexes: number[]): Promise<void> => {
    const queue = batches(work, indexes);
    const drain = async (): Promise<void> => {
      for (const batch of queue) {
        const inputs = batch.map((index) => work[index].input);
        // A job must not see the definitions that others add while it runs.
        const answers = await runner.run({ ...settings, definitions: new Map(definitions), inputs });
        for (const [position, index] of batch.entries()) record(index, answers[position]);
      }
    };
    await Promise.all(Array.from({ length: runner.concurrency }, drain));
  };
  const isOutdated = ({ borrowed, findings, known }: InputResult): boolean =>
    [...borrowed].some(([key, index]) => definitions.get(key)?.index !== index) ||
    // The suggestion for a missing kind depends on all the kinds that there are.
    (known < definitions.size && findings.some(({ finding }) => finding.code === 'NO_SCHEMA'));

  // Files of CRDs are usually named so, and taking them first spares the second round.
  const all = [...work.keys()];
  const isEarly = (index: number): boolean => /crd|customresourcedefinition/i.test(work[index].input.path);
  await run(all.filter(isEarly));
  await run(all.filter((index) => !isEarly(index)));
  await run(all.filter((index) => isOutdated(results[index])));
  return results;
}
