import { setTimeout as sleep } from 'node:timers/promises';
import { startCluster, type Cluster } from 'kubeloom/testing';
import { adminRequest } from '../../src/testing/admin.ts';
import { Random } from '../harness/random.ts';
import * as check from './check.ts';
import { FAULTS, type FaultName } from './faults.ts';
import { Fleet, type Election } from './fleet.ts';
import { entriesOf, now, record, type Entry } from './history.ts';
import type { Replica } from './replica.ts';
import { Task } from './task.ts';
import { Tasks } from './tasks.ts';

const NAMESPACE = 'soak';
const REPLICAS = 3;
const NAMES = 60;
/** Shorter than the defaults, so that a run holds many takeovers. */
const TIMES = { leaseDuration: 7000, renewDeadline: 5000, retryPeriod: 1000 };
/** Longer than it takes a silent watch to be noticed and a lost request to time out. */
const SETTLE_TIMEOUT = 240_000;

export interface SoakOptions {
  duration: number;
  seed: number;
  /** 0 for a single leader. */
  shards: number;
  /** Changes to Tasks each second. */
  rate: number;
  folder: string;
  progress(message: string): void;
}

export interface SoakResult {
  problems: string[];
  history: Entry[];
  trends: check.Trend[];
}

class Soak {
  readonly fleet: Fleet;
  readonly #options: SoakOptions;
  readonly #cluster: Cluster;
  readonly #tasks: Tasks;
  readonly #election: Election;
  #endsAt = Infinity;
  #value = 0;

  constructor(options: SoakOptions, cluster: Cluster) {
    this.#options = options;
    this.#cluster = cluster;
    this.#tasks = new Tasks(cluster, NAMESPACE);
    this.#election = { shards: options.shards, ...TIMES };
    this.fleet = new Fleet({ cluster, namespace: NAMESPACE, folder: options.folder });
  }

  async run(): Promise<SoakResult> {
    await this.#replenish();
    this.#endsAt = now() + this.#options.duration;
    await Promise.all([this.#change(), this.#injectFaults(), this.#observe()]);
    const differences = await this.#settle();
    await Promise.all(this.fleet.running.map((replica) => replica.end('SIGTERM')));

    const history = this.fleet.history();
    const trends = check.trendsIn(history);
    const remaining = new Set((await this.#tasks.list()).map(({ metadata }) => metadata.uid));
    const idle = (['write', 'cleaned', 'child'] as const).filter((type) => entriesOf(history, type).length === 0);
    const problems = [
      ...idle.map((type) => `The history has no '${type}', so it shows nothing`),
      ...check.checkGate(history, this.fleet.electionOf),
      ...check.checkRuns(history),
      ...differences,
      ...check.checkChildren(history),
      ...check.checkCleanups(history, remaining),
      ...check.checkExits(history),
      ...check.checkTrends(trends),
    ];
    return { problems, history, trends };
  }

  /** What a Deployment would do. */
  async #replenish(): Promise<void> {
    while (this.fleet.running.length < REPLICAS) await this.fleet.add(this.#election);
  }

  async #change(): Promise<void> {
    const random = new Random(this.#options.seed);
    while (now() < this.#endsAt) {
      const name = `task-${random.below(NAMES)}`;
      const work = random.below(30) === 0 ? random.below(2 * TIMES.leaseDuration) : random.below(100);
      const change =
        random.below(4) === 0 ? this.#tasks.delete(name) : this.#tasks.put(name, { value: ++this.#value, work });
      // It fails while the server is down, and when there is nothing to delete.
      await Promise.all([change.catch(() => {}), sleep(1000 / this.#options.rate)]);
    }
  }

  async #observe(): Promise<void> {
    const seen = new Set<string>();
    for (; now() < this.#endsAt; await sleep(1000)) {
      await this.#replenish();
      for (const replica of this.fleet.running) replica.sampleUsage();
      for (const { metadata } of await this.#tasks.secrets().catch(() => [])) {
        if (seen.has(metadata.uid)) continue;
        seen.add(metadata.uid);
        record(this.fleet.file, '', { type: 'child', owner: metadata.ownerReferences![0].uid, name: metadata.name });
      }
    }
  }

  /** Two faults may be under way at once, but never two on one replica. */
  async #injectFaults(): Promise<void> {
    const busy = new Set<Replica>();
    const random = new Random(this.#options.seed + 1);
    const deck: FaultName[] = [];
    const lane = async (): Promise<void> => {
      while (await sleep(random.between(2000, 8000)).then(() => now() < this.#endsAt)) {
        // Dealt like cards, so that a short run has as many different faults as it can.
        if (deck.length === 0) deck.push(...(Object.keys(FAULTS) as FaultName[]));
        const [fault] = deck.splice(random.below(deck.length), 1);
        const free = this.fleet.running.filter((replica) => !busy.has(replica));
        const replica = free.find(({ leads }) => leads && random.below(2) === 0) ?? random.pick(free);
        const duration = this.#durationOf(fault, random);
        if (!replica || duration === undefined) continue;
        this.#options.progress(`${fault} ${replica.name}`);
        replica.note({ type: 'fault', fault });
        busy.add(replica);
        const crash = random.pick(['exit', 'throw'] as const);
        const crashWorker = (): Promise<void> =>
          this.#tasks.put('crasher', { value: ++this.#value, crash }).catch(() => {});
        await FAULTS[fault]({ cluster: this.#cluster, replica, duration, crashWorker });
        busy.delete(replica);
      }
    };
    await Promise.all([lane(), lane()]);
  }

  /** The second half leaves out what ends a process, so that some live long enough to show a leak. */
  #durationOf(fault: FaultName, random: Random): number | undefined {
    const sparing = this.#endsAt - now() < this.#options.duration / 2;
    const single = this.#options.shards === 0;
    if (sparing && (fault === 'kill' || fault === 'terminate' || (single && fault === 'restart-server')))
      return undefined;
    return random.between(200, sparing && single ? TIMES.retryPeriod / 2 : 2 * TIMES.leaseDuration);
  }

  async #settle(): Promise<string[]> {
    this.#options.progress('waiting for every object to converge');
    // The collector backs off for minutes after the server's restarts.
    await this.#cluster.installCrds([]);
    for (const deadline = now() + SETTLE_TIMEOUT; ; await sleep(1000)) {
      await this.#replenish();
      const differences = await this.#tasks.differences(this.#cluster.garbageCollector);
      if (differences.length === 0 || now() > deadline) return differences;
    }
  }
}

export async function soak(options: SoakOptions): Promise<SoakResult> {
  const cluster = await startCluster({ crds: [Task] });
  const run = new Soak(options, cluster);
  const interrupt = (): void => void run.fleet.stop().finally(() => process.exit(130));
  process.once('SIGINT', interrupt).once('SIGTERM', interrupt);
  try {
    await adminRequest(cluster, 'POST', '/api/v1/namespaces', { metadata: { name: NAMESPACE } });
    return await run.run();
  } finally {
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
    await run.fleet.stop();
    await cluster.stop();
  }
}
