import type { Workload } from './harness/bench.ts';

/** Every workload, in the order in which they run and are published. Names that share a function run it once. */
export const WORKLOADS: Record<string, () => Promise<Workload>> = {
  // Operators

  // Manifests
};
