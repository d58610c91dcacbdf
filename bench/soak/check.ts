// Each check reads the history and returns what is wrong with it.
import { shardOf } from '../../src/main/election/shards.ts';
import { ELECTION_ID, type Election } from './fleet.ts';
import { entriesOf, type Entry, type EntryOf } from './history.ts';

/** Heaps and connection pools take minutes to settle, so a younger process says nothing about them. */
const WARM_UP = { memory: 180_000, descriptors: 180_000, threads: 15_000 };
/** How far the last third after warm-up may lie above the first. Memory is in MiB. */
const ALLOWED_GROWTH = { memory: 20, descriptors: 16, threads: 1 };

function groupBy<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))!).push(item);
  return groups;
}

const seconds = (time: number): string => (time / 1000).toFixed(3);

/**
 * The gate is checked after a request is made, so one that was made out of turn and still arrived has passed it wrongly.
 * A proxy records a Lease before its replica hears of it, and a renewal arrives after it was sent: both err on the
 * side of the replica, so there is no false alarm. `electionOf` gives a replica's settings.
 */
export function checkGate(history: Entry[], electionOf: (replica: string) => Election): string[] {
  const problems = [];
  const leases = new Map<string, EntryOf<'lease'>>();
  const renewals = new Map<string, number>();
  const changes = entriesOf(history, 'lease');
  let next = 0;
  for (const { replica, key, madeAt, what } of entriesOf(history, 'write').sort((a, b) => a.madeAt! - b.madeAt!)) {
    if (!madeAt) return [`${what} from ${replica} has no time stamp, so the gate cannot be checked`];
    for (; changes[next]?.at <= madeAt; next++) {
      const change = changes[next];
      if (change.version > (leases.get(change.lease)?.version ?? 0)) leases.set(change.lease, change);
      const renewed = electionOf(change.replica).shards > 0 ? `${ELECTION_ID}-member-` : ELECTION_ID;
      if (change.holder && change.lease.startsWith(renewed)) renewals.set(change.holder, change.arrivedAt);
    }
    const { shards, renewDeadline } = electionOf(replica);
    const lease = shards > 0 ? `${ELECTION_ID}-shard-${shardOf(key, shards)}` : ELECTION_ID;
    const holder = leases.get(lease)?.holder || 'nobody';
    const write = `${what} passed the gate of ${replica} at ${seconds(madeAt)}`;
    if (holder !== replica) problems.push(`${write}, while ${holder} held ${lease}`);
    else if (madeAt > renewals.get(replica)! + renewDeadline) problems.push(`${write}, after its renew deadline`);
  }
  return problems;
}

/** Runs of a key may overlap only if one is a paused replica's, and that one writes nothing once the other has begun. */
export function checkRuns(history: Entry[]): string[] {
  const problems = [];
  const alive = new Map<string, EntryOf<'start'> & { paused: boolean; overtakenAt?: number }>();
  const pausedReplicas = new Set<string>();
  for (const entry of history) {
    const local = (): typeof alive => new Map([...alive].filter(([, { replica }]) => replica === entry.replica));
    if (entry.type === 'start') {
      for (const other of alive.values()) {
        if (other.key !== entry.key) continue;
        if (other.paused && other.replica !== entry.replica) other.overtakenAt ??= entry.at;
        else problems.push(`${entry.key} ran on ${entry.replica} at ${seconds(entry.at)} while on ${other.replica}`);
      }
      alive.set(entry.run, { ...entry, paused: pausedReplicas.has(entry.replica) });
    } else if (entry.type === 'wrote') {
      const run = alive.get(entry.run);
      if (entry.calledAt > (run?.overtakenAt ?? Infinity)) {
        problems.push(`A stale run of ${run!.key} on ${entry.replica} wrote at ${seconds(entry.calledAt)}`);
      }
    } else if (entry.type === 'pause') {
      pausedReplicas.add(entry.replica);
      for (const run of local().values()) run.paused = true;
    } else if (entry.type === 'resume') {
      pausedReplicas.delete(entry.replica);
    } else if (entry.type === 'end') {
      alive.delete(entry.run);
    } else if (entry.type === 'crash' || entry.type === 'exit') {
      for (const { run, thread } of local().values())
        if (entry.type === 'exit' || thread === entry.thread) alive.delete(run);
    }
  }
  return problems;
}

export function checkChildren(history: Entry[]): string[] {
  return [...groupBy(entriesOf(history, 'child'), ({ owner }) => owner).values()]
    .map((children) => [...new Set(children.map(({ name }) => name))])
    .filter((names) => names.length > 1)
    .map((names) => `A child was duplicated: ${names.join(', ')}`);
}

/** Every Task that was reconciled and then deleted must have been cleaned up at least once. */
export function checkCleanups(history: Entry[], remaining: Set<string>): string[] {
  const cleaned = new Set(entriesOf(history, 'cleaned').map(({ uid }) => uid));
  const skipped = entriesOf(history, 'start').filter(({ uid }) => !cleaned.has(uid) && !remaining.has(uid));
  return [...new Set(skipped.map(({ key, uid }) => `${key} (${uid}) went with no cleanup`))];
}

export function checkExits(history: Entry[]): string[] {
  return entriesOf(history, 'exit')
    .filter(({ expected }) => !expected)
    .map(({ replica, code, output }) => `${replica} exited with ${code}:\n${output}`);
}

export interface Trend {
  replica: string;
  measure: keyof typeof WARM_UP;
  minutes: number;
  /** The lowest sample in the first and in the last third after warm-up. Bursts come and go; a leak raises the floor. */
  early: number;
  late: number;
}

/**
 * Covers the processes that lived for at least twice the warm-up. It counts from a process's first run, as a standby
 * warms up only when it takes over, or else from when it was ready.
 */
export function trendsIn(history: Entry[]): Trend[] {
  return [...groupBy(history, ({ replica }) => replica)].flatMap(([replica, entries]) => {
    const began = (entriesOf(entries, 'start')[0] ?? entriesOf(entries, 'ready')[0])?.at ?? Infinity;
    const samples = entriesOf(entries, 'usage').filter(({ at }) => at >= began);
    if (samples.length === 0) return [];
    const life = samples.at(-1)!.at - samples[0].at;
    return (['memory', 'descriptors', 'threads'] as const).flatMap((measure) => {
      if (life < 2 * WARM_UP[measure]) return [];
      const values = samples.filter(({ at }) => at > samples[0].at + WARM_UP[measure]).map((sample) => sample[measure]);
      const third = Math.ceil(values.length / 3);
      const [early, late] = [Math.min(...values.slice(0, third)), Math.min(...values.slice(-third))].map(Math.round);
      return [{ replica, measure, minutes: life / 60_000, early, late }];
    });
  });
}

export function checkTrends(trends: Trend[]): string[] {
  return trends
    .filter(({ measure, early, late }) => late > early + ALLOWED_GROWTH[measure])
    .map(({ replica, measure, early, late }) => `${replica}'s ${measure} grew from ${early} to ${late}`);
}
