// Prometheus's text format. prom-client could write it, but loading that costs an idle operator a tenth of its memory.
import type { MetricFamily, MetricSample } from '../../api/metrics.ts';

export type Labels = MetricSample['labels'];

export const CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

const family =
  (type: string) =>
  (name: string, help: string, values: number | readonly MetricSample[]): MetricFamily => ({
    name,
    help,
    type,
    values: typeof values === 'number' ? [{ labels: {}, value: values }] : values,
  });

type Build = ReturnType<typeof family>;
export const counter: Build = family('counter');
export const gauge: Build = family('gauge');

const escape = (text: string): string => text.replaceAll('\\', '\\\\').replaceAll('\n', '\\n');
const formatNumber = (value: number): string => String(value).replace('Infinity', value > 0 ? '+Inf' : 'Inf');

/** Equal for the same series, whatever the order of its labels. */
function seriesOf(name: string, { metricName = name, labels }: MetricSample): string {
  const pairs = Object.keys(labels)
    .filter((label) => labels[label] !== undefined)
    .sort()
    .map((label) => `${label}="${escape(String(labels[label])).replaceAll('"', '\\"')}"`);
  return pairs.length === 0 ? metricName : `${metricName}{${pairs.join(',')}}`;
}

/** One family for each name and one sample for each series: Prometheus refuses repeats. Repeats are added up. */
export function sumFamilies(families: readonly MetricFamily[]): MetricFamily[] {
  const sums = new Map<string, { first: MetricFamily; samples: Map<string, MetricSample> }>();
  for (const each of families) {
    if (!sums.has(each.name)) sums.set(each.name, { first: each, samples: new Map() });
    const { samples } = sums.get(each.name)!;
    for (const sample of each.values) {
      const series = seriesOf(each.name, sample);
      samples.set(series, { ...sample, value: sample.value + (samples.get(series)?.value ?? 0) });
    }
  }
  return [...sums.values()].map(({ first, samples }) => ({ ...first, values: [...samples.values()] }));
}

export function formatFamilies(families: readonly MetricFamily[]): string {
  let text = '';
  for (const { name, help, type, values } of families) {
    if (values.length > 0) text += `# HELP ${name} ${escape(help)}\n# TYPE ${name} ${type}\n`;
    for (const sample of values) text += `${seriesOf(name, sample)} ${formatNumber(sample.value)}\n`;
  }
  return text;
}
