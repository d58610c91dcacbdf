import type { Lease } from './lease.ts';

/** A write to make. It is always conditional on the version that it was built from, or on there being no Lease. */
export interface LeaseWrite {
  verb: 'create' | 'update' | 'delete';
  lease: Lease;
  purpose: 'take' | 'renew' | 'release' | 'remove';
  sentAt: number;
}

/** The stored Lease, or what else came of a write. After `failed` it may or may not have landed, or still land. */
export type WriteResult = Lease | 'deleted' | 'conflict' | 'failed';

/** What the driver must do, in order. */
export type Action =
  | { type: 'write'; write: LeaseWrite }
  | { type: 'open' | 'extend'; slot: number; deadline: number }
  | { type: 'drain' | 'close'; slot: number }
  | { type: 'lose'; slot: number; reason: string; /** Given up by us, after a drain that failed. */ abandoned: boolean }
  | { type: 'relist' };

/** This replica's standing with one Lease. */
export class Claim {
  readonly name: string;
  /** The gate's slot. A member Lease has none. */
  readonly slot: number | undefined;
  /** Our take succeeded and nothing has ended it since. A Lease that merely bears our name is not owned. */
  owned = false;
  /** The version that our take stored. */
  takenVersion = 0n;
  /** The view has reached our take. */
  confirmed = false;
  /** The gate is open unless this is `idle`. */
  work: 'idle' | 'running' | 'draining' = 'idle';
  /** When the last write that succeeded was sent. */
  renewedAt: number = -Infinity;
  /** Work was cut off and may still be alive, so the Lease must not be released before this time. */
  keepUntil: number = -Infinity;
  /** At most one write is in flight. Success of a `stale` one gives no ownership. */
  pending: { stale: boolean } | undefined;
  /** Do not write again until then, unless the Lease is seen to leave this version. */
  pause: { version: bigint; until: number } | undefined;

  constructor(name: string, slot?: number) {
    this.name = name;
    this.slot = slot;
  }
}
