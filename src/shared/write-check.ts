import { KubeloomError } from '../api/errors.ts';
import type { Gate } from './gate.ts';
import { NO_SLOT } from './pool-messages.ts';

/**
 * How long a write that got no answer is given to land before its key runs again. A read that overtook it would lead to
 * a second child. No wait is certain to be enough; this one covers a server with admission webhooks.
 */
export const LANDING_MS = 500;

export const isGateOpen = (gate: Gate, slot: number, epoch: number): boolean =>
  slot === NO_SLOT || gate.isOpen(slot, epoch);

export const writeRefused = (why: string): KubeloomError =>
  new KubeloomError('WRITE_REFUSED', `The write was not sent, because ${why}`);

export function checkGate(gate: Gate, slot: number, epoch: number): void {
  if (!isGateOpen(gate, slot, epoch)) throw writeRefused('this replica no longer holds the Lease');
}
