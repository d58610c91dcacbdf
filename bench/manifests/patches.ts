import { deepStrictEqual } from 'node:assert';
import * as manifests from 'kubeloom/manifests';
import type { Workload } from '../harness/bench.ts';
import { Random } from '../harness/random.ts';
import type { Sample } from '../harness/rows.ts';

const FORMATS = {
  'merge-patch': [manifests.createMergePatch, manifests.applyMergePatch],
  'json-patch': [manifests.createJsonPatch, manifests.applyJsonPatch],
  'strategic-patch': [manifests.createStrategicMergePatch, manifests.applyStrategicMergePatch],
} as Record<string, [(from: object, to: object) => object, (object: object, patch: never) => object]>;

/** A Pod with a long merged list and a large map. Each seed changes a tenth of the values and drops a twentieth. */
function pod(seed: number, size: number): object {
  const random = new Random(seed);
  const env = Array.from({ length: size }, (_, i) => ({
    name: `V${i}`,
    value: random.below(10) ? `é${i}` : random.hex(8),
  }));
  const kept = env.filter(() => random.below(20) > 0);
  const annotations = Object.fromEntries(kept.map(({ name, value }) => [`example.com/${name}`, value]));
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { annotations },
    spec: { containers: [{ name: 'main', env: kept }] },
  };
}

function microsecondsOf(call: () => unknown): number {
  const start = performance.now();
  let calls = 0;
  for (; performance.now() - start < 150; calls++) call();
  return ((performance.now() - start) * 1000) / calls;
}

/** The time of one call of each patch function, at one size and at ten times that. */
export const patches: Workload = async (bench) => {
  for (const [suffix, size] of [
    ['', bench.scaled(200)],
    ['-10x', bench.scaled(2000)],
  ] as const) {
    const [from, to] = [pod(1, size), pod(2, size)];
    const ours = async (): Promise<Sample> => {
      const sample: Sample = {};
      for (const [format, [create, apply]] of Object.entries(FORMATS)) {
        const patch = create(from, to) as never;
        deepStrictEqual(apply(from, patch), to);
        sample[`${format}${suffix}/compute`] = microsecondsOf(() => create(from, to));
        sample[`${format}${suffix}/apply`] = microsecondsOf(() => apply(from, patch));
      }
      return sample;
    };
    const metric = { unit: 'µs', better: 'lower' } as const;
    const described = `${size.toLocaleString('en')} variables and annotations`;
    await bench.compare({ workload: 'patches', size: described, ours, metrics: { compute: metric, apply: metric } });
  }
};
