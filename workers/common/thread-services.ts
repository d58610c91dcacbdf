import type { MessagePort } from 'node:worker_threads';
import type { Logger } from '../../src/api/logger.ts';
import { Client, type ClientScope } from '../../src/client/client.ts';
import type { Connection } from '../../src/client/connection.ts';
import { Discovery } from '../../src/client/discovery.ts';
import { Transport } from '../../src/client/transport.ts';
import { warningLogger } from '../../src/client/warnings.ts';
import { OnceScope } from '../../src/shared/once.ts';
import type { MainApi, ThreadSettings } from '../../src/shared/pool-messages.ts';
import { SharedRateLimit } from '../../src/shared/rate-limit.ts';
import { RequestCounts } from '../../src/shared/request-counts.ts';
import { type Call, connect } from '../../src/shared/rpc.ts';

/** What a worker of any sort needs to run an operator's code: the main thread, `once` and the API server. */
export class ThreadServices {
  readonly once: OnceScope;
  readonly log: Logger;
  readonly main: Call<MainApi>;
  readonly #transport: Transport;
  readonly #discovery: Discovery;

  constructor(task: ThreadSettings & { requests: MessagePort; place?: number }, log: Logger) {
    this.log = log;
    this.once = new OnceScope(task.once);
    this.main = connect(task.requests);
    const ask = (rejected?: Connection): Promise<Connection> =>
      this.main('connection', rejected) as Promise<Connection>;
    this.#transport = new Transport({
      source: { get: ask, refresh: ask },
      timeout: task.requestTimeout,
      onResponse: new RequestCounts(task.requestCounts, task.place ?? 'admission').count,
      onWarning: warningLogger(log),
      rateLimit: task.rateLimit && new SharedRateLimit(task.rateLimit),
    });
    this.#discovery = new Discovery(this.#transport, this.once);
  }

  client(scope: ClientScope): Client {
    return new Client(this.#transport, this.#discovery, scope);
  }

  close(): Promise<void> {
    return this.#transport.close();
  }
}

/** Disposes of what a setup returned, if it is disposable. */
export async function disposeOf(made: unknown, log: Logger): Promise<void> {
  const deps = made as Partial<AsyncDisposable & Disposable> | null | undefined;
  try {
    const dispose: (() => unknown) | undefined = deps?.[Symbol.asyncDispose] ?? deps?.[Symbol.dispose];
    await dispose?.call(deps);
  } catch (error) {
    log.error({ err: error }, 'Could not dispose of what setup made');
  }
}
