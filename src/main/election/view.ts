import { holderOf, isMemberLease, isShardLease, type Lease } from './lease.ts';

export interface Sighting {
  lease: Lease;
  /** A lease duration after we first saw this version. No other machine's clock is ever trusted. */
  expiresAt: number;
  /** Deleted while held. Its holder may not know yet, so it counts as held until it expires. */
  deleted: boolean;
}

export const versionOf = (lease: Lease | undefined): bigint => BigInt(lease?.metadata.resourceVersion ?? 0);

const durationOf = (lease: Lease): number => (lease.spec?.leaseDurationSeconds ?? 0) * 1000;
const sight = (lease: Lease, now: number): Sighting => ({ lease, expiresAt: now + durationOf(lease), deleted: false });

/**
 * One election's Leases as they all were at one resourceVersion. They come from one list and one watch, so a view that
 * holds one of our writes also holds every write that anyone made before it.
 */
export class LeaseView {
  /** 0 until the first list. */
  version = 0n;
  heardAt: number = -Infinity;
  readonly #id: string;
  readonly #seen = new Map<string, Sighting>();
  /** The server's answers to our writes, until the watch has brought them too. */
  readonly #written = new Map<string, Sighting & { at: number }>();

  constructor(id: string) {
    this.#id = id;
  }

  listed(leases: readonly Lease[], version: string, startedAt: number, now: number): void {
    const listed = new Set(leases.map(({ metadata }) => metadata.name));
    for (const name of this.#seen.keys()) if (!listed.has(name)) this.#remove(name, now);
    for (const lease of leases) this.#put(lease, now);
    // After etcd is restored, a write of ours can have a version that the view would never reach.
    for (const [name, { at }] of this.#written) if (at < startedAt) this.#written.delete(name);
    this.#reach(BigInt(version), now);
  }

  changed(lease: Lease, deleted: boolean, now: number): void {
    if (deleted) this.#remove(lease.metadata.name, now);
    else this.#put(lease, now);
    this.#reach(versionOf(lease), now);
  }

  wrote(lease: Lease, now: number): void {
    if (versionOf(lease) > this.version) this.#written.set(lease.metadata.name, { ...sight(lease, now), at: now });
  }

  /** Whether the view has yet to reach our last write of this Lease. */
  lags(name: string): boolean {
    return this.#written.has(name);
  }

  /** The newest that we know of a Lease, which may be our own write. */
  get(name: string): Sighting | undefined {
    return this.#written.get(name) ?? this.#seen.get(name);
  }

  /** A Lease as it was at `version`. */
  seen(name: string): Lease | undefined {
    return this.#seen.get(name)?.lease;
  }

  members(): Sighting[] {
    return [...this.#seen.values()].filter(({ lease }) => isMemberLease(this.#id, lease.metadata.name));
  }

  forgetDeleted(isDue: (time: number) => boolean): void {
    for (const [name, { deleted, expiresAt }] of this.#seen) if (deleted && isDue(expiresAt)) this.#seen.delete(name);
  }

  #put(lease: Lease, now: number): void {
    const { name } = lease.metadata;
    if (name !== this.#id && !isShardLease(this.#id, name) && !isMemberLease(this.#id, name)) return;
    const known = this.#seen.get(name);
    if (!known || known.deleted || versionOf(known.lease) !== versionOf(lease)) this.#seen.set(name, sight(lease, now));
  }

  #remove(name: string, now: number): void {
    const known = this.#seen.get(name);
    if (!known || known.deleted) return;
    known.deleted = true;
    if (holderOf(known.lease) === '') this.#seen.delete(name);
    // A shard's Lease is not renewed, so its age says nothing about its holder.
    else if (isShardLease(this.#id, name)) known.expiresAt = now + durationOf(known.lease);
  }

  #reach(version: bigint, now: number): void {
    this.version = version;
    this.heardAt = now;
    for (const [name, { lease }] of this.#written) if (versionOf(lease) <= version) this.#written.delete(name);
  }
}
