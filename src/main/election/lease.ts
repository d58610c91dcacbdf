// What the election stores. Replicas of different versions share these names and annotations: never change them.
import { LEADER_SLOT } from '../../shared/gate.ts';

export interface Lease {
  metadata: { name: string; resourceVersion?: string; annotations?: Record<string, string> };
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

/** The holder that the other annotations speak for. client-go keeps annotations when it takes a Lease over. */
const HOLDER = 'kubeloom/holder';
const SHARDS = 'kubeloom/shards';
const LEAVING = 'kubeloom/leaving';

export const leaseNameOf = (id: string, slot: number): string =>
  slot === LEADER_SLOT ? id : `${id}-shard-${slot - 1}`;
/** `replica` is 12 hexadecimal digits. */
export const memberLeaseName = (id: string, replica: string): string => `${id}-member-${replica}`;

const hasSuffix = (id: string, name: string, suffix: RegExp): boolean =>
  name.startsWith(id) && suffix.test(name.slice(id.length));
export const isShardLease = (id: string, name: string): boolean => hasSuffix(id, name, /^-shard-\d+$/);
export const isMemberLease = (id: string, name: string): boolean => hasSuffix(id, name, /^-member-[0-9a-f]{12}$/);

/** Empty when nobody holds the Lease. */
export const holderOf = (lease: Lease | undefined): string => lease?.spec?.holderIdentity ?? '';

/** Held by something other than kubeloom, which knows nothing of members and shards. */
export const isForeign = (lease: Lease): boolean =>
  holderOf(lease) !== '' && holderOf(lease) !== lease.metadata.annotations?.[HOLDER];

/** The number of shards that the present or last holder works with; 0 for a single leader. */
export const shardCountOf = (lease: Lease): number =>
  isForeign(lease) ? 0 : Number(lease.metadata.annotations?.[SHARDS] ?? 0);

export const isLeaving = (lease: Lease): boolean => lease.metadata.annotations?.[LEAVING] === 'true';

/** The API server wants six fractional digits. */
const microTime = (date: Date): string => date.toISOString().replace('Z', '000Z');

export interface Tenure {
  holder: string;
  shards: number;
  leaseDuration: number;
  leaving: boolean;
}

/** `lease` as taken or renewed at `date`. Fields that others have set stay. */
export function heldLease(lease: Lease, { holder, shards, leaseDuration, leaving }: Tenure, date: Date): Lease {
  const { metadata, spec } = lease;
  const { [LEAVING]: _, ...kept } = metadata.annotations ?? {};
  const annotations = { ...kept, [HOLDER]: holder, [SHARDS]: String(shards), ...(leaving && { [LEAVING]: 'true' }) };
  const renewTime = microTime(date);
  const transition = holderOf(lease) !== holder && {
    acquireTime: renewTime,
    leaseTransitions: spec ? (spec.leaseTransitions ?? 0) + 1 : 0,
  };
  const leaseDurationSeconds = Math.ceil(leaseDuration / 1000);
  return {
    metadata: { ...metadata, annotations },
    spec: { ...spec, ...transition, holderIdentity: holder, leaseDurationSeconds, renewTime },
  };
}

export function releasedLease({ metadata, spec }: Lease, date: Date): Lease {
  return { metadata, spec: { ...spec, holderIdentity: '', leaseDurationSeconds: 1, renewTime: microTime(date) } };
}
