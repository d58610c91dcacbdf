import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { cgroupCpuLimit, defaultPoolSize } from '../../../src/main/pool/size.ts';

function limitOf(membership, files) {
  const root = mkdtempSync(join(tmpdir(), 'cgroup-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const write = (path, text) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), `${text}\n`);
  };
  write('proc/self/cgroup', membership);
  for (const [path, text] of Object.entries(files)) write(`sys/fs/cgroup/${path}`, text);
  return cgroupCpuLimit(root);
}

test.each([
  ['a v2 container', '0::/', { 'cpu.max': '150000 100000' }, 1.5],
  ['v2 without a limit', '0::/', { 'cpu.max': 'max 100000' }, Infinity],
  ['a tighter ancestor', '0::/a/b', { 'a/cpu.max': '50000 100000', 'a/b/cpu.max': '400000 100000' }, 0.5],
  [
    "a v1 container that is told the host's path",
    '5:cpuset:/x\n4:cpu,cpuacct:/kubepods/pod1',
    { 'cpu/cpu.cfs_quota_us': '300000', 'cpu/cpu.cfs_period_us': '100000' },
    3,
  ],
  ['v1 without a limit', '4:cpu:/', { 'cpu/cpu.cfs_quota_us': '-1', 'cpu/cpu.cfs_period_us': '100000' }, Infinity],
  ['a system without cgroups', '', {}, Infinity],
])('reads the CPU limit of %s', (_, membership, files, expected) => {
  expect(limitOf(membership, files)).toBe(expected);
});

test('the default size is at least one and at most the number of CPUs', () => {
  expect(defaultPoolSize()).toBeGreaterThanOrEqual(1);
  expect(defaultPoolSize()).toBeLessThanOrEqual(availableParallelism());
});
