import type { Logger } from '../../src/api/logger.ts';
import { Client, type ClientScope } from '../../src/client/client.ts';
import type { Connection } from '../../src/client/connection.ts';
import { Discovery } from '../../src/client/discovery.ts';
import { Transport } from '../../src/client/transport.ts';
import { Gate } from '../../src/shared/gate.ts';
import { Heap } from '../../src/shared/heap.ts';
import { createLogger } from '../../src/shared/logger.ts';
import { OnceScope } from '../../src/shared/once.ts';
import type { MainApi, Notice, WorkerTask } from '../../src/shared/pool-messages.ts';
import { SharedRateLimit } from '../../src/shared/rate-limit.ts';
import { type Call, connect } from '../../src/shared/rpc.ts';

/** What all the controllers on one worker share. */
export class Thread {
  readonly task: WorkerTask;
  readonly heap: Heap;
  readonly gate: Gate;
  readonly once: OnceScope;
  readonly log: Logger;
  readonly main: Call<MainApi>;
  readonly #transport: Transport;
  readonly #discovery: Discovery;

  constructor(task: WorkerTask) {
    this.task = task;
    this.heap = new Heap(task.heap, task.place);
    this.gate = new Gate(task.gate);
    this.once = new OnceScope(task.once);
    this.log = createLogger(task.logLevel, (line) => this.post(line)).child({ worker: task.place });
    this.main = connect(task.requests);
    const ask = (rejected?: Connection): Promise<Connection> =>
      this.main('connection', rejected) as Promise<Connection>;
    this.#transport = new Transport({
      source: { get: ask, refresh: ask },
      timeout: task.requestTimeout,
      rateLimit: task.rateLimit && new SharedRateLimit(task.rateLimit),
    });
    this.#discovery = new Discovery(this.#transport, this.once);
  }

  /** A notice that is posted arrives, even if the thread is ended in its next instruction. */
  post(notice: Notice): void {
    this.task.notices.postMessage(notice);
  }

  client(scope: ClientScope): Client {
    return new Client(this.#transport, this.#discovery, scope);
  }

  close(): Promise<void> {
    return this.#transport.close();
  }
}
