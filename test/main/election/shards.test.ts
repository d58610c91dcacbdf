import fc from 'fast-check';
import { expect, test } from 'vitest';
import { heldLease, leaseNameOf, memberLeaseName } from '../../../src/main/election/lease.ts';
import { assignShards, shardOf } from '../../../src/main/election/shards.ts';

test('the hash is a stored format', () => {
  const keys = ['', 'default/web', 'kube-system/coredns', 'node-1', 'żółć/😀'];
  expect(keys.map((key) => shardOf(key, 2 ** 32))).toEqual([
    2872998923, 1611262052, 3521626734, 2865264164, 3164230258,
  ]);
  expect(shardOf('default/web', 16)).toBe(4);
});

test('the names and annotations of the Leases are a stored format', () => {
  expect([leaseNameOf('op', 0), leaseNameOf('op', 1), memberLeaseName('op', '0123456789ab')]).toEqual([
    'op',
    'op-shard-0',
    'op-member-0123456789ab',
  ]);
  const tenure = { holder: 'a', shards: 16, leaseDuration: 1500, leaving: true };
  const time = '1970-01-01T00:00:00.001000Z';
  expect(heldLease({ metadata: { name: 'op' } }, tenure, new Date(1))).toEqual({
    metadata: {
      name: 'op',
      annotations: { 'kubeloom/holder': 'a', 'kubeloom/shards': '16', 'kubeloom/leaving': 'true' },
    },
    spec: { holderIdentity: 'a', leaseDurationSeconds: 2, acquireTime: time, renewTime: time, leaseTransitions: 0 },
  });
});

test.each([2, 7, 16, 64])('numbered names spread evenly over %i shards', (shards) => {
  const counts = Array(shards).fill(0);
  for (let index = 0; index < 1000 * shards; index++) counts[shardOf(`default/site-${index * 16}`, shards)]++;
  expect(Math.min(...counts)).toBeGreaterThan(880);
  expect(Math.max(...counts)).toBeLessThan(1120);
});

const name = fc.constantFrom(...'abcdefg'.split(''));
const states = [
  fc.array(fc.oneof(name, fc.constant('')), { minLength: 1, maxLength: 40, size: 'max' }),
  fc.uniqueArray(name, { minLength: 1 }),
] as const;
const count = (list, member) => list.filter((holder) => holder === member).length;

test('shares differ by at most one, and no even assignment moves fewer shards', () => {
  fc.assert(
    fc.property(...states, (holders, members) => {
      const targets = assignShards(holders, members);
      const shares = members.map((member) => count(targets, member));
      expect(shares.reduce((a, b) => a + b)).toBe(holders.length);
      expect(Math.max(...shares) - Math.min(...shares)).toBeLessThanOrEqual(1);
      const share = Math.floor(holders.length / members.length);
      const mostKept = members
        .map((member) => count(holders, member))
        .sort((a, b) => b - a)
        .reduce((sum, held, rank) => sum + Math.min(held, share + Number(rank < holders.length % members.length)), 0);
      expect(targets.filter((target, shard) => target === holders[shard])).toHaveLength(mostKept);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test('the assignment does not change while it is being carried out', () => {
  fc.assert(
    fc.property(...states, fc.infiniteStream(fc.nat(2)), (holders, members, progress) => {
      const targets = assignShards(holders, members);
      const partly = holders.map((holder, shard) =>
        holder === targets[shard] ? holder : [holder, '', targets[shard]!][progress.next().value],
      );
      expect(assignShards(partly, members.toReversed())).toEqual(targets);
    }),
    { seed: 2, numRuns: 5000 },
  );
});
