import { once } from 'node:events';
import { Gate, LEADER_SLOT } from '../../shared/gate.ts';
import { Campaign, type ElectionContext } from './campaign.ts';
import { leaseNameOf } from './lease.ts';
import { electionSettings, type CoordinatorOptions, type ElectionSettings } from './options.ts';
import { shardOf } from './shards.ts';

export type { Holder } from './campaign.ts';
export type { LeaderElectionOptions, ShardingOptions } from './options.ts';

/** Decides which slots of the gate this replica holds. With neither option it holds the leader's from the start. */
export class Coordinator {
  readonly gate: Gate;
  readonly sharded: boolean;
  /** Resolves once the first try for the Leases has been answered, for better or worse, or `run` has ended. */
  readonly firstAttempt: Promise<void>;
  readonly #settings: ElectionSettings | undefined;
  readonly #shards: number;
  #attempted!: () => void;

  constructor(options: CoordinatorOptions) {
    this.#settings = electionSettings(options);
    this.#shards = this.#settings?.shards ?? 0;
    this.sharded = this.#shards > 0;
    this.gate = Gate.create(this.#shards + 1);
    this.firstAttempt = new Promise((resolve) => (this.#attempted = resolve));
  }

  slotOf(key: string): number {
    return this.sharded ? shardOf(key, this.#shards) + 1 : LEADER_SLOT;
  }

  held(): { lease: string; slot: number; held: boolean }[] {
    const { gate } = this;
    const id = this.#settings?.id;
    if (id === undefined) return [];
    return Array.from({ length: this.#shards + 1 }, (_, slot) => ({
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
      if (signal.aborted) return;
      if (this.#settings) await new Campaign(this.#settings, this.gate, context, this.#attempted).run(signal);
      else await this.#runAlone(context, signal);
    } finally {
      this.gate.close(LEADER_SLOT);
      this.#attempted();
    }
  }

  async #runAlone({ holder }: ElectionContext, signal: AbortSignal): Promise<void> {
    const aborted = once(signal, 'abort');
    this.gate.open(LEADER_SLOT);
    holder.acquired(LEADER_SLOT);
    this.#attempted();
    await aborted;
    await holder.drain(LEADER_SLOT).catch(() => {
      this.gate.close(LEADER_SLOT);
      holder.lost(LEADER_SLOT);
    });
  }
}
