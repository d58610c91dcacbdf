import { KubeloomError } from '../api/errors.ts';
import type { Gate } from './gate.ts';
import { NO_SLOT } from './pool-messages.ts';

export const isGateOpen = (gate: Gate, slot: number, epoch: number): boolean =>
  slot === NO_SLOT || gate.isOpen(slot, epoch);

export const writeRefused = (why: string): KubeloomError =>
  new KubeloomError('WRITE_REFUSED', `The write was not sent, because ${why}`);

export function checkGate(gate: Gate, slot: number, epoch: number): void {
  if (!isGateOpen(gate, slot, epoch)) throw writeRefused('this replica no longer holds the Lease');
}
