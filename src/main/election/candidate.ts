import { LEADER_SLOT } from '../../shared/gate.ts';
import { Claim, type Action, type LeaseWrite, type WriteResult } from './claim.ts';
import {
  heldLease,
  holderOf,
  isForeign,
  isLeaving,
  leaseNameOf,
  memberLeaseName,
  releasedLease,
  shardCountOf,
  type Lease,
} from './lease.ts';
import type { ElectionSettings } from './options.ts';
import { assignShards } from './shards.ts';
import { LeaseView, versionOf, type Sighting } from './view.ts';

/** Keeps a rebalance of many shards from flooding the server or delaying a renewal. */
const MAX_SHARD_WRITES = 16;

export interface Step {
  actions: Action[];
  /** Step again by this time even if nothing happens. */
  wakeAt: number;
  /** No try for a Lease is still open. */
  quiet: boolean;
  /** After `stop`: all work has ended, and what could be released has been. */
  done: boolean;
}

/**
 * One replica's part in the election, with no I/O and no clock of its own. Tell it what happened, then `step`.
 *
 * Two replicas never work on one key because:
 * - Every write is conditional on a version, so a stale view can only make it fail.
 * - A gate shuts `renewDeadline` after the last good renewal was sent. Others wait the longer `leaseDuration` after
 *   they saw that renewal.
 * - A shard's Lease is not renewed: it lasts as long as its holder's member Lease, which must be released, by its holder
 *   or on expiry by anyone, before the shard is taken.
 * - Work starts only from a view that has reached our own `id` or member Lease, in which the `id` Lease has our shard
 *   count and no member has another. Of two replicas that disagree, the later one therefore sees the earlier.
 */
export class Candidate {
  readonly view: LeaseView;
  readonly #settings: ElectionSettings;
  readonly #identity: string;
  readonly #leader: Claim;
  readonly #member: Claim;
  readonly #shards: Claim[];
  /** Every Lease that we write, which includes those of members that we clear away. */
  readonly #claims = new Map<string, Claim>();
  #stopping = false;
  /** While stopping with no work left: when to give up on releasing. */
  #giveUpAt: number | undefined;
  /** We are not asking for shards. */
  #leaving = true;
  #actions: Action[] = [];
  #now = 0;
  #date = new Date(0);
  #wakeAt = Infinity;
  #shardWrites = 0;

