// The entry of the admission worker, which runs every webhook's handler and nothing else.
import { isMainThread, workerData } from 'node:worker_threads';
import type { Operator } from '../src/api/operator.ts';
import type { AdmissionApi, AdmissionTask, Answer, Question, Reply } from '../src/shared/admission-messages.ts';
import { bindOnce } from '../src/shared/once.ts';
import { importOperator } from '../src/shared/operator-module.ts';
import { serve } from '../src/shared/rpc.ts';
import { Reviewer } from './admission/reviewer.ts';

/** With `workers: 0` the main thread calls this, with its own operator. */
export default function work(task: AdmissionTask, inline?: Operator): void {
  const { reviews } = task;
  const reviewer = new Reviewer(task);
  if (!inline) bindOnce(reviewer.services.once);

  // A message costs more than most handlers, so answers that are ready together travel together.
  let answers: Answer[] = [];
  const flush = (): void => {
    reviews.postMessage(answers);
    answers = [];
  };
  const answer = (id: number, { status, body }: Reply): void => {
    if (answers.push([id, status, body]) === 1) process.nextTick(flush);
  };
  reviews.on('message', (questions: Question[]) => {
    for (const question of questions) void reviewer.review(question).then((reply) => answer(question[0], reply));
  });

  let operator = inline;
  const api: AdmissionApi = {
    start: async () => reviewer.start((operator ??= await importOperator(task.url, task.outline))),
    metrics: async () => operator?.metrics?.getMetricsAsJSON() ?? [],
    ping: () => {},
    close: () => reviewer.close(),
  };
  serve(api, task.commands);
}

if (!isMainThread) work(workerData as AdmissionTask);
