import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import { ConfigError, messageOf } from '../../api/errors.ts';
import type { Logger } from '../../api/logger.ts';
import type { Webhook } from '../../api/webhook.ts';
import { refusal, type Reply } from '../../shared/admission-messages.ts';
import { within } from '../../shared/within.ts';
import type { KeyPair } from './certificate.ts';

const MIB = 2 ** 20;
/** A review holds an object twice, and the API server takes 3 MiB, which may be protobuf. */
const MAX_ADMISSION_BYTES = 16 * MIB;
/** A conversion holds a whole list. */
const MAX_CONVERSION_BYTES = 128 * MIB;
/** For all requests together: anyone who can reach the port can send them. */
const MAX_HELD_BYTES = 256 * MIB;
/** Above the API server's 90 s. It does not retry a request that meets a connection which we have just closed. */
const KEEP_ALIVE_MS = 120_000;
const RECEIVE_MS = 30_000;

export interface ServerOptions {
  webhooks: readonly Webhook[];
  /** Calls `respond` exactly once. */
  review(webhook: number, body: Uint8Array, respond: (reply: Reply) => void): void;
  log: Logger;
}

/** Takes requests over HTTPS. It never looks inside a body, so its work does not grow with an object's complexity. */
export class WebhookServer {
  readonly #options: ServerOptions;
  readonly #routes: Map<string, number>;
  readonly #server: Server;
  #held = 0;
  #closing = false;

  constructor(options: ServerOptions) {
    this.#options = options;
    this.#routes = new Map(options.webhooks.map(({ path }, index) => [path, index]));
    this.#server = process
      .getBuiltinModule('node:https')
      .createServer(
        { keepAliveTimeout: KEEP_ALIVE_MS, requestTimeout: RECEIVE_MS, handshakeTimeout: RECEIVE_MS },
        (request, response) => this.#receive(request, response),
      );
  }

  /** For new connections. Open ones go on as they are. */
  present({ cert, key }: KeyPair): void {
    this.#server.setSecureContext({ cert, key });
  }

  async listen(port: number, host: string | undefined): Promise<AddressInfo> {
    try {
      await once(this.#server.listen(port, host), 'listening');
    } catch (cause) {
      throw new ConfigError(`The webhook server cannot listen: ${messageOf(cause)}`, { cause });
    }
    this.#server.on('error', (err) => this.#options.log.error({ err }, 'The webhook server could not accept'));
    return this.#server.address() as AddressInfo;
  }

  /** Requests that have begun get `patience` ms to be answered. */
  async close(patience: number): Promise<void> {
    this.#closing = true;
    await within(patience, new Promise((resolve) => this.#server.close(resolve)));
    this.#server.closeAllConnections();
  }

  #receive(request: IncomingMessage, response: ServerResponse): void {
    const index = this.#routes.get(request.url!.split('?', 1)[0]);
    const { 'content-type': type = '', 'content-length': length = 0 } = request.headers;
    if (index === undefined) return this.#send(response, refusal(404, 'There is no webhook at this path'));
    if (request.method !== 'POST') return this.#send(response, refusal(405, 'A webhook takes only POST'));
    if (!/^application\/json\s*(;|$)/i.test(type)) {
      return this.#send(response, refusal(415, 'A webhook takes only application/json'));
    }

    const limit = this.#options.webhooks[index].type === 'conversion' ? MAX_CONVERSION_BYTES : MAX_ADMISSION_BYTES;
    let chunks: Buffer[] | undefined = [];
    let size = 0;
    const respond = (reply: Reply): void => {
      chunks = undefined;
      this.#held -= size;
      this.#send(response, reply);
    };
    const refuseSize = (): void => respond(refusal(413, `The request is larger than ${limit / MIB} MiB`));
    if (Number(length) > limit) return refuseSize();

    request.on('data', (chunk: Buffer) => {
      if (!chunks) return;
      chunks.push(chunk);
      size += chunk.length;
      this.#held += chunk.length;
      if (size > limit) refuseSize();
      else if (this.#held > MAX_HELD_BYTES) respond(refusal(503, 'Too many requests are waiting'));
    });
    request.on('error', () => chunks && respond(refusal(400, 'The request was cut short')));
    request.on('end', () => {
      if (!chunks) return;
      const body = chunks.length === 1 ? chunks[0] : Buffer.concat(chunks, size);
      chunks = undefined;
      this.#options.review(index, body, respond);
    });
  }

  #send(response: ServerResponse, { status, body }: Reply): void {
    const type = status === 200 ? 'application/json' : 'text/plain; charset=utf-8';
    const headers = ['content-type', type, 'content-length', `${Buffer.byteLength(body)}`];
    if (this.#closing) headers.push('connection', 'close');
    response.writeHead(status, headers).end(body);
  }
}
