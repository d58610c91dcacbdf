import { type Duration, MAX_TIMER_MS, toMilliseconds } from '../api/duration.ts';
import { ApiError, KubeloomError } from '../api/errors.ts';
import type { SharedRateLimit } from '../shared/rate-limit.ts';
import type { ByteBuffer } from './byte-buffer.ts';
import { Call, type Canceller } from './call.ts';
import { type Connection, type ConnectionSource, isFresh, isSameConnection } from './connection.ts';
import { Exchange, type ExchangeHooks, isSuccess } from './exchange.ts';
import { Link } from './link.ts';
import { toApiError } from './status.ts';
import type { BytesHandler } from './unchunker.ts';
import { warningText } from './warnings.ts';

export interface TransportOptions {
  source: ConnectionSource;
  /** The default for `request`: 60 s. */
  timeout?: Duration;
  /** Applies to each try of a request, and not to streams. */
  rateLimit?: SharedRateLimit;
  /** After each try. `status` is 0 where no answer came. */
  onResponse?: (method: string, status: number, host: string) => void;
  /** The server warned, for example of a deprecated version or of a field that it dropped. */
  onWarning?: (message: string) => void;
}

/** Entries that are `undefined` are left out. */
export type Query = Readonly<Record<string, string | number | boolean | undefined>>;

interface Target {
  /** Already escaped, as `resourcePath` gives it. */
  path: string;
  query?: Query;
  accept?: string;
  signal?: AbortSignal;
}

export interface Request extends Target {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  body?: string | Buffer;
  contentType?: string;
  /** Takes the answer, which is then valid only until its next use. */
  into?: ByteBuffer;
  /** Cancels the request as `signal` does. */
  scopeSignal?: Canceller;
  /** Covers all tries, from the end of the first wait for the rate limit. */
  timeout?: Duration;
  /** Runs on each try, on a connected socket, with no other code between it and the write. A throw refuses the request. */
  beforeSend?: () => void;
  /** The request is about to fail, but the server may have acted on it or may still do so. */
  onUnknownOutcome?: (unanswered: boolean) => void;
}

export interface StreamRequest extends Target {
  idleTimeout?: Duration;
  /** The server has accepted the request. */
  onOpen?: () => void;
}

const JSON_TYPE = 'application/json';
const DEFAULT_TIMEOUT_MS = 60_000;
/** For when the server said when to come back. */
const MAX_INVITED_TRIES = 10;
const MAX_UNINVITED_TRIES = 4;
const IDLE_CHECKS = 8;
/** OpenSSL's verdicts on the server's certificate, and the server's alerts about ours. */
const TLS_FAILURE = /CERT|SIGNATURE|^ERR_SSL_|^ERR_TLS_/;

/**
 * HTTP to the API server, from any thread. Besides `ApiError` and a signal's reason, calls fail with the codes
 * UNREACHABLE (nothing was sent), CONNECTION_LOST, TIMEOUT, BAD_RESPONSE and CLOSED.
 */
export class Transport {
  readonly #options: TransportOptions;
  readonly #timeout: number;
  readonly #calls = new Set<Call>();
  #link: Link | undefined;
  #linking: Promise<Link> | undefined;
  #closed = false;

  constructor(options: TransportOptions) {
    this.#options = options;
    this.#timeout = toMilliseconds(options.timeout ?? DEFAULT_TIMEOUT_MS, 'timeout');
  }

