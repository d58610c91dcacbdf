import type { Agent, ClientRequest, IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { KubeloomError } from '../api/errors.ts';
import { ByteBuffer } from './byte-buffer.ts';
import type { Borrower, SocketPool } from './socket-pool.ts';
import { type BytesHandler, LAST_CHUNK, Unchunker } from './unchunker.ts';

/** Under the longest string that V8 can make. */
const MAX_BODY_BYTES = 500 * 2 ** 20;
const MAX_FAILURE_BYTES = 16 * 2 ** 20;
/** The server sends a Warning header for each unknown field. */
const MAX_HEADER_BYTES = 2 ** 20;
const LF = 0x0a;
const BLANK_LINE = Buffer.from('\n\r\n');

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
  onChunk?: BytesHandler | undefined;
  /** Where the body is kept, in place of new memory. */
  into?: ByteBuffer | undefined;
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
  readonly #body: ByteBuffer;
  /** Whether the body may be long enough to be worth an Unchunker. */
  readonly #bulky: boolean;
  #socket: Socket | undefined;
  #unchunker: Unchunker | undefined;
  #headers: string[] = [];
  #settle: (() => void) | undefined;

  constructor(pool: SocketPool, { method, path, headers, body }: Message, hooks: ExchangeHooks) {
    this.#pool = pool;
    this.#hooks = hooks;
    this.#bulky = hooks.onChunk !== undefined || hooks.into !== undefined;
    this.#body = hooks.into ?? new ByteBuffer();
    this.#body.clear();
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
    return this.#body.content;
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
    this.#socket = socket.on('bytes', this.#onBytes);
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
    this.#socket?.off('bytes', this.#onBytes);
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

  /** node:http reads the head and ends the exchange. Only the chunks between them go around it. */
  readonly #onBytes = (bytes: Buffer, end: number): void => {
    let at = 0;
    while (this.#bulky && this.status === 0 && at < end)
      this.#parse(bytes.subarray(at, (at = headPieceEnd(bytes, at, end))));
    if (this.#unchunker) {
      try {
        at = this.#unchunker.push(bytes, at, end);
      } catch (error) {
        this.fail(error as Error);
        this.#request.destroy();
        return;
      }
      if (at < 0) return;
      this.#unchunker = undefined;
      this.#parse(LAST_CHUNK);
    }
    if (at < end) this.#parse(bytes.subarray(at, end));
  };

  /** Bytes that nobody expects mean that the connection is out of step. */
  #parse(bytes: Buffer): void {
    if (!this.#socket!.emit('data', bytes)) this.#socket!.destroy();
  }

  #receive(response: IncomingMessage): void {
    this.status = response.statusCode ?? 0;
    this.#headers = response.rawHeaders;
    const chunked = this.#bulky && this.header('transfer-encoding').join() === 'chunked';
    if (chunked && this.status !== 204 && this.status !== 304) this.#unchunker = new Unchunker(this.#take);
    response.on('error', (error) => this.fail(error));
    response.on('end', () => this.#finish());
    response.on('data', (chunk: Buffer) => this.#take(chunk, 0, chunk.length));
    if (isSuccess(this.status)) this.#guard(this.#hooks.onOpen);
  }

  readonly #take: BytesHandler = (bytes, start, end) => {
    if (!this.#settle) return;
    const success = isSuccess(this.status);
    const limit = success ? MAX_BODY_BYTES : MAX_FAILURE_BYTES;
    try {
      if (success && this.#hooks.onChunk) return this.#hooks.onChunk(bytes, start, end);
      if (this.#body.length + end - start <= limit) return this.#body.append(bytes, start, end);
      throw new KubeloomError('BAD_RESPONSE', `An HTTP ${this.status} response is larger than ${limit >> 20} MiB`);
    } catch (error) {
      this.stop(error);
    }
  };
}

/** The first place where the head may end. Its blank line may have begun in the read before. */
function headPieceEnd(bytes: Buffer, start: number, end: number): number {
  if (bytes[start] === LF) return start + 1;
  if (bytes[start + 1] === LF) return Math.min(end, start + 2);
  const found = bytes.indexOf(BLANK_LINE, start);
  return found < 0 ? end : Math.min(end, found + BLANK_LINE.length);
}
