import { setTimeout as sleep } from 'node:timers/promises';
import { monotonicNow } from '../../shared/gate.ts';
import type { Engine } from './engine.ts';
import type { RunningController } from './running-controller.ts';

const POLL_MS = 5;

/** Resolves after a round in which the caches caught up with the server and that brought no new work. */
export async function settle(
  { registry, pool, events }: Engine,
  controllers: ReadonlyMap<number, RunningController>,
  horizon: number,
  signal: AbortSignal,
): Promise<void> {
  const all = (): RunningController[] => [...controllers.values()];
  const isQuiet = (controller: RunningController): boolean =>
    controller.ready && controller.idle && controller.dispatcher.queue.nextDue > monotonicNow() + horizon;
  const added = (): string =>
    all()
      .map(({ dispatcher }) => dispatcher.queue.adds)
      .join();
  for (let before; before !== added() && !signal.aborted;) {
    while (!all().every(isQuiet) && !signal.aborted) await sleep(POLL_MS);
    before = added();
    pool.readNotices();
    await events.written();
    const since = monotonicNow();
    await Promise.all(registry.informers.map((informer) => informer.freshen(since)));
  }
}