  /** Gives the body of a success. A write is sent again only where the server is known not to have acted on it. */
  async request(request: Request): Promise<Buffer> {
    const timeout = request.timeout === undefined ? this.#timeout : toMilliseconds(request.timeout, 'timeout');
    const timedOut = (): Error => this.#timedOut(request, `did not finish within ${timeout} ms`);
    const call = this.#begin([request.signal, request.scopeSignal]);
    try {
      for (let tries = 1, renewed = false; ; tries++) {
        if (this.#options.rateLimit) await waitForToken(call, this.#options.rateLimit);
        call.limit(timeout, timedOut);
        const link = this.#freshLink() ?? (await this.#relink(call));
        const exchange = startExchange(call, link, request, request);
        await exchange.ended;
        const error = this.#verdict(exchange, link, request);
        if (!error) return exchange.body;
        if (exchange.sent && exchange.failure) link.dropIdle();

        if (!renewed && (await this.#renewAfter(call, exchange, link))) {
          renewed = true;
          continue;
        }
        const pause = retryPause(request, exchange, error, tries);
        if (pause === undefined || pause >= call.remaining) throw error;
        await call.sleep(pause);
      }
    } finally {
      this.#end(call);
    }
  }

  /** A GET whose body goes to `onChunk` as it arrives. It is tried again only with renewed credentials. */
  async stream(stream: StreamRequest, onChunk: BytesHandler): Promise<void> {
    const { path, query, accept } = stream;
    const request: Request = { method: 'GET', path, query, accept };
    const idleTimeout = toMilliseconds(stream.idleTimeout ?? Infinity, 'idleTimeout');
    const call = this.#begin([stream.signal]);

    // Counting checks keeps the clock off the path of each chunk, and a stalled event loop counts as only one.
    let silentChecks = 0;
    const check = (): void => {
      if (silentChecks++ === IDLE_CHECKS) call.cancel(this.#timedOut(request, `was silent for ${idleTimeout} ms`));
    };
    const watchdog = setInterval(check, Math.min(idleTimeout / IDLE_CHECKS, MAX_TIMER_MS));
    const hooks: ExchangeHooks = {
      onOpen: () => {
        silentChecks = 0;
        stream.onOpen?.();
      },
      onChunk: (bytes, start, end) => {
        silentChecks = 0;
        onChunk(bytes, start, end);
      },
    };
    try {
      for (let renewed = false; ; renewed = true) {
        const link = this.#freshLink() ?? (await this.#relink(call));
        const exchange = startExchange(call, link, request, hooks);
        await exchange.ended;
        const error = this.#verdict(exchange, link, request);
        if (!error) return;
        if (renewed || !(await this.#renewAfter(call, exchange, link))) throw error;
      }
    } finally {
      clearInterval(watchdog);
      this.#end(call);
    }
  }

  /** Ends every call and socket. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const call of this.#calls) call.cancel(closedError());
    this.#link?.retire();
  }

  #begin(signals: Canceller[]): Call {
    if (this.#closed) throw closedError();
    const call = new Call(signals);
    this.#calls.add(call);
    return call;
  }

  #end(call: Call): void {
    this.#calls.delete(call);
    call.end();
  }

  /** Gives nothing for a success and an error that another try might mend. Throws where our own side stopped it. */
  #verdict(exchange: Exchange, { connection, url }: Link, request: Request): Error | undefined {
    const { method, path } = request;
    const { status, failure, stopped, sent } = exchange;
    if (sent || !stopped) this.#options.onResponse?.(method, status, url.host);
    if (this.#options.onWarning)
      for (const warning of exchange.header('warning')) this.#options.onWarning(warningText(warning));
    if (isSuccess(status) && !failure && !stopped) return undefined;

    if (sent && !(status >= 300 && status < 500)) request.onUnknownOutcome?.(status === 0);
    if (stopped) throw stopped.reason;
    if (!failure || status >= 300) {
      const authorization = connection.headers?.authorization as string | undefined;
      const failed = { method, path, watch: Boolean(request.query?.watch), authorization };
      return toApiError(failed, status, exchange.body.toString(), exchange.header('retry-after')[0]);
    }
    // The original is not kept as the cause: a parser's error holds the bytes that it was given.
    const { code } = failure;
    const cause = Object.assign(new Error(failure.message.trim() || code), { code });
    const via = connection.proxy ? ` through the proxy ${new URL(connection.proxy).host}` : '';
    const server = `the API server at ${url.origin}${via}`;
    return sent
      ? new KubeloomError('CONNECTION_LOST', `Lost ${server} during ${method} ${path}: ${cause.message}`, { cause })
      : new KubeloomError('UNREACHABLE', `Cannot reach ${server}: ${cause.message}`, { cause });
  }

  #timedOut({ method, path }: Request, what: string): Error {
    this.#link?.dropIdle();
    const server = this.#link ? `the API server at ${this.#link.url.origin}` : 'the API server';
    return new KubeloomError('TIMEOUT', `${method} ${path} to ${server} ${what}`);
  }

  #freshLink(): Link | undefined {
    return this.#link && isFresh(this.#link.connection) ? this.#link : undefined;
  }

  /** Whether the try failed on credentials or certificates, and others have been found since. */
  async #renewAfter(call: Call, { status, failure, sent }: Exchange, link: Link): Promise<boolean> {
    const code = failure?.code ?? '';
    if (status !== 401 && (sent || !TLS_FAILURE.test(code))) return false;
    const isNew = ({ connection }: Link): boolean => !isSameConnection(connection, link.connection);
    return isNew(this.#link ?? link) || isNew(await this.#relink(call, link.connection));
  }

  #relink(call: Call, rejected?: Connection): Promise<Link> {
    const { source } = this.#options;
    return call.join(
      () =>
        (this.#linking ??= (rejected ? source.refresh(rejected) : source.get())
          .then((connection) => this.#adopt(connection))
          .finally(() => (this.#linking = undefined))),
    );
  }

  #adopt(connection: Connection): Link {
    if (this.#closed) throw closedError();
    return (this.#link = new Link(connection, this.#link));
  }
}

const closedError = (): Error => new KubeloomError('CLOSED', 'The client is closed');

function startExchange(call: Call, link: Link, request: Request, hooks: ExchangeHooks): Exchange {
  call.throwIfCancelled();
  const path = link.prefix + withQuery(request.path, request.query);
  const headers = [...link.headers, 'accept', request.accept ?? JSON_TYPE];
  const body = typeof request.body === 'string' ? Buffer.from(request.body) : request.body;
  if (body) headers.push('content-type', request.contentType ?? JSON_TYPE, 'content-length', `${body.length}`);
  const pool = hooks.onChunk ? link.streams : link.requests;
  const exchange = new Exchange(pool, { method: request.method, path, headers, body }, hooks);
  call.onCancel((reason) => exchange.stop(reason));
  return exchange;
}

function waitForToken(call: Call, rateLimit: SharedRateLimit): Promise<void> {
  return call.step((done) => {
    rateLimit.enqueue(done);
    return () => rateLimit.withdraw(done);
  });
}

function withQuery(path: string, query: Query | undefined): string {
  let text = path;
  let separator = path.includes('?') ? '&' : '?';
  for (const name in query) {
    const value = query[name];
    if (value === undefined) continue;
    text += `${separator}${encodeURIComponent(name)}=${encodeURIComponent(value)}`;
    separator = '&';
  }
  return text;
}

/** Milliseconds until the next try, or nothing where there is to be none. Only a 429 shows that a write had no effect. */
function retryPause({ method }: Request, { sent, status }: Exchange, error: Error, tries: number): number | undefined {
  if (status !== 429 && !(method === 'GET' && sent)) return undefined;
  const backoff = 25 * 2 ** tries * (1 + Math.random());
  if (error instanceof ApiError) {
    const seconds = error.details?.retryAfterSeconds;
    if (seconds !== undefined && (status === 429 || status >= 500)) {
      return tries < MAX_INVITED_TRIES ? seconds * 1000 + Math.min(backoff, 250) : undefined;
    }
    if (status !== 429) return undefined;
  }
  return tries < MAX_UNINVITED_TRIES ? backoff : undefined;
}
