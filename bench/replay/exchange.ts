import type { ServerResponse } from 'node:http';
import type { Http2ServerRequest, Http2ServerResponse } from 'node:http2';
import type { Writable } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { encodeEvent, frame, type Block } from './recording.ts';

/** What the API server's watches use. */
const TLS_RECORD_BYTES = 4096;

export const failure = (code: number, reason: string, message: string): object => ({
  kind: 'Status',
  apiVersion: 'v1',
  metadata: {},
  status: 'Failure',
  message,
  reason,
  code,
});

/** One request and its answer, over either version of HTTP. */
export class Exchange {
  readonly request: Http2ServerRequest;
  readonly path: string;
  readonly query: URLSearchParams;
  closed = false;
  readonly #response: Http2ServerResponse;
  #resume?: () => void;
  #sink?: Writable;

  constructor(request: Http2ServerRequest, response: Http2ServerResponse) {
    this.request = request;
    this.#response = response;
    ({ pathname: this.path, searchParams: this.query } = new URL(request.url, 'https://replay'));
    response.on('close', () => {
      this.closed = true;
      this.#resume?.();
    });
  }

  get isWatch(): boolean {
    return ['true', '1'].includes(this.query.get('watch') ?? '');
  }

  send(status: number, body: object, contentType = 'application/json'): void {
    this.#response.writeHead(status, { 'content-type': contentType });
    this.#response.end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
  }

  fail(code: number, reason: string, message: string): void {
    this.send(code, failure(code, reason, message));
  }

  startWatch(): void {
    this.#response.writeHead(200, { 'content-type': 'application/json' });
    if (this.request.httpVersionMajor === 2) {
      this.#sink = this.#response.stream;
    } else {
      // Blocks carry their own chunk framing, so they bypass the response.
      (this.#response as unknown as ServerResponse).flushHeaders();
      this.#sink = this.request.socket;
      (this.#sink as TLSSocket).setMaxSendFragment(TLS_RECORD_BYTES);
    }
    this.#sink.on('drain', () => this.#resume?.());
  }

  bytesOf(block: Block): Buffer {
    return this.request.httpVersionMajor === 2 ? block.plain : block.chunked;
  }

  /** Resolves when the client can take more, or has gone. */
  async write(bytes: Buffer): Promise<void> {
    if (!this.closed && !this.#sink!.write(bytes)) await new Promise<void>((resolve) => (this.#resume = resolve));
  }

  event(type: string, object: object): void {
    if (!this.closed) this.#sink!.write(this.bytesOf(frame([encodeEvent(type, object)])));
  }

  end(): void {
    this.#response.end();
  }
}
