// What the harness and an operator under test say to each other. The peers in other languages follow it too.
import { writeSync } from 'node:fs';

/** JSON in the environment variable BENCH_PARAMS. KUBECONFIG names the server. */
export interface Params {
  /** Which operator to be. For kubeloom, a module in bench/kubeloom/. */
  mode: string;
  objects: number;
  concurrency: number;
  /** `write`: sets this run's children and statuses apart from those of earlier runs. */
  round?: string;
  /** `render`: the folder of the base. */
  base?: string;
  /** kubeloom only: more options for the Manager. */
  manager?: object;
  /** `paths`: which of its controllers to run. */
  path?: string;
  /** `kinds`: over how many kinds the objects are spread. */
  kinds?: number;
}

/** Each phase ends when every object has been marked for it. */
export type Phase = 'synced' | 'done';

export interface Report {
  phase: Phase;
  reconciles: number;
  /** The sum of the digests that the objects were marked with. */
  checksum: number;
  /** From event to reconcile, in microseconds. */
  latencies: number[];
}

export const readParams = (): Params => JSON.parse(process.env.BENCH_PARAMS!) as Params;

export function report(message: { phase: string; [figure: string]: unknown }): void {
  const line = Buffer.from(`${JSON.stringify(message)}\n`);
  for (let offset = 0; offset < line.length;) offset += writeSync(3, line, offset);
}
