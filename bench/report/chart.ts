import { formatNumber, type Row } from '../harness/rows.ts';
import { COLUMNS, isLost, type Line } from './table.ts';

const LABELS = 250;
const PANEL = 220;
const LINE = 20;
const GAP = 8;
const TOP = 62;
/** Room in a panel for a bar's number, on either side. */
const MARGIN = 44;

const escape = (text: string): string => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
const text = (x: number, y: number, content: string, attributes = ''): string =>
  `<text x="${x.toFixed(1)}" y="${y}"${attributes}>${escape(content)}</text>`;

const isDrawn = (row: Row): boolean => row.metric in COLUMNS && row.ratio !== null && row.ratio > 0;

/** Each ratio as a bar from 1x on a logarithmic scale, so that a loss is as long as the same win. */
export function chart(all: Line[]): string {
  const lines = all.map((line) => line.filter(isDrawn)).filter((line) => line.length > 0);
  const logs = lines.flat().map((row) => Math.log10(row.ratio!));
  const [low, high] = [Math.min(0, ...logs), Math.max(1, ...logs)];
  const metrics = Object.keys(COLUMNS);
  const xOf = (metric: string, ratio: number): number =>
    LABELS + PANEL * metrics.indexOf(metric) + 8 + ((Math.log10(ratio) - low) / (high - low)) * (PANEL - MARGIN - 8);

  const marks: string[] = [];
  let y = TOP - GAP;
  for (const [n, line] of lines.entries()) {
    const [{ workload, peer }] = line;
    const opensGroup = workload !== lines[n - 1]?.[0].workload;
    y += LINE + (opensGroup ? GAP : 0);
    if (opensGroup) marks.push(text(12, y, workload, ' font-weight="600"'));
    marks.push(text(LABELS - 8, y, peer ?? '', ' text-anchor="end"'));
    for (const row of line) {
      const [from, to] = [xOf(row.metric, 1), xOf(row.metric, row.ratio!)].sort((a, b) => a - b);
      const box = `x="${from.toFixed(1)}" y="${y - 11}" width="${Math.max(1, to - from).toFixed(1)}" height="13"`;
      marks.push(`<rect ${box} fill="${isLost(row) ? '#d55e00' : '#0072b2'}"/>`);
      marks.push(text(to + 4, y, `${formatNumber(row.ratio!)}x`));
    }
  }
  const [width, height] = [LABELS + PANEL * metrics.length + 12, y + LINE];
  const axes = Object.entries(COLUMNS).flatMap(([metric, title]) => [
    text(xOf(metric, 1), TOP - 10, title, ' font-weight="600"'),
    `<path d="M${xOf(metric, 1).toFixed(1)} ${TOP}V${y + GAP}" stroke="#57606a"/>`,
  ]);
  const title = 'How many times less kubeloom needs than each peer (logarithmic; orange is where it needs more)';
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" role="img" font-family="sans-serif" font-size="12" fill="#1f2328">`,
    `<title>${title}</title>`,
    `<rect width="${width}" height="${height}" fill="#fff"/>`,
    text(12, 24, title, ' font-size="14"'),
    ...axes,
    ...marks,
    '</svg>\n',
  ].join('\n');
}
