import { type Connection, isSameEndpoint } from './connection.ts';
import { dialer } from './dial.ts';
import { SocketPool } from './socket-pool.ts';

/** For each thread. Further requests wait their turn. */
export const MAX_REQUEST_SOCKETS: number = 64;

/** A connection made ready for use on this thread. Streams have their own sockets, and so never hold up a request. */
export class Link {
  readonly connection: Connection;
  readonly url: URL;
  /** The server URL's path, without a closing slash. */
  readonly prefix: string;
  /** Names and values in turn, which node:http takes without a copy. */
  readonly headers: string[];
  readonly requests: SocketPool;
  readonly streams: SocketPool;

  /** Takes over the sockets of the link before it where they still fit, and else retires them. */
  constructor(connection: Connection, previous?: Link) {
    this.connection = connection;
    this.url = new URL(connection.server);
    this.prefix = this.url.pathname.replace(/\/+$/, '');
    // The server indents its JSON for user agents that look like curl or a browser.
    const headers = { host: this.url.host, 'user-agent': 'kubeloom', ...connection.headers };
    // node:http writes each character of a header as one byte, and the server reads UTF-8.
    this.headers = Object.entries(headers).flatMap(([name, values]) =>
      [values].flat().flatMap((value) => [name, Buffer.from(value).toString('latin1')]),
    );
    if (previous && isSameEndpoint(previous.connection, connection)) {
      this.requests = previous.requests;
      this.streams = previous.streams;
      return;
    }
    const dial = dialer(connection);
    this.requests = new SocketPool(dial, MAX_REQUEST_SOCKETS);
    this.streams = new SocketPool(dial, Infinity);
    previous?.retire();
  }

  /** Where one socket has died without a word, its idle neighbours probably have too. */
  dropIdle(): void {
    this.requests.dropIdle();
    this.streams.dropIdle();
  }

  retire(): void {
    this.requests.retire();
    this.streams.retire();
  }
}
