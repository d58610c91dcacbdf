import { expect, test } from 'vitest';
import { checkChildren, checkCleanups, checkGate, checkRuns, checkTrends, trendsIn } from '../../bench/soak/check.ts';
import { childName } from '../../bench/soak/task.ts';
import { api } from '../support/cluster.ts';
import { eventually, LONG, SHORT, startFleet } from '../support/fleet.ts';

const history = (...entries): any[] => entries.map((entry, at) => ({ at, replica: 'r1', ...entry }));
const start = (run, replica) => ({ type: 'start', run, replica, key: 'ns/a', uid: 'u', thread: 1 });

test('the checker fails when the write gate is broken', async () => {
  const nodeArgs = ['--import', new URL('broken-gate.js', import.meta.url).href];
  const { add, tasks, sees, violations } = await startFleet({ nodeArgs });
  const leader = await add(SHORT);
  await tasks.put('endless', { value: 1, work: 1_000_000 });
  await sees('wrote', leader);
  await add(SHORT);
  leader.note({ type: 'pause' });
  leader.freeze(100_000);
  await eventually(() => {
    const found = violations().join('\n');
    expect(found).toMatch(/passed the gate of r1 .* after its renew deadline/);
    expect(found).toMatch(/passed the gate of r1 .* while r2 held soak/);
    expect(found).toMatch(/A stale run of .*endless on r1 wrote/);
  });
});

test('a stale child, a second Secret and an orphan are found in the cluster', async () => {
  const { add, cluster, namespace, tasks, converged } = await startFleet();
  const replica = await add(LONG);
  await tasks.put('a', { value: 1 });
  await converged();
  await replica.end('SIGTERM');
  const [[task], [secret]] = [await tasks.list(), await tasks.secrets()];
  const core = `/api/v1/namespaces/${namespace}`;
  await api(cluster, 'PATCH', `${core}/configmaps/${childName(task, 'config')}`, { data: { value: '0' } });
  await api(cluster, 'POST', `${core}/secrets`, {
    metadata: { name: 'b', ownerReferences: secret.metadata.ownerReferences },
  });
  await api(cluster, 'POST', `${core}/configmaps`, { metadata: { name: 'c' } });
  expect(await tasks.differences(true)).toEqual([
    "a's config is missing or stale",
    'a has 2 Secrets',
    'c is an orphan',
  ]);
});

test('a write with no time stamp is not taken for a good one', () => {
  expect(checkGate(history({ type: 'write', madeAt: null }), () => SHORT)).toHaveLength(1);
});

test.each([
  [1, [start('a', 'r1'), start('b', 'r2')]],
  [0, [start('a', 'r1'), { type: 'end', run: 'a' }, start('b', 'r2')]],
  [0, [start('a', 'r1'), { type: 'exit' }, start('b', 'r2')]],
  [0, [start('a', 'r1'), { type: 'crash', thread: 1 }, start('b', 'r1')]],
  [1, [start('a', 'r1'), { type: 'crash', thread: 2 }, start('b', 'r1')]],
  [0, [start('a', 'r1'), { type: 'pause' }, start('b', 'r2')]],
  [1, [start('a', 'r1'), { type: 'pause' }, { type: 'resume' }, start('b', 'r1')]],
])("only a paused replica's run may overlap another: case %#", (problems, entries) => {
  expect(checkRuns(history(...entries))).toHaveLength(problems);
});

test('a duplicate child and a skipped cleanup are found in the history', () => {
  expect(checkChildren(history(...['x', 'y'].map((name) => ({ type: 'child', owner: 'u', name }))))).toHaveLength(1);
  const cleaned = { type: 'cleaned', uid: 'u' };
  expect(checkCleanups(history(start('a', 'r1'), cleaned), new Set())).toEqual([]);
  expect(checkCleanups(history(start('a', 'r1')), new Set())).toHaveLength(1);
});

test('growth after warm-up is found, and growth during it is not', () => {
  const usage = (grown) =>
    Array.from({ length: 900 }, (_, second) => {
      const amount = grown(second);
      return { type: 'usage', at: 1000 * second, memory: amount, descriptors: amount, threads: amount };
    });
  const problems = (firstRun, grown) =>
    checkTrends(trendsIn(history({ ...start('a', 'r1'), at: 1000 * firstRun }, ...usage(grown))));
  expect(problems(0, (second) => second / 10)).toHaveLength(3);
  expect(problems(0, (second) => 20 * Math.min(second, 10))).toEqual([]);
  expect(problems(450, (second) => (second > 455 ? 100 : 50))).toEqual([]);
});
