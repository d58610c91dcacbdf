import { Candidate } from '../../../src/main/election/candidate.ts';
import type { LeaseWrite } from '../../../src/main/election/claim.ts';
import { electionSettings } from '../../../src/main/election/options.ts';
import { Random } from '../../../bench/harness/random.ts';

/** Candidates, a store of Leases and a network between them, on a virtual clock with the default durations. */
export class Simulation {
  now = 0;
  readonly random: () => number;
  readonly replicas: Replica[] = [];
  readonly leases = new Map();
  /** Each opening of a gate. */
  readonly openings: { at: number; slot: number; replica: Replica }[] = [];
  writes = 0;
  latency = () => 1 + 9 * this.random();
  drainTime = () => 100 * this.random();
  /** The chance that a request, or its answer, is lost; and that a drain fails. */
  loss = 0;
  version = 1;
  #events: { at: number; run(): void }[] = [];

  constructor(seed: number) {
    const random = new Random(seed);
    this.random = () => random.below(2 ** 32) / 2 ** 32;
  }

  after(delay: number, run: () => void) {
    const at = this.now + delay;
    this.#events.splice(this.#events.findLastIndex((event) => event.at <= at) + 1, 0, { at, run });
  }

  run(duration: number) {
    const end = this.now + duration;
    while (this.#events[0]?.at <= end) {
      const event = this.#events.shift()!;
      this.now = event.at;
      event.run();
    }
    this.now = end;
  }

  add(shards = 0) {
    const replica = new Replica(this, shards);
    this.replicas.push(replica);
    return replica;
  }

  get live() {
    return this.replicas.filter(({ exited }) => !exited);
  }

  store({ verb, lease }: Pick<LeaseWrite, 'verb' | 'lease'>) {
    const { name, resourceVersion } = lease.metadata;
    const current = this.leases.get(name);
    if (verb === 'create' ? current : !current || current.metadata.resourceVersion !== resourceVersion)
      return 'conflict';
    const stored = { ...lease, metadata: { ...lease.metadata, resourceVersion: String(++this.version) } };
    if (verb === 'delete') this.leases.delete(name);
    else this.leases.set(name, stored);
    for (const replica of this.live) replica.notify(stored, verb === 'delete');
    return verb === 'delete' ? 'deleted' : stored;
  }

  /** Throws if another replica's gate is open for any key that this slot covers. */
  checkExclusive(replica: Replica, slot: number) {
    for (const other of this.live) {
      const clash = other.shards === replica.shards ? other.open.includes(slot) : other.open.length > 0;
      if (other !== replica && clash) throw new Error(`At ${this.now}, ${replica.name} and ${other.name} share work`);
    }
  }
}

export class Replica {
  readonly name: string;
  readonly shards: number;
  exited: 'stopped' | 'killed' | 'lost' | undefined;
  pausedUntil = 0;
  /** Nothing gets through, in either direction. */
  cutUntil = 0;
  /** Lists and watches get nothing, while writes work. */
  deafUntil = 0;
  eventLag = 0;
  readonly #world: Simulation;
  readonly #candidate: Candidate;
  readonly #gates = new Map<number, { deadline: number }>();
  /** Each replica's monotonic clock starts somewhere else. */
  readonly #offset: number;
  #watch: { lastAt: number; silent: boolean } | undefined;
  #wakeAt = Infinity;
  #inbox: (() => void)[] = [];

  constructor(world: Simulation, shards: number) {
    const replica = Math.floor(world.random() * 2 ** 32)
      .toString(16)
      .padStart(12, '0');
    this.name = `${replica}_${world.replicas.length}`;
    this.shards = shards;
    this.#world = world;
    this.#offset = Math.floor(1e6 * world.random());
    const settings = electionSettings(shards ? { sharding: { id: 'op', shards } } : { leaderElection: { id: 'op' } });
    this.#candidate = new Candidate(settings!, this.name, replica);
    this.#list();
    this.#watchdog();
  }

