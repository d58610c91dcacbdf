import type { Engine } from './engine.ts';
import type { RunningController } from './running-controller.ts';

export interface ManagerStats {
  controllers: {
    name: string;
    /** Runs that have ended, and those of them that failed. */
    reconciles: number;
    errors: number;
    /** Keys that wait or run now. */
    pending: number;
  }[];
  workers: { reconciles: number; restarts: number }[];
  cache: { objects: number; bytes: number };
  /** Once the webhook server listens. */
  webhookPort?: number | undefined;
}

export function statsOf(engine: Engine | undefined, controllers: readonly RunningController[]): ManagerStats {
  engine?.pool.pump();
  return {
    controllers: controllers.map(({ registration, dispatcher: { outcomes, errors, pending } }) => {
      const reconciles = outcomes.success + outcomes.requeue + errors;
      return { name: registration.definition.name, reconciles, errors, pending };
    }),
    workers: engine?.pool.places.map(({ reconciles, restarts }) => ({ reconciles, restarts })) ?? [],
    webhookPort: engine?.webhooks?.port,
    cache: {
      objects: engine?.registry.informers.reduce((sum, { cache }) => sum + cache.store.size, 0) ?? 0,
      bytes: engine?.heap.usedBytes ?? 0,
    },
  };
}
