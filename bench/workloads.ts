import type { Workload } from './harness/bench.ts';

/** Every workload, in the order in which they run and are published. Names that share a function run it once. */
export const WORKLOADS: Record<string, () => Promise<Workload>> = {
  // Operators
  start: async () => (await import('./operators/reading.ts')).start,
  churn: async () => (await import('./operators/reading.ts')).churn,
  paced: async () => (await import('./operators/reading.ts')).paced,
  write: async () => (await import('./operators/write.ts')).write,
  resync: async () => (await import('./operators/write.ts')).write,
  pods: async () => (await import('./operators/pods.ts')).pods,
  render: async () => (await import('./operators/render.ts')).render,
  busy: async () => (await import('./operators/busy.ts')).busy,
  'main-thread': async () => (await import('./operators/main-thread.ts')).mainThread,
  scale: async () => (await import('./operators/scale.ts')).scale,
  paths: async () => (await import('./operators/paths.ts')).paths,
  admit: async () => (await import('./admit/admit.ts')).admit,
  takeover: async () => (await import('./replicas/workloads.ts')).takeover,
  replicas: async () => (await import('./replicas/workloads.ts')).replicas,

  // Manifests
  'build-many': async () => (await import('./manifests/builds.ts')).buildMany,
  'build-large': async () => (await import('./manifests/builds.ts')).buildLarge,
  'build-wide': async () => (await import('./manifests/builds.ts')).buildWide,
  'build-small': async () => (await import('./manifests/builds.ts')).buildSmall,
  'build-fields': async () => (await import('./manifests/builds.ts')).buildFields,
  patches: async () => (await import('./manifests/patches.ts')).patches,
  validate: async () => (await import('./validate/validate.ts')).validate,
};
