import { readFileSync, writeFileSync } from 'node:fs';
import type { Row } from '../harness/rows.ts';
import { WORKLOADS } from '../workloads.ts';
import { chart } from './chart.ts';
import { markdown, toLines } from './table.ts';

const START = '<!-- results -->';
const END = '<!-- /results -->';

/** Writes the results in `output`, whose other lines are passed over, into a page and the chart beside it. */
export function publish(output: string, page: string): void {
  const rows = output
    .split('\n')
    .filter((line) => line.startsWith('{"workload":'))
    .map((line) => JSON.parse(line) as Row);
  if (rows.length === 0) throw new Error('There are no results: give the output of `npm run bench -- --json`');
  const text = readFileSync(page, 'utf8');
  const [start, end] = [text.indexOf(START), text.indexOf(END)];
  if (start < 0 || end < start) throw new Error(`${page} needs the markers ${START} and ${END}`);

  const lines = toLines(rows, Object.keys(WORKLOADS));
  const image = page.replace(/\.md$/, '.svg');
  const figure = `![kubeloom against each peer](${image.split('/').at(-1)})`;
  writeFileSync(image, chart(lines));
  writeFileSync(page, `${text.slice(0, start)}${START}\n${figure}\n\n${markdown(lines)}\n${text.slice(end)}`);
}
