import type { Agent, ClientRequest, IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { KubeloomError } from '../api/errors.ts';
import type { Borrower, SocketPool } from './socket-pool.ts';

/** Under the longest string that V8 can make. */
const MAX_BODY_BYTES = 500 * 2 ** 20;
const MAX_FAILURE_BYTES = 16 * 2 ** 20;
/** The server sends a Warning header for each unknown field. */
const MAX_HEADER_BYTES = 2 ** 20;

/** All that node:http needs of an agent to keep a connection alive. The socket is handed over by `onSocket`. */
const AGENT = Object.freeze({
  keepAlive: true,
  protocol: 'http:',
  defaultPort: 80,
  addRequest() {},
}) as object as Agent;

export const isSuccess = (status: number): boolean => status >= 200 && status < 300;

export interface Message {
  method: string;
  path: string;
  /** Names and values in turn. */
  headers: string[];
  body: Buffer | undefined;
}

export interface ExchangeHooks {
  beforeSend?: (() => void) | undefined;
  /** The server answered with success. */
  onOpen?: (() => void) | undefined;
  /** Takes the body of a success, which is then not kept. */
  onChunk?: ((chunk: Buffer) => void) | undefined;
}

/** One try of one request. */
export class Exchange implements Borrower {
  /** Whether any byte may have reached the server. */
  sent = false;
  /** 0 until the headers have arrived. */
  status = 0;
  /** The network failed. */
  failure: NodeJS.ErrnoException | undefined;
  /** Our own side ended it: a hook threw, or the call was cancelled. */
  stopped: { reason: unknown } | undefined;
  /** Never rejects: the fields tell how it went. */
  readonly ended: Promise<void>;

  readonly #pool: SocketPool;
  readonly #hooks: ExchangeHooks;
  readonly #request: ClientRequest;
  readonly #chunks: Buffer[] = [];
  #size = 0;
  #headers: string[] = [];
  #settle: (() => void) | undefined;

  constructor(pool: SocketPool, { method, path, headers, body }: Message, hooks: ExchangeHooks) {
    this.#pool = pool;
    this.#hooks = hooks;
    this.ended = new Promise((resolve) => (this.#settle = resolve));
    this.#request = process
      .getBuiltinModule('node:http')
      .request({ method, path, headers, agent: AGENT, maxHeaderSize: MAX_HEADER_BYTES })
      .on('response', (response) => this.#receive(response))
      .on('error', (error) => this.fail(error))
      .end(body);
    pool.borrow(this);
  }

  get body(): Buffer {
    return this.#chunks.length === 1 ? this.#chunks[0] : Buffer.concat(this.#chunks, this.#size);
  }

  /** Every value of a response header. `name` is in lower case. */
  header(name: string): string[] {
    const values = [];
    for (let i = 0, all = this.#headers; i < all.length; i += 2) {
      if (all[i].length === name.length && all[i].toLowerCase() === name) values.push(all[i + 1]);
    }
    return values;
  }

  /**
   * `onSocket` writes in a tick of its own, and the check is queued right before it, so no other code runs between
   * the two. If the request has been destroyed by then, nothing is written and the socket is freed.
   */
  use(socket: Socket): void {
    process.nextTick(() => {
      this.#guard(() => this.stopped ?? this.#hooks.beforeSend?.());
      this.sent = !this.stopped;
    });
    this.#request.onSocket(socket);
  }

  fail(error: Error): void {
    if (this.#settle) this.failure = error;
    this.#finish();
  }

  stop(reason: unknown): void {
    if (!this.#settle) return;
    this.stopped = { reason };
    this.#finish();
    this.#pool.withdraw(this);
    this.#request.destroy();
  }

  #finish(): void {
    this.#settle?.();
    this.#settle = undefined;
  }

  #guard(hook: (() => unknown) | undefined): void {
    try {
      hook?.();
    } catch (error) {
      this.stop(error);
    }
  }

  #receive(response: IncomingMessage): void {
    this.status = response.statusCode ?? 0;
    this.#headers = response.rawHeaders;
    const success = isSuccess(this.status);
    const take = (success && this.#hooks.onChunk) || ((chunk: Buffer): void => this.#keep(chunk));
    response.on('error', (error) => this.fail(error));
    response.on('end', () => this.#finish());
    response.on('data', (chunk: Buffer) => {
      try {
        if (this.#settle) take(chunk);
      } catch (error) {
        this.stop(error);
      }
    });
    if (success) this.#guard(this.#hooks.onOpen);
  }

  #keep(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#size += chunk.length;
    const limit = isSuccess(this.status) ? MAX_BODY_BYTES : MAX_FAILURE_BYTES;
    if (this.#size > limit) {
      throw new KubeloomError('BAD_RESPONSE', `An HTTP ${this.status} response is larger than ${limit >> 20} MiB`);
    }
  }
}
