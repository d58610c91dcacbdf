import { expect, test } from 'vitest';
import { childName } from '../../../bench/soak/task.ts';
import { shardOf } from '../../../src/main/election/shards.ts';
import { api } from '../../support/cluster.ts';
import { eventually, LONG, SHORT, startFleet } from '../../support/fleet.ts';

const NAMES = Array.from({ length: 16 }, (_, index) => `task-${index}`);
const FOR_EVER = 1_000_000;

async function start(options = {}) {
  const world = await startFleet(options);
  const shardHolders = async () =>
    Object.entries(await world.holders()).flatMap(([name, holder]) => (name.includes('-shard-') ? [holder] : []));
  return {
    ...world,
    putAll: (spec) => Promise.all(NAMES.map((name) => world.tasks.put(name, spec))),
    /** Waits for these shares, and gives the holder of each shard. */
    shares: (expected) =>
      eventually(async () => {
        const holders = await shardHolders();
        const counts = {};
        for (const holder of holders) counts[holder] = (counts[holder] ?? 0) + 1;
        expect(counts).toEqual(expected);
        return holders;
      }),
    nameIn: (shard, shards) =>
      Array.from({ length: 200 }, (_, index) => `key-${index}`).find(
        (name) => shardOf(`${world.namespace}/${name}`, shards) === shard,
      )!,
  };
}

test("replicas share the keys evenly, a child's event reaches its owner's replica, and one replica leads", async () => {
  const { add, cluster, namespace, tasks, putAll, shares, seen, converged, violations } = await start();
  const election = { ...LONG, shards: 6 };
  await Promise.all([add(election), add(election)]);
  const before = await shares({ r1: 3, r2: 3 });
  await putAll({ value: 1 });
  await add(election);
  const after = await shares({ r1: 2, r2: 2, r3: 2 });
  expect(after.filter((holder, shard) => holder !== before[shard])).toEqual(['r3', 'r3']);
  await converged();

  const earlier = seen('start').length;
  for (const task of await tasks.list()) {
    await api(cluster, 'PATCH', `/api/v1/namespaces/${namespace}/configmaps/${childName(task, 'config')}`, {
      data: { value: 'drift' },
    });
  }
  await converged();
  const repairs = seen('start').slice(earlier);
  expect(repairs.filter(({ key, replica }) => replica !== after[shardOf(key, 6)])).toEqual([]);
  expect(new Set(repairs.map(({ key }) => key)).size).toBe(NAMES.length);
  expect(seen('leading')).toHaveLength(1);
  expect(violations()).toEqual([]);
});

test('a handover waits for the run in flight, and the new holder reconciles the whole shard from fresh state', async () => {
  const { add, tasks, putAll, nameIn, shares, seen, converged, violations } = await start();
  const election = { ...LONG, shards: 2 };
  const [first, second] = [await add(election), await add(election)];
  const holders = await shares({ r1: 1, r2: 1 });
  await putAll({ value: 1 });
  await converged();
  for (const watch of second.proxy.watches({ path: /tasks|secrets|configmaps/ })) watch.fault = { eventDelay: 3000 };
  const slow = nameIn(holders.indexOf('r1'), 2);
  await tasks.put(slow, { value: 1, work: 1000 });
  await eventually(() => expect(seen('start', first).at(-1).key).toContain(slow));

  expect(await first.end('SIGTERM')).toBe(0);
  await shares({ r2: 2 });
  await eventually(() => expect(new Set(seen('start', second).map(({ key }) => key)).size).toBe(NAMES.length + 1));
  await second.end('SIGTERM');
  await converged();
  expect(seen('aborted')).toEqual([]);
  expect(violations()).toEqual([]);
});

test("a dead replica's shards, and its leadership, are taken over", async () => {
  const { add, putAll, shares, sees, holders, converged, violations } = await start();
  const election = { ...SHORT, shards: 4 };
  const [first, second] = [await add(election), await add(election)];
  await shares({ r1: 2, r2: 2 });
  await first.end('SIGKILL');
  await putAll({ value: 1 });
  await converged();
  await sees('leading', second);
  await shares({ r2: 4 });
  await eventually(async () =>
    expect(Object.keys(await holders()).filter((name) => name.includes('member'))).toHaveLength(1),
  );
  expect(violations()).toEqual([]);
});

test("losing one shard aborts that shard's runs alone, and the process goes on", async () => {
  const { add, cluster, leases, tasks, nameIn, shares, seen, sees } = await start();
  const replica = await add({ ...LONG, shards: 2 });
  await shares({ r1: 2 });
  for (const shard of [0, 1]) await tasks.put(nameIn(shard, 2), { value: 1, work: FOR_EVER });
  await eventually(() => expect(seen('start')).toHaveLength(2));
  await api(cluster, 'PATCH', `${leases}/soak-shard-0`, { spec: { holderIdentity: 'intruder' } });
  await sees('aborted');
  const [lost, kept] = seen('start').sort((a, b) => shardOf(a.key, 2) - shardOf(b.key, 2));
  const earlier = seen('wrote').length;
  await eventually(() => expect(seen('wrote').length).toBeGreaterThan(earlier + 3));
  expect(
    seen('wrote')
      .slice(earlier)
      .filter(({ run }) => run !== kept.run),
  ).toEqual([]);
  expect(seen('aborted').map(({ run }) => run)).toEqual([lost.run]);
  expect([replica.running, seen('start').length]).toEqual([true, 2]);
});

test('a paused replica writes nothing when it wakes, and then gets its share back', async () => {
  const { add, tasks, nameIn, shares, sees, violations } = await start({ leaderRunnable: false });
  const election = { ...SHORT, shards: 2 };
  const [first, second] = [await add(election), await add(election)];
  const name = nameIn((await shares({ r1: 1, r2: 1 })).indexOf('r1'), 2);
  await tasks.put(name, { value: 1, work: 3000 });
  await sees('wrote', first);
  const resume = first.pause();
  await sees('wrote', second);
  resume();
  await sees('end', first);
  await shares({ r1: 1, r2: 1 });
  expect(violations()).toEqual([]);
});

test('a controller that is not sharded runs on the leader alone', async () => {
  const { add, putAll, shares, seen, converged } = await start();
  for (const _ of [1, 2]) await add({ ...LONG, shards: 4 }, { controller: { sharded: false } });
  await shares({ r1: 2, r2: 2 });
  await putAll({ value: 1 });
  await converged();
  expect(new Set(seen('start').map(({ replica }) => replica))).toEqual(new Set(['r1']));
});

test('rolling updates that turn sharding on, change the count and turn it off never share a key', async () => {
  const { add, fleet, putAll, converged, seen, violations } = await start();
  let value = 0;
  for (const shards of [0, 3, 5, 0]) {
    const old = fleet.running;
    await Promise.all([add({ ...LONG, shards }), add({ ...LONG, shards })]);
    // The leader goes first, so that an old replica may still be at work when a new one wins.
    for (const replica of old.sort((a, b) => Number(b.leads) - Number(a.leads))) {
      await putAll({ value: ++value, work: 300 });
      expect(await replica.end('SIGTERM')).toBe(0);
    }
    await putAll({ value: ++value });
    await converged();
  }
  expect(new Set(seen('start').map(({ replica }) => fleet.electionOf(replica).shards))).toEqual(new Set([0, 3, 5]));
  expect(violations()).toEqual([]);
});
