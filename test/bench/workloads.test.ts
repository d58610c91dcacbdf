import { spawnSync } from 'node:child_process';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Bench } from '../../bench/harness/bench.ts';
import type { Row } from '../../bench/harness/rows.ts';
import type { Report } from '../../bench/operators/protocol.ts';
import { churn } from '../../bench/operators/reading.ts';
import { checked, kubeloom, runOperator } from '../../bench/operators/subjects.ts';
import { startReplay } from '../../bench/replay/replay.ts';

function smallBench(peers: string[] = []) {
  const rows: Row[] = [];
  const bench = new Bench({ runs: 1, scale: 0.004, peers, onRow: (row) => rows.push(row) });
  vi.spyOn(bench, 'note').mockImplementation(() => {});
  onTestFinished(() => bench.close());
  return { bench, rows };
}

describe.runIf(process.platform === 'linux' && spawnSync('openssl', ['version']).status === 0)('on replay', () => {
  test('kubeloom streams, client-node lists, and both get through churn with the right checksum', async () => {
    const { bench, rows } = smallBench(['client-node']);
    await churn(bench);
    expect(rows.map(({ metric }) => metric)).toEqual(['wall', 'cpu', 'memory', 'reconciles', 'server-cpu']);
    const { ours, theirs, size } = rows[3];
    expect(size).toBe('200 objects, 800 updates');
    expect(Math.min(ours, theirs!)).toBeGreaterThanOrEqual(400);
  });

  test('an operator that saw other revisions than it should have fails the check', async () => {
    const { bench } = smallBench();
    const served = await startReplay(bench, { kind: 'Widget', objects: 20 });
    const updated = await startReplay(bench, { kind: 'Widget', objects: 20, updates: 1 });
    const params = { mode: 'read', objects: 20, manager: { watch: { streamingLists: false, pageSize: 7 } } };
    const done = await runOperator(kubeloom(bench, 'test'), served.kubeconfig, params, (program) =>
      program.reached<Report>('done'),
    );
    expect(checked(done, served.checksums[0]).reconciles).toBe(20);
    expect(() => checked(done, updated.checksums[0])).toThrow('Wrong result');
  });
});
