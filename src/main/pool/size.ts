import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { posix } from 'node:path';

/** The number of CPUs that this process may keep busy. Node 20 counts the host's and ignores a container's limit. */
export function defaultPoolSize(): number {
  return Math.min(availableParallelism(), Math.ceil(cgroupCpuLimit('/')));
}

/** The tightest CPU quota on this process's cgroup and its ancestors, in CPUs, or Infinity. */
export function cgroupCpuLimit(root: string): number {
  const read = (...path: string[]): string => {
    try {
      return readFileSync(posix.join(root, ...path), 'utf8');
    } catch {
      return '';
    }
  };
  const quotaOfV2 = (group: string): string[] => read('sys/fs/cgroup', group, 'cpu.max').split(' ');
  const quotaOfV1 = (group: string): string[] =>
    ['cpu.cfs_quota_us', 'cpu.cfs_period_us'].map((file) => read('sys/fs/cgroup/cpu', group, file));

  let limit = Infinity;
  for (const [, controllers, path] of read('proc/self/cgroup').matchAll(/^\d+:([^:]*):(\/.*)$/gm)) {
    if (controllers !== '' && !controllers.split(',').includes('cpu')) continue;
    // A container may be told the host's path while its own group is mounted at the top, which this walk ends on.
    for (let group = path; ; group = posix.dirname(group)) {
      const [quota, period] = (controllers === '' ? quotaOfV2(group) : quotaOfV1(group)).map(Number);
      if (quota > 0 && period > 0) limit = Math.min(limit, quota / period);
      if (group === '/') break;
    }
  }
  return limit;
}
