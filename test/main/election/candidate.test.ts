import { describe, expect, test } from 'vitest';
import { Simulation } from './simulation.ts';

const seeds = (count) => Array.from({ length: count }, (_, seed) => seed + 1);
const shares = (world) => world.live.map(({ heldShards }) => heldShards.length).sort((a, b) => a - b);
const leaders = (world) => world.live.filter(({ open }) => open.includes(0));

function settled(seed, replicas, shards = 0) {
  const world = new Simulation(seed);
  for (let index = 0; index < replicas; index++) world.add(shards);
  world.run(5000 + 2000 * world.random());
  world.openings.length = 0;
  return world;
}

describe('one leader', () => {
  test('it keeps the Lease with one write each retry period', () => {
    const world = settled(1, 3);
    world.writes = 0;
    world.run(200_000);
    expect(leaders(world)).toHaveLength(1);
    expect(world.openings).toEqual([]);
    expect(world.writes).toBe(100);
  });

  test('it renews while it drains, and a standby takes over as soon as it has', () => {
    const world = settled(1, 2);
    world.drainTime = () => 25_000;
    const [leader] = leaders(world);
    leader.stop();
    world.run(24_999);
    expect(leaders(world)).toEqual([leader]);
    world.run(100);
    expect(leader.exited).toBe('stopped');
    expect(leaders(world)).toHaveLength(1);
  });

  test.each(seeds(5))('cut off, its gate shuts within 10 s and a standby leads within 15 s (seed %i)', (seed) => {
    const world = settled(seed, 3);
    const [leader] = leaders(world);
    leader.cutUntil = Infinity;
    world.run(10_000);
    expect(leader.exited).toBe('lost');
    expect(leaders(world)).toEqual([]);
    world.run(5100);
    expect(leaders(world)).toHaveLength(1);
  });

  test.each(seeds(5))('it survives one lost renewal together with a dead watch (seed %i)', (seed) => {
    const world = settled(seed, 2);
    const [leader] = leaders(world);
    leader.cutUntil = world.now + 2000;
    world.run(60_000);
    expect(leaders(world)).toEqual([leader]);
  });

  test('it makes its Lease again when someone deletes it, and no standby slips in', () => {
    const world = settled(1, 3);
    const before = leaders(world);
    world.store({ verb: 'delete', lease: world.leases.get('op') });
    world.run(30_000);
    expect(leaders(world)).toEqual(before);
    expect(world.leases.get('op').spec.holderIdentity).toBe(before[0].name);
  });

  test('a standby waits for the duration that the holder wrote, not for its own', () => {
    const world = new Simulation(1);
    const spec = { holderIdentity: 'other', leaseDurationSeconds: 60 };
    world.store({ verb: 'create', lease: { metadata: { name: 'op' }, spec } });
    world.add();
    world.run(60_000);
    expect(leaders(world)).toEqual([]);
    world.run(100);
    expect(leaders(world)).toHaveLength(1);
  });
});

