import type { Dispatcher } from 'undici';
import { KubeloomError } from '../api/errors.ts';

/** Under the longest string that V8 can make. */
const MAX_BODY_BYTES = 500 * 2 ** 20;
const MAX_FAILURE_BYTES = 16 * 2 ** 20;

export const isSuccess = (status: number): boolean => status >= 200 && status < 300;

export interface ExchangeHooks {
  beforeSend?: (() => void) | undefined;
  /** The server answered with success. */
  onOpen?: (() => void) | undefined;
  /** Takes the body of a success, which is then not kept. */
  onChunk?: ((chunk: Buffer) => void) | undefined;
}

/** One try of one request, as undici's lowest-level handler: no stream or promise is made for a chunk. */
export class Exchange implements Dispatcher.DispatchHandler {
  /** Whether any byte may have reached the server. */
  sent = false;
  /** 0 until the headers have arrived. */
  status = 0;
  retryAfter: string | undefined;
  /** The network failed. */
  failure: Error | undefined;
  /** Our own side ended it: a hook threw, or the call was cancelled. */
  stopped: { reason: unknown } | undefined;

  readonly #hooks: ExchangeHooks;
  readonly #chunks: Buffer[] = [];
  #size = 0;
  #onChunk: ((chunk: Buffer) => void) | undefined;
  #abort: ((error?: Error) => void) | undefined;
  #settle: (() => void) | undefined;

  constructor(hooks: ExchangeHooks) {
    this.#hooks = hooks;
  }

  get body(): Buffer {
    return this.#chunks.length === 1 ? this.#chunks[0] : Buffer.concat(this.#chunks, this.#size);
  }

  /** Never rejects: the fields tell how it went. */
  run(dispatcher: Dispatcher, options: Dispatcher.DispatchOptions): Promise<void> {
    return new Promise((resolve) => {
      this.#settle = resolve;
      dispatcher.dispatch(options, this);
    });
  }

  readonly stop = (reason: unknown): void => {
    if (!this.#settle) return;
    this.stopped = { reason };
    this.#finish();
    this.#abort?.();
  };

  #finish(): void {
    this.#settle?.();
    this.#settle = undefined;
  }

  /** undici calls this on a connected socket, in the same tick as its write. A throw skips the write and keeps the socket. */
  onConnect(abort: (error?: Error) => void): void {
    try {
      if (!this.stopped) this.#hooks.beforeSend?.();
    } catch (error) {
      this.stop(error);
    }
    if (this.stopped) throw new Error('The request was withdrawn');
    this.#abort = abort;
    this.sent = true;
  }

  onHeaders(status: number, headers: Buffer[]): boolean {
    if (status < 200) return true;
    this.status = status;
    if (!isSuccess(status)) {
      const at = headers.findIndex((name, i) => i % 2 === 0 && name.toString().toLowerCase() === 'retry-after');
      if (at >= 0) this.retryAfter = headers[at + 1].toString();
      return true;
    }
    this.#onChunk = this.#hooks.onChunk;
    try {
      this.#hooks.onOpen?.();
    } catch (error) {
      this.stop(error);
    }
    return true;
  }

  onData(chunk: Buffer): boolean {
    if (this.stopped) return true;
    try {
      if (this.#onChunk) this.#onChunk(chunk);
      else this.#keep(chunk);
    } catch (error) {
      this.stop(error);
    }
    return true;
  }

  #keep(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#size += chunk.length;
    const limit = isSuccess(this.status) ? MAX_BODY_BYTES : MAX_FAILURE_BYTES;
    if (this.#size > limit) {
      throw new KubeloomError('BAD_RESPONSE', `An HTTP ${this.status} response is larger than ${limit >> 20} MiB`);
    }
  }

  onComplete(): void {
    this.#finish();
  }

  onError(error: Error): void {
    if (this.#settle) this.failure = error;
    this.#finish();
  }
}
