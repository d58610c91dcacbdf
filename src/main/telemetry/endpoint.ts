import { once } from 'node:events';
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { ConfigError, messageOf } from '../../api/errors.ts';

export interface Answer {
  status: number;
  body: string;
  type?: string;
}

/** A plain HTTP port with a few read-only paths. */
export class Endpoint {
  readonly routes: Map<string, () => Answer | Promise<Answer>> = new Map();
  readonly #server: Server = process
    .getBuiltinModule('node:http')
    .createServer((request, response) => void this.#respond(request, response));

  /** Gives the origin that it serves. `what` names the option in errors. */
  async listen(what: string, { host, port }: { host: string; port: number }): Promise<string> {
    try {
      await once(this.#server.listen(port, host), 'listening');
    } catch (cause) {
      throw new ConfigError(`Cannot serve ${what}: ${messageOf(cause)}`, { cause });
    }
    // Such as running out of file descriptors. The caller sees its request fail, and the next may work.
    this.#server.on('error', () => {});
    const bound = this.#server.address() as AddressInfo;
    return `http://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`;
  }

  close(): Promise<unknown> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#server.closeAllConnections();
    return closed;
  }

  async #respond(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { status, body, type = 'text/plain; charset=utf-8' } = await this.#answer(request);
    response.writeHead(status, { 'content-type': type, allow: 'GET, HEAD' }).end(body);
  }

  async #answer({ method, url = '' }: IncomingMessage): Promise<Answer> {
    const route = this.routes.get(url.split('?', 1)[0]);
    if (!route) return { status: 404, body: `This port serves ${[...this.routes.keys()].join(', ')}\n` };
    if (method !== 'GET' && method !== 'HEAD') return { status: 405, body: 'Use GET\n' };
    try {
      return await route();
    } catch (error) {
      return { status: 500, body: `${messageOf(error)}\n` };
    }
  }
}
