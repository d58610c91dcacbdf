import type { Replay } from '../replay/replay.ts';

export const DEFAULT_LEASE = { id: 'bench', leaseDuration: 15_000, renewDeadline: 10_000, retryPeriod: 2000 };

/** A seventh of the default times, for a run that is over before a default Lease could be lost. */
export const SHORT_LEASE = { id: 'bench', leaseDuration: 2000, renewDeadline: 1500, retryPeriod: 300 };

/** The longest time between renewals in milliseconds, as the server saw it. Throws if the Lease was not held. */
export async function leaseGap(replay: Replay, { renewDeadline }: { renewDeadline: number }): Promise<number> {
  const { renewals, longestGap } = (await replay.send('state')).lease;
  if (renewals === 0) throw new Error('The Lease was never taken');
  if (longestGap > renewDeadline) throw new Error(`The Lease was lost: ${longestGap} ms with no renewal`);
  return longestGap;
}
