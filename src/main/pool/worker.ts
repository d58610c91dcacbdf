import { MessageChannel, receiveMessageOnPort, type Worker as Thread } from 'node:worker_threads';
import type { MainApi, Notice, WorkerApi, WorkerTask } from '../../shared/pool-messages.ts';
import { type Call, connect, serve } from '../../shared/rpc.ts';

/** Where tasks run: piscina's threads, or the main thread. */
export interface Host {
  run(task: WorkerTask, signal: AbortSignal): Promise<unknown>;
  thread(threadId: number): Thread | undefined;
  destroy(): Promise<void>;
}

/** The main thread's end of one worker, from its start to its exit. */
export class Worker {
  readonly id: number;
  readonly place: number;
  readonly call: Call<WorkerApi>;
  /** The answers to `start`, by controller. */
  readonly starts: Map<number, Promise<void>> = new Map();
  /** The controllers whose work it takes. */
  readonly serving: Set<number> = new Set();
  /** Resolves with the cause once the worker runs no more code and all its notices are in; with nothing after `close`. */
  readonly ended: Promise<unknown>;
  thread: Thread | undefined;
  threadId: number | undefined;
  /** Why the main thread ended it. */
  killedBecause: Error | undefined;
  readonly #commands = new MessageChannel();
  readonly #requests = new MessageChannel();
  readonly #notices = new MessageChannel();
  readonly #onNotice: (notice: Notice) => void;
  readonly #kill = new AbortController();
  #exit: Promise<unknown> | undefined;

  constructor(
    host: Host,
    task: Omit<WorkerTask, 'commands' | 'requests' | 'notices'>,
    api: Omit<MainApi, 'hello'>,
    onNotice: (notice: Notice) => void,
  ) {
    this.id = task.id;
    this.place = task.place;
    this.#onNotice = onNotice;
    const [commands, requests] = [this.#commands, this.#requests];
    const hello = (threadId: number): void => {
      this.threadId = threadId;
      const thread = (this.thread = host.thread(threadId));
      this.#exit = thread && new Promise((resolve) => thread.once('exit', resolve));
    };
    serve({ ...api, hello }, requests.port1);
    this.call = connect(commands.port1);
    this.#notices.port1.on('message', onNotice);
    const ports = { commands: commands.port2, requests: requests.port2, notices: this.#notices.port2 };
    this.ended = host
      .run({ ...task, ...ports }, this.#kill.signal)
      .then(
        () => undefined,
        async (error: unknown) => {
          await this.#exit;
          return this.killedBecause ?? error ?? new Error('The worker threw nothing');
        },
      )
      .finally(() => this.release());
  }

  /** Takes the notices that have been posted, without waiting for the event loop. */
  readNotices(): void {
    for (let next; (next = receiveMessageOnPort(this.#notices.port1));) this.#onNotice(next.message as Notice);
  }

  /** Takes the last notices and closes the ports. */
  release(): void {
    this.readNotices();
    for (const { port1 } of [this.#commands, this.#requests, this.#notices]) port1.close();
  }

  kill(because: Error): void {
    this.killedBecause ??= because;
    this.#kill.abort();
  }
}
