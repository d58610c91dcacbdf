export interface Metric {
  unit: string;
  /** `neither` is for counts that explain a result without being one. They get no ratio. */
  better: 'lower' | 'higher' | 'neither';
}

export const METRICS: Record<string, Metric> = {
  wall: { unit: 's', better: 'lower' },
  cpu: { unit: 's', better: 'lower' },
  memory: { unit: 'MiB', better: 'lower' },
  p99: { unit: 'ms', better: 'lower' },
  reconciles: { unit: '', better: 'neither' },
};

/** The figures of one run, by metric. A key of the form `other/cpu` files its figure under the workload `other`. */
export type Sample = Record<string, number>;

/** One line of `--json`. Each names its own machine and versions, so the output of several commands can be joined. */
export interface Row {
  workload: string;
  metric: string;
  peer: string | null;
  ours: number;
  theirs: number | null;
  unit: string;
  /** Above 1, kubeloom is better. */
  ratio: number | null;
  size: string;
  /** The peer's, which may be fewer than kubeloom's. */
  runs: number;
  oursRange: [number, number];
  theirsRange: [number, number] | null;
  peerVersion: string | null;
  node: string;
  machine: string;
}

export function percentile(values: ArrayLike<number>, fraction: number): number {
  const sorted = Float64Array.from(values).sort();
  return sorted[Math.max(0, Math.ceil(sorted.length * fraction) - 1)];
}

export function median(values: number[]): number {
  const sorted = Float64Array.from(values).sort();
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

const round = (value: number): number => (Number.isInteger(value) ? value : Number(value.toPrecision(4)));
const range = (values: number[]): [number, number] => [round(Math.min(...values)), round(Math.max(...values))];

export interface Series {
  workload: string;
  size: string;
  metrics: Record<string, Metric>;
  ours: Sample[];
  peers: { name: string; version: string | null; samples: Sample[] }[];
  node: string;
  machine: string;
}

/** A row for each metric and each peer that has it, or one row with no peer where none has. */
export function summarise({ workload, size, metrics, ours, peers, node, machine }: Series): Row[] {
  return Object.keys(ours[0]).flatMap((key) => {
    const slash = key.lastIndexOf('/');
    const metric = key.slice(slash + 1);
    if (!(metric in metrics))
      throw new Error(`${workload} reports "${metric}", which its \`metrics\` does not declare`);
    const { unit, better } = metrics[metric];
    const mine = ours.map((sample) => sample[key]);
    const alone: Row = {
      workload: slash < 0 ? workload : key.slice(0, slash),
      metric,
      peer: null,
      ours: round(median(mine)),
      theirs: null,
      unit,
      ratio: null,
      size,
      runs: mine.length,
      oursRange: range(mine),
      theirsRange: null,
      peerVersion: null,
      node,
      machine,
    };
    const compared = peers
      .filter(({ samples }) => key in samples[0])
      .map(({ name, version, samples }): Row => {
        const other = samples.map((sample) => sample[key]);
        const ratio = better === 'lower' ? median(other) / median(mine) : median(mine) / median(other);
        return {
          ...alone,
          peer: name,
          runs: other.length,
          theirs: round(median(other)),
          ratio: better !== 'neither' && Number.isFinite(ratio) ? Number(ratio.toPrecision(3)) : null,
          theirsRange: range(other),
          peerVersion: version,
        };
      });
    return compared.length > 0 ? compared : [alone];
  });
}

export const formatNumber = (value: number): string =>
  value.toLocaleString('en-US', value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });

/** `1.2 s ±4%`: the median, and half the distance between the lowest and the highest run. */
export function formatFigure(value: number, unit: string, [low, high]: [number, number]): string {
  const spread = high > low && value > 0 ? `±${Math.max(1, Math.round((50 * (high - low)) / value))}%` : '';
  return [formatNumber(value), unit, spread].filter(Boolean).join(' ');
}

export function formatRow(row: Row): string {
  const { workload, metric, peer, ours, theirs, unit, ratio, oursRange, theirsRange } = row;
  const left = `${workload.padEnd(14)} ${metric.padEnd(12)} ${formatFigure(ours, unit, oursRange).padEnd(17)}`;
  if (peer === null || theirs === null || theirsRange === null) return left.trimEnd();
  const verdict = ratio === null ? '' : `${formatNumber(ratio)}x${ratio < 1 ? '  (behind)' : ''}`;
  return `${left} ${peer.padEnd(19)} ${formatFigure(theirs, unit, theirsRange).padEnd(17)} ${verdict}`.trimEnd();
}
