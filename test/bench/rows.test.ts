import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Bench, type Comparison } from '../../bench/harness/bench.ts';
import { percentile, type Row, type Sample } from '../../bench/harness/rows.ts';
import { MissingTool } from '../../bench/harness/toolchains.ts';
import { publish } from '../../bench/report/publish.ts';

const inTurn =
  (...samples: Sample[]) =>
  async () =>
    samples.shift()!;

async function compare(comparison: Partial<Comparison>, peers?: string[]) {
  const bench = new Bench({ runs: 3, scale: 1, peers, onRow() {} });
  const note = vi.spyOn(bench, 'note').mockImplementation(() => {});
  const rows = await bench.compare({
    workload: 'start',
    size: '9 objects',
    metrics: { rate: { unit: '/s', better: 'higher' } },
    ours: inTurn({ cpu: 1, memory: 90, rate: 8 }, { cpu: 9, memory: 90, rate: 8 }, { cpu: 2, memory: 90, rate: 8 }),
    peers: { other: async () => ({ version: '1.2', run: async () => ({ cpu: 6, memory: 45, rate: 2 }) }) },
    ...comparison,
  });
  return { rows, notes: note.mock.calls.flat() };
}

test('a ratio is of medians, and is above 1 when kubeloom is better, whichever way the metric points', async () => {
  expect((await compare({})).rows).toMatchObject([
    { metric: 'cpu', peer: 'other', ours: 2, theirs: 6, ratio: 3, oursRange: [1, 9], unit: 's' },
    { metric: 'memory', ratio: 0.5 },
    { metric: 'rate', ratio: 4 },
  ]);
});

test('a peer that was not chosen is not built, and one with no toolchain is skipped with a message', async () => {
  const unchosen = vi.fn();
  const peers = { unchosen, rusty: () => Promise.reject(new MissingTool('cargo is not on the PATH')) };
  const { rows, notes } = await compare({ peers }, ['rusty']);
  expect(rows[0]).toMatchObject({ ours: 2, peer: null, ratio: null });
  expect(notes).toContain('start: skipping rusty: cargo is not on the PATH');
  expect(unchosen).not.toHaveBeenCalled();
});

test('a failed run names its side', async () => {
  const peers = { other: async () => ({ run: () => Promise.reject(new Error('Wrong result')) }) };
  await expect(compare({ peers })).rejects.toThrow('other failed on start');
});

test('the 99th percentile of 1 to 200 is 198', () => {
  expect(
    percentile(
      Array.from({ length: 200 }, (_, n) => 200 - n),
      0.99,
    ),
  ).toBe(198);
});

test('publishing replaces only what is between the markers, and shows the rows that are lost', async () => {
  const dir = mkdtempSync(join(tmpdir(), 'kubeloom-report-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const page = join(dir, 'page.md');
  writeFileSync(page, 'before\n<!-- results -->\nstale\n<!-- /results -->\nafter\n');
  const { rows } = await compare({});
  const superseded: Row = { ...rows[0], ratio: 77 };
  publish(['> npm banner', ...[superseded, ...rows].map((row) => JSON.stringify(row))].join('\n'), page);

  const text = readFileSync(page, 'utf8');
  expect(text).toMatch(/^before\n<!-- results -->\n[^]*<!-- \/results -->\nafter\n$/);
  expect(text).not.toMatch(/stale|77x/);
  expect(text).toContain('| **3x** (2 s ±200% / 6 s) | **0.5x, behind** (90 MiB / 45 MiB) |');
  expect(text).toContain('- `start` (9 objects), memory: 0.5x other');
  expect(text).toContain('Peers: other 1.2.');
  expect(readFileSync(join(dir, 'page.svg'), 'utf8')).toMatch(/>3x<[^]*>0.5x</);
  expect(() => publish('nothing', page)).toThrow('There are no results');
});

test('a slow comparison can run fewer times, and its rows say so', async () => {
  const run = vi.fn(async () => ({ cpu: 20 }));
  const { rows } = await compare({ maxRuns: 1, peers: { slow: async () => ({ run }) } });
  expect(run).toHaveBeenCalledTimes(1);
  expect(rows[0]).toMatchObject({ theirs: 20, runs: 1 });
});
