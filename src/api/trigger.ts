const REASONS = ['initial', 'resync', 'changed', 'child', 'watched', 'source', 'requeue', 'retry'] as const;

/**
 * - `initial`: the controller started, or took over the key. `resync`: the periodic pass.
 * - `changed`: the object itself. `child`: one that it owns. `watched`: one that maps to it. `source`: a source.
 * - `requeue`: an earlier `requeueAfter`. `retry`: an earlier run failed.
 */
export type TriggerReason = (typeof REASONS)[number];

/** Why a run happens. Events that arrive while a key waits merge into one run, so there can be several reasons. */
export interface Trigger {
  reasons: TriggerReason[];
  /** Runs of this key that have failed in a row. */
  failures: number;
}

/** The queue holds reasons as bits. */
export const REASON = Object.fromEntries(REASONS.map((name, bit) => [name, 1 << bit])) as Record<TriggerReason, number>;

export const reasonsIn = (bits: number): TriggerReason[] => REASONS.filter((name) => bits & REASON[name]);
