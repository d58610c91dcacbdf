import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { testOperator } from 'kubeloom/testing';
import { expect, test } from 'vitest';
import { sharedCluster } from '../support/cluster.ts';
import { eventually } from '../support/operator.ts';
import operator, { guard, Memo, Note } from './fixtures/notes.js';

const note = (name, text) => ({ metadata: { name }, spec: { text } });

test('operators that share a cluster see only their own namespace, and a restart catches up', async () => {
  const cluster = await sharedCluster();
  const other = await testOperator(operator, { cluster, workers: 0 });
  const { client, settle, restart, logs } = await testOperator(operator, { cluster, crds: [Memo] });
  await client.create(Memo, note('m', 'is installed too'));
  await restart(() => client.create(Note, note('a', 'hello')));
  await Promise.all([settle(), other.settle()]);
  expect(await client.get(Note, 'a')).toMatchObject({ status: { length: 5 } });
  expect(logs.filter(({ msg }) => msg === 'Started')).toHaveLength(2);
  expect(logs).toContainEqual(expect.objectContaining({ msg: 'read hello' }));
  expect(other.logs).not.toContainEqual(expect.objectContaining({ msg: 'read hello' }));
});

test('webhooks are served and registered', async () => {
  const { client } = await testOperator(guard, { cluster: await sharedCluster() });
  const verdict = () => client.create(Memo, note('m', 'rude'), { dryRun: true }).catch((error) => error.message);
  expect(await eventually(async () => /be polite/.test(String(await verdict())))).toBe(true);
});

test('an operator that cannot start rejects with the cause, and one that fails later rejects settle and stop', async () => {
  const cluster = await sharedCluster();
  const test = { after() {}, diagnostic() {} };
  await expect(testOperator(operator, { cluster, workers: 0, config: 'broken' })).rejects.toThrow('no database');
  await expect(testOperator(operator, { cluster, wrokers: 0 } as any)).rejects.toThrow("unknown option 'wrokers'");
  const { manager, settle, stop } = await testOperator(operator, { cluster, workers: 0, test });
  await manager.add({ name: 'doomed', run: () => Promise.reject(new Error('gave up')) });
  await expect(settle()).rejects.toThrow('gave up');
  await expect(stop()).rejects.toThrow('gave up');
});

const fixtures = join(import.meta.dirname, 'fixtures');
const vitest = join(import.meta.dirname, '../../node_modules/vitest/vitest.mjs');

test.each([
  ['node', ['--test', '--test-reporter=tap', 'suite.js'], /pass 1\n# fail 1/],
  ['vitest', [vitest, 'run'], /1 failed \| 1 passed/],
])('under %s only the failed test shows the log, and the process ends', async (RUNNER, args, summary) => {
  const cluster = await sharedCluster();
  await cluster.installCrds([Note]);
  const env = { ...process.env, RUNNER, KUBECONFIG: cluster.kubeconfig, NO_COLOR: '1' };
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { cwd: fixtures, env }).catch((e) => e);
  expect(stdout).toMatch(summary);
  expect(stdout + stderr).toContain('read mistaken');
  expect(stdout + stderr).not.toContain('read fine');
});
