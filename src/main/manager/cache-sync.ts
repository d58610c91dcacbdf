import { MAX_TIMER_MS } from '../../api/duration.ts';
import { hasStatus, KubeloomError, messageOf } from '../../api/errors.ts';
import { groupKind } from '../../api/kind.ts';
import type { Informer } from '../informer/informer.ts';

export interface Need {
  informer: Informer;
  /** The kind may be missing. */
  optional: boolean;
}

export interface SyncLimits {
  timeout: number;
  /** How long a kind may be missing, if that is less. */
  absence?: number;
  /** Gives up at once on a missing permission. */
  refusal?: boolean;
}

export const isMet = ({ informer, optional }: Need): boolean => informer.synced || (optional && informer.absent);

/** Resolves once every need is met, or `signal` aborts. `who` names the waiter in errors. */
export function waitForSync(
  who: string,
  needs: readonly Need[],
  limits: SyncLimits,
  signal: AbortSignal,
): Promise<void> {
  const timers: NodeJS.Timeout[] = [];
  let check!: () => void;
  return new Promise<void>((resolve, reject) => {
    let absenceOver = false;
    const absent = (): Informer | undefined => needs.find((need) => !isMet(need) && need.informer.absent)?.informer;
    check = () => {
      if (signal.aborted || needs.every(isMet)) resolve();
      else if (absenceOver && absent()) reject(absent()!.problem as Error);
      else if (limits.refusal && needs.some(({ informer }) => hasStatus(informer.problem, 403))) giveUp();
    };
    const giveUp = (): void => {
      const unmet = needs.filter((need) => !isMet(need)).map((need) => need.informer);
      const { kind, problem: cause } = unmet.find(({ problem }) => problem) ?? unmet[0];
      const why = cause === undefined ? 'its first list is still in progress' : messageOf(cause);
      const message = `${who} could not sync its cache of ${groupKind(kind)}${limits.refusal ? '' : ` within ${limits.timeout} ms`}: ${why}`;
      reject((absent()?.problem as Error | undefined) ?? new KubeloomError('CACHE_SYNC_TIMEOUT', message, { cause }));
    };
    const endAbsence = (): void => {
      absenceOver = true;
      check();
    };
    timers.push(setTimeout(giveUp, Math.min(limits.timeout, MAX_TIMER_MS)));
    if (limits.absence !== undefined) timers.push(setTimeout(endAbsence, limits.absence));
    for (const { informer } of needs) informer.observers.add(check);
    signal.addEventListener('abort', check);
    check();
  }).finally(() => {
    timers.forEach(clearTimeout);
    for (const { informer } of needs) informer.observers.delete(check);
    signal.removeEventListener('abort', check);
  });
}
