export interface MetricSample {
  /** The family's name by default. A histogram's samples add `_bucket`, `_sum` or `_count` to it. */
  metricName?: string;
  labels: Readonly<Record<string, string | number | undefined>>;
  value: number;
}

export interface MetricFamily {
  name: string;
  help: string;
  /** 'counter', 'gauge', 'histogram' or 'summary'. prom-client's types call these strings an enum of numbers. */
  type: string | number;
  values: readonly MetricSample[];
}

/** A prom-client `Registry`, such as its default `register`. */
export interface MetricsRegistry {
  getMetricsAsJSON(): Promise<readonly MetricFamily[]>;
}
