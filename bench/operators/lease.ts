import type { Replay } from '../replay/replay.ts';

/** A seventh of the default times: a run is over before a default Lease could be lost, however it was treated. */
export const leaderElection = { id: 'bench', leaseDuration: 2000, renewDeadline: 1500, retryPeriod: 300 };

/** The longest time between renewals in milliseconds, as the server saw it. Throws if the Lease was not held. */
export async function leaseGap(replay: Replay): Promise<number> {
  const { renewals, longestGap } = (await replay.send('state')).lease;
  if (renewals === 0) throw new Error('The Lease was never taken');
  if (longestGap > leaderElection.renewDeadline)
    throw new Error(`The Lease was lost: ${longestGap} ms with no renewal`);
  return longestGap;
}
