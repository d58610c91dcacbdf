import { LANDING_MS } from '../../shared/write-check.ts';
import type { WorkerPool } from '../pool/worker-pool.ts';
import type { Worker } from '../pool/worker.ts';
import type { Entry } from './work-queue.ts';

/**
 * The keys that were on a worker when it died. They run again with no backoff, each on a worker with no other suspect,
 * so that the next death points at one key. A key is a suspect until a run of its own ends by itself.
 */
export class Suspects {
  /** Suspects that have left the queue and wait for a worker. */
  readonly held: Entry[] = [];
  readonly #keys = new Set<string>();
  readonly #onLanded: () => void;
  /** Set while a dead worker's last writes may still be on their way. */
  #landing: NodeJS.Timeout | undefined;

  constructor(onLanded: () => void) {
    this.#onLanded = onLanded;
  }

  /** Takes the keys of one dead worker, and gives those to blame: one that was alone, or was already a suspect. */
  accuse(keys: readonly string[], alone: boolean): Set<string> {
    const blamed = new Set(keys.filter((key) => alone || this.#keys.has(key)));
    for (const key of keys) this.#keys.add(key);
    this.stop();
    this.#landing = setTimeout(() => {
      this.#landing = undefined;
      this.#onLanded();
    }, LANDING_MS);
    return blamed;
  }

  has(key: string): boolean {
    return this.#keys.size > 0 && this.#keys.has(key);
  }

  acquit(key: string): void {
    if (this.#keys.size > 0) this.#keys.delete(key);
  }

  forget(where: (key: string) => boolean): void {
    for (const key of this.#keys) if (where(key)) this.#keys.delete(key);
  }

  /** A worker that can try one of this controller's suspects now. */
  workerFor(controller: number, { workers, trying }: WorkerPool): Worker | undefined {
    if (this.#landing) return undefined;
    return workers.find((worker) => worker.serving.has(controller) && !trying.has(worker) && !worker.killedBecause);
  }

  stop(): void {
    clearTimeout(this.#landing);
  }
}
