import type { KubeClient } from '../../api/client.ts';
import { ConfigError, KubeloomError } from '../../api/errors.ts';
import type { Logger } from '../../api/logger.ts';

export interface RunnableContext {
  /** Behind the write gate, if the runnable needs leadership. */
  readonly client: KubeClient;
  readonly log: Logger;
}

/** Work on the main thread that lives as long as the manager. It may return early; a throw stops the manager. */
export interface Runnable {
  readonly name: string;
  /** true by default. */
  readonly needLeaderElection?: boolean;
  run(signal: AbortSignal, context: RunnableContext): Promise<void> | void;
}

export type Group = 'everywhere' | 'leader';

export const shuttingDown = (): KubeloomError => new KubeloomError('SHUTTING_DOWN', 'The manager is shutting down');

/**
 * Starts each runnable once, when its group is open. Every change is one synchronous step, and a runnable leaves
 * `waiting` before its code runs, so no interleaving can start one twice or lose one.
 */
export class Runnables {
  readonly #launch: (runnable: Runnable, signal: AbortSignal, group: Group) => Promise<void> | void;
  readonly #fail: (error: unknown) => void;
  readonly #known = new WeakSet<Runnable>();
  readonly #groups = { everywhere: newGroup(), leader: newGroup() };
  #accepting = true;

  constructor(
    launch: (runnable: Runnable, signal: AbortSignal, group: Group) => Promise<void> | void,
    fail: (error: unknown) => void,
  ) {
    this.#launch = launch;
    this.#fail = fail;
  }

  /** Adding the same runnable again has no effect. */
  add(runnable: Runnable): void {
    if (!this.#accepting) throw shuttingDown();
    if (typeof runnable?.name !== 'string' || typeof runnable.run !== 'function') {
      throw new ConfigError('manager.add takes a runnable with a name and a run method, a controller, or a factory');
    }
    if (this.#known.has(runnable)) return;
    this.#known.add(runnable);
    const name = runnable.needLeaderElection === false ? 'everywhere' : 'leader';
    this.#groups[name].waiting.push(runnable);
    this.#startWaiting(name);
  }

  setOpen(name: Group, open: boolean): void {
    this.#groups[name].open = open;
    this.#startWaiting(name);
  }

  /** The names of those that were told to stop and have not returned. */
  stuck(): string[] {
    const stopped = Object.values(this.#groups).filter(({ abort }) => abort.signal.aborted);
    return stopped.flatMap(({ running }) => [...running.keys()].map(({ name }) => name));
  }

  /** Nothing is added or started from now on. */
  close(): void {
    this.#accepting = false;
  }

  /** Call `close` first. Resolves when the group's runnables have returned. */
  async stop(name: Group, reason: unknown): Promise<void> {
    const { abort, running } = this.#groups[name];
    abort.abort(reason);
    await Promise.all(running.values());
  }

  #startWaiting(name: Group): void {
    const group = this.#groups[name];
    while (this.#accepting && group.open && group.waiting.length > 0) {
      const runnable = group.waiting.shift()!;
      const { signal } = group.abort;
      let ended!: () => void;
      group.running.set(runnable, new Promise((resolve) => (ended = resolve)));
      void (async () => this.#launch(runnable, signal, name))()
        .catch((error: unknown) => (isAbortOf(signal, error) ? undefined : this.#fail(error)))
        .finally(() => {
          group.running.delete(runnable);
          ended();
        });
    }
  }
}

/** Whether an error only reports that this signal was aborted. */
export function isAbortOf(signal: AbortSignal, error: unknown): boolean {
  return signal.aborted && (error === signal.reason || (error as Error | undefined)?.name === 'AbortError');
}

function newGroup(): {
  open: boolean;
  waiting: Runnable[];
  running: Map<Runnable, Promise<void>>;
  abort: AbortController;
} {
  return { open: false, waiting: [], running: new Map(), abort: new AbortController() };
}