describe.each(seeds(5))('shards (seed %i)', (seed) => {
  test('a replica that joins gets its share within 2 s, and nothing else moves', () => {
    const world = settled(seed, 3, 16);
    expect(shares(world)).toEqual([5, 5, 6]);
    const joined = world.add(16);
    world.run(2000);
    expect(shares(world)).toEqual([4, 4, 4, 4]);
    expect(world.openings.map(({ replica }) => replica)).toEqual(Array(4).fill(joined));
  });

  test('a replica that stops hands over its own shards alone, and leaves no member Lease', () => {
    const world = settled(seed, 4, 16);
    const [leaving] = leaders(world);
    const held = leaving.open;
    leaving.stop();
    world.run(2000);
    expect(shares(world)).toEqual([5, 5, 6]);
    expect(world.openings.map(({ slot }) => slot).sort((a, b) => a - b)).toEqual(held.sort((a, b) => a - b));
    for (const replica of world.live) replica.stop();
    world.run(2000);
    expect(world.live).toEqual([]);
    expect([...world.leases.values()].filter(({ spec }) => spec.holderIdentity)).toEqual([]);
    expect(world.leases.size).toBe(17);
  });

  test("a dead replica's shards are taken within the lease duration, also by one that joined since", () => {
    const world = settled(seed, 3, 16);
    leaders(world)[0].exited = 'killed';
    world.run(8000);
    world.add(16);
    world.run(7500);
    expect(shares(world)).toEqual([5, 5, 6]);
    expect(leaders(world)).toHaveLength(1);
  });

  test('a replica that is cut off loses its shards, keeps running and gets a share back', () => {
    const world = settled(seed, 2, 8);
    world.live[0].cutUntil = world.now + 30_000;
    world.run(16_000);
    expect(shares(world)).toEqual([0, 8]);
    world.run(22_000);
    expect(shares(world)).toEqual([4, 4]);
  });

  test('a replica that can write but not watch drops out, so that none of its share lies idle', () => {
    const world = settled(seed, 3, 9);
    world.live[0].deafUntil = Infinity;
    world.live[1].stop();
    world.run(50_000);
    expect(shares(world)).toEqual([0, 9]);
  });

  test('a watch that lags by more than a retry period still lets every shard be held', () => {
    const world = new Simulation(seed);
    for (let index = 0; index < 2; index++) world.add(8).eventLag = 3000;
    world.run(40_000);
    expect(shares(world)).toEqual([4, 4]);
    expect(leaders(world)).toHaveLength(1);
  });

  test.each([
    [0, 8],
    [8, 0],
    [4, 8],
    [8, 4],
  ])('a rolling update from %i shards to %i never shares a key, and needs no Lease to expire', (from, to) => {
    const world = settled(seed, 3, from);
    for (const old of world.live) {
      world.add(to);
      world.run(1000);
      old.stop();
      world.run(1000);
      expect(leaders(world)).toHaveLength(1);
      expect(shares(world).reduce((a, b) => a + b)).toBe(leaders(world)[0].shards);
    }
    expect(world.live.map(({ shards }) => shards)).toEqual([to, to, to]);
  });
});

test('steady traffic does not grow with the number of shards', () => {
  const world = settled(1, 3, 128);
  expect(shares(world)).toEqual([42, 43, 43]);
  world.writes = 0;
  world.run(20_000);
  expect(world.writes).toBe(40);
});

test('under random faults no key has two holders, and afterwards every key has one', () => {
  for (const seed of seeds(Number(process.env.SIMULATIONS ?? 100))) {
    const world = new Simulation(seed);
    const pick = (list) => list[Math.floor(world.random() * list.length)];
    const modes = pick([[0], [6], [6], [0, 6], [0, 3, 6]]);
    world.loss = pick([0, 0.05, 0.3]);
    world.latency = () => (world.random() < 0.05 ? 4000 : 30) * world.random();
    world.drainTime = () => pick([10, 1000, 20_000]) * world.random();
    for (let round = 0; round < 40; round++) {
      while (world.live.length < 3) world.add(pick(modes));
      const replica = pick(world.live);
      const until = world.now + 25_000 * world.random();
      pick([
        () => world.live.length < 5 && world.add(pick(modes)),
        () => replica.stop(),
        () => (replica.exited = 'killed'),
        () => (replica.pausedUntil = until),
        () => (replica.cutUntil = until),
        () => (replica.deafUntil = until),
      ])();
      world.run(pick([50, 2000, 20_000]) * world.random());
    }
    Object.assign(world, { loss: 0, latency: () => 5 });
    world.run(60_000);
    world.add(pick(modes));
    world.run(60_000);

    expect(leaders(world), `seed ${seed}`).toHaveLength(1);
    const { shards } = leaders(world)[0];
    const counts = world.live.filter((replica) => replica.shards === shards).map(({ heldShards }) => heldShards.length);
    expect(
      counts.reduce((a, b) => a + b),
      `seed ${seed}`,
    ).toBe(shards);
    expect(Math.max(...counts) - Math.min(...counts), `seed ${seed}`).toBeLessThanOrEqual(1);
  }
});
