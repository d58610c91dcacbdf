// The entry of a reconcile worker. It loads the user's code only after it has told the main thread which thread it is.
import { threadId } from 'node:worker_threads';
import type { Operator } from '../src/api/operator.ts';
import { bindOnce } from '../src/shared/once.ts';
import { importOperator } from '../src/shared/operator-module.ts';
import type { WorkerApi, WorkerTask } from '../src/shared/pool-messages.ts';
import { serve } from '../src/shared/rpc.ts';
import { PullLoop } from './reconcile/pull-loop.ts';
import { Thread } from './reconcile/thread.ts';
import { flushSpans } from './reconcile/tracing.ts';
import { WorkerController } from './reconcile/worker-controller.ts';

/** Lasts as long as the worker. With `workers: 0` it runs on the main thread, which passes its own operator. */
export default async function work(task: WorkerTask, inline?: Operator): Promise<void> {
  const thread = new Thread(task);
  if (!inline) bindOnce(thread.once);
  await thread.main('hello', threadId);

  const loop = new PullLoop(thread);
  const controllers = new Map<number, Promise<WorkerController>>();
  let operator = inline && Promise.resolve(inline);

  async function stop(id: number): Promise<void> {
    const starting = controllers.get(id);
    controllers.delete(id);
    const controller = await starting?.catch(() => undefined);
    loop.remove(id);
    await controller?.dispose();
  }

  await new Promise<void>((resolve) => {
    const api: WorkerApi = {
      async start(spec) {
        operator ??= importOperator(task.url, task.outline);
        const starting = operator.then((loaded) => WorkerController.start(thread, loaded, spec));
        controllers.set(spec.id, starting);
        loop.add(await starting);
      },
      stop,
      abort: (id, ticket) => loop.abort(id, ticket),
      runAssigned: (id, ticket, seat) => loop.runAssigned(id, ticket, seat),
      metrics: async () => (await operator)?.metrics?.getMetricsAsJSON() ?? [],
      async close() {
        await flushSpans().catch((err: unknown) => thread.log.warn({ err }, 'Could not export the last spans'));
        await Promise.all([...controllers.keys()].map(stop));
        resolve();
      },
    };
    serve(api, task.commands);
    task.commands.once('close', resolve);
  });
  loop.stop();
  await thread.close();
}
