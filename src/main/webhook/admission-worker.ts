import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { MessageChannel, receiveMessageOnPort, Worker } from 'node:worker_threads';
import { KubeloomError, messageOf } from '../../api/errors.ts';
import type { Operator } from '../../api/operator.ts';
import type { AdmissionApi, AdmissionTask, Answer, Question } from '../../shared/admission-messages.ts';
import { reclaimOnce } from '../../shared/once.ts';
import type { MainApi, ThreadSettings } from '../../shared/pool-messages.ts';
import { type Call, connect, isThreadGone, serve } from '../../shared/rpc.ts';
import { within } from '../../shared/within.ts';

export interface AdmissionWorkerOptions {
  settings: ThreadSettings;
  /** For `workers: 0`: its handlers then run on the main thread, where nothing can end them by force. */
  inline: Operator | undefined;
  connection: MainApi['connection'];
  writeLog: (line: string) => void;
}

/** The main thread's end of one admission worker, from its start to its exit. */
export class AdmissionWorker {
  /** Resolves with the cause, once it runs no more code and all its answers are in. */
  readonly ended: Promise<unknown>;
  readonly call: Call<AdmissionApi>;
  readonly #reviews = new MessageChannel();
  readonly #kill = new AbortController();
  #checking = false;

  constructor(options: AdmissionWorkerOptions, onAnswer: (answer: Answer) => void) {
    const [commands, requests, reviews] = [new MessageChannel(), new MessageChannel(), this.#reviews];
    const onMessage = (message: string | Answer[]): void =>
      typeof message === 'string' ? options.writeLog(message) : message.forEach(onAnswer);
    serve({ connection: options.connection }, requests.port1);
    this.call = connect(commands.port1);
    reviews.port1.on('message', onMessage);

    const task = { ...options.settings, commands: commands.port2, requests: requests.port2, reviews: reviews.port2 };
    const entry = createRequire(import.meta.url).resolve('#workers/admission');
    const { signal } = this.#kill;
    const running = options.inline ? runInline(entry, task, options.inline, signal) : runThread(entry, task, signal);
    this.ended = running.finally(() => {
      for (let next; (next = receiveMessageOnPort(reviews.port1));) onMessage(next.message as string | Answer[]);
      for (const { port1 } of [commands, requests, reviews]) port1.close();
    });
  }

  async start(): Promise<void> {
    try {
      await this.call('start');
    } catch (error) {
      if (!isThreadGone(error)) throw error;
      const cause = await this.ended;
      throw new KubeloomError('WORKER_DIED', `The admission worker died as it started: ${messageOf(cause)}`, { cause });
    }
  }

  ask(questions: Question[]): void {
    this.#reviews.port1.postMessage(questions);
  }

  /** Ends it if its event loop does not turn within `ms`. A handler that merely waits is left alone. */
  async killIfStuck(ms: number): Promise<void> {
    if (this.#checking) return;
    this.#checking = true;
    const pong = this.call('ping').catch(() => {});
    // The second wait lets an answer in that arrived while the main thread itself was held up.
    if (!(await within(ms, pong)) && !(await within(0, pong)))
      this.#kill.abort(new Error('A handler blocked the thread'));
    this.#checking = false;
  }

  /** Gives it `patience` ms to dispose of what its setups made. */
  async stop(patience: number): Promise<void> {
    await within(
      patience,
      this.call('close').catch(() => {}),
    );
    this.#kill.abort();
    await this.ended;
  }
}

function runThread(entry: string, task: AdmissionTask, signal: AbortSignal): Promise<unknown> {
  const thread = new Worker(entry, { workerData: task, transferList: [task.commands, task.requests, task.reviews] });
  const { threadId } = thread;
  let failure: unknown;
  signal.addEventListener('abort', () => void thread.terminate());
  thread.on('error', (error) => (failure = error));
  return new Promise((resolve) => {
    thread.on('exit', (code) => {
      reclaimOnce(task.once, threadId);
      resolve(signal.reason ?? failure ?? new Error(`The thread exited with code ${code}`));
    });
  });
}

async function runInline(
  entry: string,
  task: AdmissionTask,
  operator: Operator,
  signal: AbortSignal,
): Promise<unknown> {
  type Entry = { default: (task: AdmissionTask, operator: Operator) => void };
  const { default: work } = (await import(pathToFileURL(entry).href)) as Entry;
  work(task, operator);
  if (!signal.aborted) await new Promise((resolve) => signal.addEventListener('abort', resolve));
  return signal.reason;
}
