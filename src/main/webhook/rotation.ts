// The rules by which replicas that share a Secret change certificates with no leader and no failed request:
// a caBundle only ever loses certificates that have expired, so a replica that lags is still trusted, and a replica
// presents a new certificate only after it has itself seen it in every caBundle for a while.
import type { X509Certificate } from 'node:crypto';
import { checkKeyPair, covers, expiryOf, type KeyPair, parseBundle } from './certificate.ts';

export interface Issued extends KeyPair {
  certificate: X509Certificate;
}

/** A pair that could be presented now, or nothing. */
export function usable(pair: KeyPair, now: number): Issued | undefined {
  try {
    const certificate = checkKeyPair(pair);
    return expiryOf(certificate) > now ? { ...pair, certificate } : undefined;
  } catch {
    return undefined;
  }
}

/** A certificate is replaced when a third of its life is left. */
export function isDue({ certificate }: Issued, hosts: readonly string[], now: number): boolean {
  const expiry = expiryOf(certificate);
  return expiry - now < (expiry - Date.parse(certificate.validFrom)) / 3 || !covers(certificate, hosts);
}

/** The bundle with these certificates added and expired ones dropped, or nothing if it has them all. */
export function bundleWith(bundle: string, needed: readonly Issued[], now: number): string | undefined {
  const present = parseBundle(bundle).filter((certificate) => expiryOf(certificate) > now);
  const all = new Set([...present, ...needed.map(({ certificate }) => certificate)].map(String));
  return all.size === new Set(present.map(String)).size ? undefined : [...all].join('');
}

export interface Choice {
  newest: Issued;
  /** What this replica presents now or, when it starts, the Secret's certificate before the newest. */
  incumbent: Issued | undefined;
  /** For how long every caBundle has had the newest, by this replica's own observation. */
  trustedFor: number;
  /** How long every API server needs, at most, to see a changed caBundle. */
  settle: number;
  hosts: readonly string[];
}

export function choose({ newest, incumbent, trustedFor, settle, hosts }: Choice, now: number): Issued {
  const lasts = incumbent && expiryOf(incumbent.certificate) > now + settle && covers(incumbent.certificate, hosts);
  return lasts && trustedFor < settle ? incumbent : newest;
}
