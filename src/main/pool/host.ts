import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import type { Operator } from '../../api/operator.ts';
import { type OnceScope, withOnce } from '../../shared/once.ts';
import type { WorkerTask } from '../../shared/pool-messages.ts';
import type { Host } from './worker.ts';

const require = createRequire(import.meta.url);
const entry = (): string => require.resolve('#workers/reconcile');

export function threadHost(minThreads: number, maxThreads: number, onError: (error: unknown) => void): Host {
  const { Piscina } = require('piscina') as typeof import('piscina');
  // The default for `atomics` would freeze a worker's timers and sockets between tasks.
  const piscina = new Piscina({
    filename: entry(),
    minThreads,
    maxThreads,
    atomics: 'disabled',
    recordTiming: false,
  });
  piscina.on('error', onError);
  return {
    run: (task, signal) =>
      piscina.run(task, { signal, transferList: [task.commands, task.requests, task.notices] as never }),
    thread: (threadId) => piscina.threads.find((thread) => thread.threadId === threadId),
    destroy: () => piscina.destroy(),
  };
}

/** For `workers: 0`. The same task runs on the main thread, where nothing can end it by force. */
export function inlineHost(operator: Operator, once: OnceScope): Host {
  type Entry = { default: (task: WorkerTask, operator: Operator) => Promise<void> };
  return {
    async run(task) {
      const { default: work } = (await import(pathToFileURL(entry()).href)) as Entry;
      await withOnce(once, () => work(task, operator));
    },
    thread: () => undefined,
    destroy: async () => {},
  };
}
