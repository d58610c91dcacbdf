// An operator that writes in each way that kubeloom can, and records when each of its runs starts and ends.
import { writeFileSync } from 'node:fs';
import http from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { threadId } from 'node:worker_threads';
import { controller, defineOperator, generationChanged, type Context } from 'kubeloom';
import { ConfigMap, Secret } from 'kubeloom/kinds';
import { now } from './history.ts';
import { note, settings } from './self.ts';
import { childName, FINALIZER, MADE_AT, Task } from './task.ts';

const BEAT_MS = 200;

// The proxy cannot tell a write that passed the gate late from one that was paused on its way out. This stamp can.
const { request } = http;
http.request = ((options: { headers: string[] }) =>
  request({ ...options, headers: [...options.headers, MADE_AT, String(now())] })) as typeof request;

type TaskContext = Context<Task, typeof ConfigMap | typeof Secret, typeof ConfigMap | typeof Secret>;

function recorded(work: (task: Task, context: TaskContext, run: string) => Promise<void>) {
  return async (task: Task, context: TaskContext): Promise<void> => {
    const { namespace, name, uid } = task.metadata;
    const run = crypto.randomUUID();
    note({ type: 'start', run, thread: threadId, key: `${namespace}/${name}`, uid, value: task.spec.value });
    try {
      await work(task, context, run);
    } finally {
      if (context.signal.aborted) note({ type: 'aborted', run });
      note({ type: 'end', run });
    }
  };
}

async function crashOnce({ metadata, spec }: Task): Promise<void> {
  try {
    writeFileSync(`${settings.history}.crashed-${metadata.uid}-${spec.value}`, '', { flag: 'wx' });
  } catch {
    return;
  }
  process.once('exit', () => note({ type: 'crash', thread: threadId }));
  if (spec.crash === 'exit') process.exit(1);
  void Promise.reject(new Error('A crash that the soak asked for'));
  await new Promise(() => {});
}

const reconcile = recorded(async (task, { apply, cache, client, status }, run) => {
  const { name, uid } = task.metadata;
  const { value, work, crash } = task.spec;
  if (crash) await crashOnce(task);

  // The record has no owner, so only the finalizer removes it. This loop ignores `signal`: only the gate stops it.
  for (let left = task.status?.value === value ? -1 : work; left >= 0; left -= BEAT_MS) {
    await sleep(Math.min(left, BEAT_MS));
    const calledAt = now();
    const data = { value: String(value), run };
    await client.apply(ConfigMap, { metadata: { name: childName(task, 'record') }, data }, { force: true });
    note({ type: 'wrote', run, calledAt });
  }

  await apply(ConfigMap, { metadata: { name: childName(task, 'config') }, data: { value: String(value) } });
  // Nothing but reading one's own writes, and one's predecessor's, keeps this from making a second Secret.
  if ((await cache.list(Secret, { owner: task })).length === 0) {
    const ownerReferences = [{ apiVersion: Task.apiVersion, kind: Task.kind, name, uid, controller: true }];
    await client.create(Secret, { metadata: { generateName: `${name}.secret-`, ownerReferences } });
  }
  status.set({ value });
});

const cleanUp = recorded(async (task, { client }) => {
  await client.delete(ConfigMap, childName(task, 'record'));
  note({ type: 'cleaned', uid: task.metadata.uid });
});

const tasks = controller('task', { maxConcurrentReconciles: 16 })
  .for(Task, { when: generationChanged })
  .owns(ConfigMap)
  .owns(Secret)
  .finalizer(FINALIZER, cleanUp)
  .reconcile(reconcile);

export default defineOperator(import.meta.url, { controllers: [tasks] });
