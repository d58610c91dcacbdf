import type { MetricFamily } from '../../api/metrics.ts';
import type { Labels } from './exposition.ts';

/** Observing allocates nothing, because the main thread does it for every run. */
export class Histogram {
  /** Ascending, and ending in Infinity. */
  readonly #bounds: Float64Array;
  readonly #counts: Float64Array;
  #sum = 0;

  constructor(bounds: readonly number[]) {
    this.#bounds = Float64Array.of(...bounds, Infinity);
    this.#counts = new Float64Array(this.#bounds.length);
  }

  observe(value: number): void {
    let bucket = 0;
    while (value > this.#bounds[bucket]) bucket++;
    this.#counts[bucket]++;
    this.#sum += value;
  }

  family(name: string, help: string, labels: Labels = {}): MetricFamily {
    let count = 0;
    const buckets = Array.from(this.#bounds, (bound, bucket) => ({
      metricName: `${name}_bucket`,
      labels: { ...labels, le: formatBound(bound) },
      value: (count += this.#counts[bucket]),
    }));
    const sum = { metricName: `${name}_sum`, labels, value: this.#sum };
    const values = [...buckets, sum, { metricName: `${name}_count`, labels, value: count }];
    return { name, help, type: 'histogram', values };
  }
}

/** As Go prints it, since queries match `le` as text. */
function formatBound(bound: number): string {
  if (bound === Infinity) return '+Inf';
  return bound < 1e-4 ? bound.toExponential().replace(/-(\d)$/, '-0$1') : String(bound);
}
