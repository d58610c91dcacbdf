import { Gate, LEADER_SLOT } from '../../shared/gate.ts';
import { Campaign, type ElectionContext } from './campaign.ts';
import { leaseNameOf } from './lease.ts';
import { electionSettings, type CoordinatorOptions, type ElectionSettings } from './options.ts';
import { shardOf } from './shards.ts';

export type { Holder } from './campaign.ts';

/** Decides which slots of the gate this replica holds. */
export class Coordinator {
  readonly gate: Gate;
  readonly sharded: boolean;
  /** Resolves once the first try for the Leases has been answered, for better or worse, or `run` has ended. */
  readonly firstAttempt: Promise<void>;
  readonly #settings: ElectionSettings;
  #attempted!: () => void;

  constructor(options: CoordinatorOptions) {
    this.#settings = electionSettings(options);
    this.sharded = this.#settings.shards > 0;
    this.gate = Gate.create(this.#settings.shards + 1);
    this.firstAttempt = new Promise((resolve) => (this.#attempted = resolve));
  }

  slotOf(key: string): number {
    return this.sharded ? shardOf(key, this.#settings.shards) + 1 : LEADER_SLOT;
  }

  held(): { lease: string; slot: number; held: boolean }[] {
    const { gate } = this;
    const { id, shards } = this.#settings;
    return Array.from({ length: shards + 1 }, (_, slot) => ({
      lease: leaseNameOf(id, slot),
      slot,
      held: gate.isOpen(slot, gate.epoch(slot)),
    }));
  }

  /**
   * When `signal` aborts, drains each held slot while still renewing, releases it, and resolves. Unless sharded, losing
   * the Lease rejects with the code LEADERSHIP_LOST. Every gate is closed by the time this settles.
   */
  async run(context: ElectionContext, signal: AbortSignal): Promise<void> {
    try {
      if (!signal.aborted) await new Campaign(this.#settings, this.gate, context, this.#attempted).run(signal);
    } finally {
      this.#attempted();
    }
  }
}
