import { formatFigure, formatNumber, type Row } from '../harness/rows.ts';

export const COLUMNS = { wall: 'Wall time', cpu: 'CPU', memory: 'Peak memory' };

/** The rows of one workload at one size against one peer: a line of the table and of the chart. */
export type Line = Row[];

/** In the order of `workloads`; the others, such as `paths:index`, follow the name that they start with. */
export function toLines(rows: Row[], workloads: string[]): Line[] {
  const lines = new Map<string, Map<string, Row>>();
  for (const row of rows) {
    const key = JSON.stringify([row.workload, row.size, row.peer]);
    // A later result replaces an earlier one, so one workload can be run again and appended.
    lines.set(key, (lines.get(key) ?? new Map<string, Row>()).set(row.metric, row));
  }
  const rank = ([{ workload }]: Line): number => {
    const exact = workloads.indexOf(workload);
    const found = exact >= 0 ? exact : workloads.findIndex((name) => workload.startsWith(name));
    return found >= 0 ? found : workloads.length;
  };
  return Array.from(lines.values(), (line) => [...line.values()]).sort((a, b) => rank(a) - rank(b));
}

export const isLost = ({ ratio }: Row): boolean => ratio !== null && ratio < 1;

function cell(row: Row): string {
  const { ours, theirs, unit, ratio, oursRange, theirsRange } = row;
  const mine = formatFigure(ours, unit, oursRange);
  if (theirs === null || theirsRange === null) return mine;
  const figures = `${mine} / ${formatFigure(theirs, unit, theirsRange)}`;
  return ratio === null ? figures : `**${formatNumber(ratio)}x${isLost(row) ? ', behind' : ''}** (${figures})`;
}

function tableLine(line: Line): string[] {
  const [{ workload, size, peer, runs }] = line;
  const main = Object.keys(COLUMNS).map((metric) =>
    line
      .filter((row) => row.metric === metric)
      .map(cell)
      .join(''),
  );
  const other = line.filter(({ metric }) => !(metric in COLUMNS)).map((row) => `${row.metric}: ${cell(row)}`);
  return [`\`${workload}\``, size, peer ?? '', String(runs), ...main, other.join('<br>')];
}

/** Where it was measured, the table, and a list of the results that kubeloom loses. */
export function markdown(lines: Line[]): string {
  const rows = lines.flat();
  const distinct = (texts: string[]): string => [...new Set(texts)].join('; ');
  const versions = rows.filter((row) => row.peerVersion).map((row) => `${row.peer} ${row.peerVersion}`);
  const head = ['Workload', 'Input', 'Peer', 'Runs', ...Object.values(COLUMNS), 'Other figures'];
  const table = [head, head.map(() => '---'), ...lines.map(tableLine)].map(
    (cells) => `| ${cells.map((text) => text.replaceAll('|', '\\|')).join(' | ')} |`,
  );
  const lost = rows
    .filter(isLost)
    .map((row) => `- \`${row.workload}\` (${row.size}), ${row.metric}: ${formatNumber(row.ratio!)}x ${row.peer}`);
  return [
    `Measured on ${distinct(rows.map((row) => row.machine))}, with Node ${distinct(rows.map((row) => row.node))}.`,
    ...(versions.length > 0 ? [`Peers: ${distinct(versions)}.`] : []),
    '',
    ...table,
    ...(lost.length > 0 ? ['', 'kubeloom is behind on:', '', ...lost] : []),
  ].join('\n');
}