  /** `identity` and `replica` belong to this run of this process alone. */
  constructor(settings: ElectionSettings, identity: string, replica: string) {
    const { id, shards } = settings;
    this.view = new LeaseView(id);
    this.#settings = settings;
    this.#identity = identity;
    this.#leader = new Claim(id, LEADER_SLOT);
    this.#member = new Claim(memberLeaseName(id, replica));
    this.#shards = Array.from({ length: shards }, (_, shard) => new Claim(leaseNameOf(id, shard + 1), shard + 1));
    for (const claim of [this.#leader, this.#member, ...this.#shards]) this.#claims.set(claim.name, claim);
  }

  stop(): void {
    this.#stopping = true;
  }

  drained(slot: number, succeeded: boolean, now: number): void {
    this.#now = now;
    const claim = slot === LEADER_SLOT ? this.#leader : this.#shards[slot - 1];
    if (claim.work !== 'draining') return;
    if (!succeeded) return this.#lose(claim, 'its work did not end', true);
    claim.work = 'idle';
    this.#actions.push({ type: 'close', slot });
  }

  /** The gate shut before an `extend` reached it. */
  expired(slot: number, now: number): void {
    this.#now = now;
    this.#lose(slot === LEADER_SLOT ? this.#leader : this.#shards[slot - 1], 'a renewal came too late');
  }

  answered({ lease, purpose, sentAt }: LeaseWrite, result: WriteResult, now: number): void {
    this.#now = now;
    this.#checkDeadlines();
    const { retryPeriod } = this.#settings;
    const claim = this.#claims.get(lease.metadata.name)!;
    const { stale } = claim.pending!;
    claim.pending = undefined;
    if (this.#isShard(claim)) this.#shardWrites--;
    if (typeof result === 'string') {
      const wait = purpose === 'renew' ? retryPeriod / 4 : retryPeriod;
      claim.pause = { version: versionOf(lease), until: sentAt + wait };
      // An earlier try may have landed unseen, and a holder has no time to wait for a watch that may be dead.
      if (result === 'conflict' && purpose === 'renew') this.#actions.push({ type: 'relist' });
      if (result === 'failed' && this.#giveUpAt !== undefined) this.#giveUpAt = now;
      return;
    }
    this.view.wrote(result, now);
    if (purpose === 'release') this.#giveUpAt = undefined;
    if (purpose === 'release' || stale) return;
    if (purpose === 'take') claim.takenVersion = versionOf(result);
    claim.owned = true;
    claim.renewedAt = sentAt;
    for (const { slot, work } of claim === this.#member ? this.#shards : [claim]) {
      if (work !== 'idle') this.#actions.push({ type: 'extend', slot: slot!, deadline: this.#deadline(claim) });
    }
  }

  /** `now` is monotonic and decides everything. `date` is only written into Leases, for people to read. */
  step(now: number, date: Date): Step {
    this.#now = now;
    this.#date = date;
    this.#wakeAt = Infinity;
    this.#checkDeadlines();
    this.view.forgetDeleted((time) => this.#isDue(time));
    if (this.view.version > 0n) this.#decide();
    const quiet = [...this.#claims.values()].every(({ owned, confirmed, pending }) => (owned ? confirmed : !pending));
    const done = this.#stopping && this.#hasFinished();
    return { actions: this.#actions.splice(0), wakeAt: this.#wakeAt, quiet, done };
  }

  #decide(): void {
    const { id, shards } = this.#settings;
    for (const claim of this.#claims.values()) this.#checkOwnership(claim);
    const mode = this.view.seen(id);
    const members = this.view.members().filter(({ lease }) => holderOf(lease) !== '');
    const ourMode = mode !== undefined && shardCountOf(mode) === shards;
    const agreed = ourMode && members.every(({ lease }) => shardCountOf(lease) === shards);
    const isFree = ({ expiresAt }: Sighting): boolean => this.#isDue(expiresAt);
    this.#pursue(this.#leader, !this.#stopping, agreed, isFree);
    if (shards > 0) {
      this.#leaving = this.#stopping || !ourMode;
      if (mode && isForeign(mode)) this.#loseShards(`${holderOf(mode)}, which does not shard, took the Lease ${id}`);
      this.#pursueShards(members, agreed);
      const needed = this.#shards.some((shard) => shard.work !== 'idle' || shard.pending || this.#mustRelease(shard));
      this.#pursue(this.#member, !this.#leaving || (needed && this.#member.owned), false, isFree);
    }
    this.#clearMembers();
  }

  #pursueShards(members: Sighting[], agreed: boolean): void {
    const ready = agreed && this.#member.confirmed;
    const vouchedFor = new Set(members.map(({ lease }) => holderOf(lease)));
    const targets = assignShards(
      this.#shards.map(({ name }) => holderOf(this.view.get(name)?.lease)),
      members
        .filter(({ lease, deleted }) => !deleted && !isLeaving(lease) && shardCountOf(lease) === this.#shards.length)
        .map(({ lease }) => holderOf(lease)),
    );
    const isFree = ({ lease, expiresAt, deleted }: Sighting): boolean =>
      deleted || isForeign(lease) ? this.#isDue(expiresAt) : !vouchedFor.has(holderOf(lease));
    for (const [shard, claim] of this.#shards.entries()) {
      const wanted = !this.#leaving && targets[shard] === this.#identity;
      if (!wanted || ready || claim.owned) this.#pursue(claim, wanted, ready, isFree);
    }
  }

  /** Moves one Lease a step towards being held and worked on, or drained and released. */
  #pursue(claim: Claim, wanted: boolean, mayWork: boolean, isFree: (sighting: Sighting) => boolean): void {
    const slot = claim.slot!;
    if (claim.work === 'running' && !wanted) {
      claim.work = 'draining';
      this.#actions.push({ type: 'drain', slot });
    } else if (claim.work === 'idle' && wanted && mayWork && claim.confirmed) {
      claim.work = 'running';
      this.#actions.push({ type: 'open', slot, deadline: this.#deadline(claim) });
    }

    const sighting = this.view.get(claim.name);
    const holder = holderOf(sighting?.lease);
    if (claim.owned && (wanted || claim.work !== 'idle')) {
      if (this.#needsRenewal(claim)) this.#write(claim, 'renew');
    } else if (wanted) {
      const free = holder === '' || holder === this.#identity || isFree(sighting!);
      if (free && this.#isInformed()) this.#write(claim, 'take');
    } else {
      claim.owned = claim.confirmed = false;
      if (claim.pending) claim.pending.stale = true;
      if (this.#mustRelease(claim)) this.#write(claim, 'release');
    }
  }

  #needsRenewal(claim: Claim): boolean {
    if (this.#isShard(claim)) return false;
    if (claim === this.#member) {
      if (!this.#isInformed()) return false;
      if (isLeaving(this.view.get(claim.name)!.lease) !== this.#leaving) return true;
    }
    return this.#isDue(claim.renewedAt + this.#settings.retryPeriod);
  }

  /** A member that cannot see the Leases would be dealt shards and never take them, so it drops out. */
  #isInformed(): boolean {
    return this.#now < this.view.heardAt + 2 * this.#settings.leaseDuration;
  }

  #mustRelease(claim: Claim): boolean {
    const sighting = this.view.get(claim.name);
    return holderOf(sighting?.lease) === this.#identity && !sighting!.deleted && this.#isDue(claim.keepUntil);
  }

  /** Releases the Leases of dead members, which frees their shards, and deletes released ones. */
  #clearMembers(): void {
    const active = this.#leader.owned || this.#member.owned;
    for (const { lease, deleted, expiresAt } of this.view.members()) {
      const { name } = lease.metadata;
      const ours = name === this.#member.name;
      if (deleted || this.view.lags(name) || (ours ? !this.#leaving : !active)) continue;
      const released = holderOf(lease) === '';
      if (released ? this.#shards.length === 0 : ours || !this.#isDue(expiresAt)) continue;
      if (!this.#claims.has(name)) this.#claims.set(name, new Claim(name));
      this.#write(this.#claims.get(name)!, released ? 'remove' : 'release');
    }
    for (const claim of this.#claims.values()) {
      const theirs = claim.slot === undefined && claim !== this.#member;
      if (theirs && !claim.pending && !this.view.get(claim.name)) this.#claims.delete(claim.name);
    }
  }

  #write(claim: Claim, purpose: LeaseWrite['purpose']): void {
    const sighting = this.view.get(claim.name);
    const stored = sighting?.deleted ? undefined : sighting?.lease;
    if (claim.pending || (claim.pause?.version === versionOf(stored) && !this.#isDue(claim.pause.until))) return;
    if (this.#isShard(claim)) {
      if (this.#shardWrites === MAX_SHARD_WRITES) return;
      this.#shardWrites++;
    }
    const { shards, leaseDuration } = this.#settings;
    const tenure = { holder: this.#identity, shards, leaseDuration, leaving: claim === this.#member && this.#leaving };
    let lease: Lease = stored ?? { metadata: { name: claim.name } };
    if (purpose === 'release') lease = releasedLease(lease, this.#date);
    else if (purpose !== 'remove') lease = heldLease(lease, tenure, this.#date);
    const verb = purpose === 'remove' ? 'delete' : stored ? 'update' : 'create';
    const write: LeaseWrite = { verb, lease, purpose, sentAt: this.#now };
    claim.pending = { stale: false };
    this.#actions.push({ type: 'write', write });
  }

  #checkOwnership(claim: Claim): void {
    if (!claim.owned) return;
    const sighting = this.view.get(claim.name);
    const holder = holderOf(sighting?.lease);
    // A leader whose Lease is deleted makes it again, as client-go's does. Standbys leave it the time to.
    if (!sighting || (sighting.deleted && claim !== this.#leader)) this.#lose(claim, `${claim.name} was deleted`);
    else if (holder !== this.#identity) this.#lose(claim, `${claim.name} is now held by ${holder || 'nobody'}`);
    else claim.confirmed ||= this.view.version >= claim.takenVersion || !this.view.lags(claim.name);
  }

  #checkDeadlines(): void {
    for (const claim of [this.#leader, this.#member]) {
      if (!claim.owned || !this.#isDue(this.#deadline(claim))) continue;
      this.#lose(claim, `${claim.name} was not renewed within ${this.#settings.renewDeadline} ms`);
    }
  }

  #lose(claim: Claim, reason: string, abandoned = false): void {
    claim.owned = claim.confirmed = false;
    if (claim.pending) claim.pending.stale = true;
    if (claim === this.#member) this.#loseShards(reason);
    if (claim.work === 'idle') return;
    claim.work = 'idle';
    claim.keepUntil = this.#now + this.#settings.leaseDuration;
    if (this.#isShard(claim)) this.#member.keepUntil = claim.keepUntil;
    this.#actions.push({ type: 'lose', slot: claim.slot!, reason, abandoned });
  }

  #loseShards(reason: string): void {
    for (const shard of this.#shards) this.#lose(shard, reason);
  }

  #hasFinished(): boolean {
    const claims = [this.#leader, this.#member, ...this.#shards];
    if (claims.some(({ work }) => work !== 'idle')) return false;
    this.#giveUpAt ??= this.#now + this.#settings.renewDeadline / 2;
    const tidy = claims.every((claim) => !claim.pending && !this.#mustRelease(claim));
    return (tidy && !this.view.lags(this.#member.name)) || this.#isDue(this.#giveUpAt);
  }

  #deadline(claim: Claim): number {
    return (this.#isShard(claim) ? this.#member : claim).renewedAt + this.#settings.renewDeadline;
  }

  #isShard({ slot }: Claim): boolean {
    return slot !== undefined && slot !== LEADER_SLOT;
  }

  /** A time that is asked about and has not come is one to wake at. */
  #isDue(time: number): boolean {
    if (time > this.#now) this.#wakeAt = Math.min(this.#wakeAt, time);
    return time <= this.#now;
  }
}
