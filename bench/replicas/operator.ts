// A reconciler that only waits, as one that calls a slow service does. A change to any ConfigMap reruns every Task.
import { setTimeout as sleep } from 'node:timers/promises';
import { threadId } from 'node:worker_threads';
import { controller, defineOperator } from 'kubeloom';
import { ConfigMap } from 'kubeloom/kinds';
import { note } from '../soak/self.ts';
import { Task } from '../soak/task.ts';

const waiting = controller('waiting', { maxConcurrentReconciles: 16 })
  .for(Task)
  .watches(ConfigMap, { map: (_, { cache }) => cache.list(Task) })
  .reconcile(async ({ metadata: { namespace, name, uid }, spec }) => {
    const run = crypto.randomUUID();
    note({ type: 'start', run, thread: threadId, key: `${namespace}/${name}`, uid, value: spec.value });
    await sleep(spec.work);
    note({ type: 'end', run });
  });

export default defineOperator(import.meta.url, { controllers: [waiting] });
