import { setTimeout as sleep } from 'node:timers/promises';
import type { Workload } from '../harness/bench.ts';
import { otherKind } from '../inputs/widget.ts';
import type { Script } from '../replay/recording.ts';
import { DEFAULT_LEASE } from './lease.ts';
import type { Params, Report } from './protocol.ts';
import { checked, runOperator } from './subjects.ts';
import { tenfold, type Tenfold } from './tenfold.ts';

const OBJECTS_PER_KIND = 20;
const IDLE_SECONDS = 3;

const widgets = (objects: number, more?: Partial<Script>): Script => ({ kind: 'Widget', objects, ...more });
const gadgets = (objects: number, updates: number): Script => ({ kind: otherKind(0), objects, updates });

/** Measures the whole process. The checksum is that of the last script. */
function whole(params: Partial<Params>): Tenfold['run'] {
  return (command, replay, objects) =>
    runOperator(command, replay.kubeconfig, { mode: 'paths', objects, ...params }, async (program) => {
      await program.reached('synced');
      const [done] = await Promise.all([program.reached<Report>('done'), replay.send('play')]);
      return checked(done, replay.checksums.at(-1)!);
    });
}

/** Measures what the updates, or a resync, cost once every object has been reconciled. */
function afterSync(params: Partial<Params>, cause: 'play' | 'resync' = 'play'): Tenfold['run'] {
  return (command, replay, objects) =>
    runOperator(command, replay.kubeconfig, { mode: 'paths', objects, ...params }, async (program) => {
      const { usage } = await program.reached('synced');
      const caused = cause === 'play' ? replay.send(cause) : program.send(cause);
      const [done] = await Promise.all([program.reached<Report>('done'), caused]);
      const { wall, cpu, memory } = checked(done, replay.checksums.at(-1)!);
      return { wall: wall - usage.wall, cpu: cpu - usage.cpu, memory };
    });
}

/** From the leader's being told to stop until the standby has reconciled every object. */
const failover: Tenfold['run'] = (command, replay, objects) => {
  const params = { mode: 'read', objects, manager: { leaderElection: DEFAULT_LEASE } };
  return runOperator(command, replay.kubeconfig, params, async (leader) => {
    await leader.reached('done');
    return runOperator(command, replay.kubeconfig, params, async (standby) => {
      standby.send('ready');
      const { usage } = await standby.reached('ready');
      void leader.stop();
      const working = await standby.reached('working');
      const { wall, cpu, memory } = checked(await standby.reached<Report>('done'), replay.checksums[0]);
      return { wall: wall - usage.wall, cpu: cpu - usage.cpu, memory, first: 1000 * (working.usage.wall - usage.wall) };
    });
  });
};

/** Start-up, and then the CPU and peak memory of doing nothing. */
const idle: Tenfold['run'] = (command, replay, objects) =>
  runOperator(command, replay.kubeconfig, { mode: 'read', objects }, async (program) => {
    const { wall, cpu } = checked(await program.reached<Report>('done'), replay.checksums[0]);
    await sleep(IDLE_SECONDS * 1000);
    const rested = program.usage();
    return { wall, cpu, memory: rested.memory, 'idle-cpu': (100 * (rested.cpu - cpu)) / IDLE_SECONDS };
  });

const manyKinds: Tenfold['run'] = (command, replay, kinds) => {
  const params = { mode: 'kinds', kinds, objects: kinds * OBJECTS_PER_KIND };
  const checksum = replay.checksums.reduce((sum, one) => sum + one);
  return runOperator(command, replay.kubeconfig, params, async (program) =>
    checked(await program.reached<Report>('done'), checksum),
  );
};

const PATHS: Record<string, Tenfold> = {
  idle: {
    size: 10,
    noun: 'objects',
    scripts: (size) => [widgets(size)],
    run: idle,
    metrics: { 'idle-cpu': { unit: '%', better: 'lower' } },
  },
  index: { size: 5000, noun: 'lookups', scripts: (size) => [widgets(size)], run: whole({ path: 'index' }) },
  labels: { size: 5000, noun: 'lookups', scripts: (size) => [widgets(size)], run: whole({ path: 'labels' }) },
  predicate: {
    size: 5000,
    noun: 'events',
    scripts: (size) => [widgets(size, { updates: size })],
    run: afterSync({ path: 'predicate' }),
  },
  mapper: {
    size: 5000,
    noun: 'events',
    scripts: (size) => [widgets(size), gadgets(size, size)],
    run: afterSync({ path: 'mapper' }),
  },
  'fan-out': {
    size: 10_000,
    noun: 'keys from one event',
    scripts: (size) => [gadgets(1, 1), widgets(size)],
    run: afterSync({ path: 'fan-out' }),
  },
  requeue: {
    size: 100_000,
    noun: 'pending requeues',
    scripts: (size) => [widgets(size, { bare: true })],
    run: afterSync({ path: 'requeue' }, 'resync'),
  },
  large: {
    size: 20,
    noun: 'objects of 1 MB, each updated once',
    scripts: (size) => [widgets(size, { updates: size, padding: 1e6 })],
    run: whole({ mode: 'read' }),
  },
  kinds: {
    size: 100,
    noun: `kinds of ${OBJECTS_PER_KIND} objects`,
    scripts: (size) => Array.from({ length: size }, (_, n) => ({ kind: otherKind(n), objects: OBJECTS_PER_KIND })),
    run: manyKinds,
  },
  serial: {
    size: 5000,
    noun: 'objects at concurrency 1',
    scripts: (size) => [widgets(size)],
    run: whole({ mode: 'read', concurrency: 1 }),
  },
  relist: {
    size: 5000,
    noun: 'objects, a tenth changed',
    scripts: (size) => [widgets(size, { updates: Math.ceil(size / 10), missed: true })],
    run: afterSync({ mode: 'read' }),
  },
  failover: {
    size: 5000,
    noun: 'objects',
    scripts: (size) => [widgets(size)],
    run: failover,
    metrics: { first: { unit: 'ms', better: 'lower' } },
  },
};

/** Each runs once: these look for growth and for outliers, not for a few percent. BENCH_PATHS=a,b chooses some. */
export const paths: Workload = async (bench) => {
  for (const name of process.env.BENCH_PATHS?.split(',') ?? Object.keys(PATHS)) {
    if (!Object.hasOwn(PATHS, name)) throw new Error(`BENCH_PATHS may name: ${Object.keys(PATHS).join(', ')}`);
    await tenfold(bench, `paths:${name}`, PATHS[name], 1);
  }
};