  get #now() {
    return this.#world.now + this.#offset;
  }

  /** The slots through which a worker could write now, paused main thread or not. */
  get open() {
    return this.exited ? [] : [...this.#gates].filter(([, { deadline }]) => this.#now < deadline).map(([slot]) => slot);
  }

  get heldShards() {
    return this.open.filter((slot) => slot > 0);
  }

  stop() {
    this.#handle(0, () => this.#candidate.stop());
  }

  notify(lease, deleted: boolean) {
    const world = this.#world;
    const watch = this.#watch;
    if (!watch || (watch.silent ||= world.now < Math.max(this.cutUntil, this.deafUntil))) return;
    watch.lastAt = Math.max(watch.lastAt + 0.001, world.now + world.latency() + this.eventLag);
    this.#handle(watch.lastAt - world.now, () => {
      if (watch === this.#watch) this.#candidate.view.changed(lease, deleted, this.#now);
    });
  }

  /** Runs on the replica's main thread, in order, and then steps. */
  #handle(delay: number, run: () => void) {
    const world = this.#world;
    const flush = () => {
      if (world.now < this.pausedUntil) return world.after(this.pausedUntil - world.now + 0.001, flush);
      for (const next of this.#inbox.splice(0)) {
        if (this.exited) return;
        next();
        this.#step();
      }
    };
    world.after(delay, () => this.#inbox.push(run) === 1 && flush());
  }

  #watchdog() {
    this.#handle(1000, () => {
      if (this.#now - this.#candidate.view.heardAt > 5000) this.#list();
      this.#watchdog();
    });
  }

  #list() {
    const world = this.#world;
    const startedAt = this.#now;
    this.#watch = undefined;
    if (world.now < Math.max(this.cutUntil, this.deafUntil)) return;
    const [leases, version] = [[...world.leases.values()], String(world.version)];
    const watch = (this.#watch = { lastAt: world.now + world.latency(), silent: false });
    this.#handle(watch.lastAt - world.now, () => {
      if (watch === this.#watch) this.#candidate.view.listed(leases, version, startedAt, this.#now);
    });
  }

  #write(write: LeaseWrite) {
    const world = this.#world;
    const lost = () => world.now < this.cutUntil || world.random() < world.loss;
    let answered = false;
    const answer = (result) => {
      if (!answered) this.#candidate.answered(write, result, this.#now);
      answered = true;
    };
    world.writes++;
    this.#handle(5000, () => answer('failed'));
    // A lost request is only very late: it may land long after it was given up.
    world.after(lost() ? 40_000 * world.random() : world.latency(), () => {
      if (world.now < this.cutUntil) return;
      const result = world.store(write);
      if (!lost()) this.#handle(world.latency(), () => answer(result));
    });
  }

  #step() {
    const world = this.#world;
    const { actions, wakeAt, done } = this.#candidate.step(this.#now, new Date(this.#now));
    for (const action of actions) {
      if (action.type === 'write') this.#write(action.write);
      else if (action.type === 'relist') this.#list();
      else if (action.type === 'open') {
        world.checkExclusive(this, action.slot);
        world.openings.push({ at: world.now, slot: action.slot, replica: this });
        this.#gates.set(action.slot, { deadline: action.deadline });
      } else if (action.type === 'extend') {
        if (!this.open.includes(action.slot)) throw new Error('A gate that had shut was extended');
        this.#gates.get(action.slot)!.deadline = action.deadline;
      } else if (action.type === 'drain') {
        const gate = this.#gates.get(action.slot);
        this.#handle(world.drainTime(), () => {
          if (gate !== this.#gates.get(action.slot)) return;
          this.#candidate.drained(action.slot, world.random() >= world.loss, this.#now);
        });
      } else {
        this.#gates.delete(action.slot);
        if (action.type === 'lose' && this.shards === 0) this.exited = 'lost';
      }
    }
    if (done) this.exited ??= 'stopped';
    if (wakeAt >= this.#wakeAt && this.#wakeAt > this.#now) return;
    this.#wakeAt = wakeAt;
    if (wakeAt < Infinity) this.#handle(wakeAt - this.#now + 0.01, () => {});
  }
}
