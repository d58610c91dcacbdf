import { createRequire } from 'node:module';
import type * as Tls from 'node:tls';
import type { Dispatcher, Pool, ProxyAgent } from 'undici';
import type { Endpoint } from './connection.ts';

const require = createRequire(import.meta.url);

/** For each thread. Further requests wait their turn. */
const MAX_REQUEST_SOCKETS = 64;
/** Under the 60 s after which common load balancers drop an idle connection. */
const IDLE_SOCKET_MS = 45_000;
const SOCKET_OPTIONS = { timeout: 10_000, keepAlive: true, keepAliveInitialDelay: 15_000 };

/**
 * The reused HTTP/1.1 connections to one endpoint. Streams have a pool of their own, so they never hold up a request.
 * undici's parts are loaded one by one, and at first use: its entry also loads fetch, WebSocket, caches and mocks.
 */
export class Sockets {
  readonly origin: string;
  readonly host: string;
  /** The server URL's path, without a closing slash. */
  readonly prefix: string;
  readonly requests: Dispatcher;
  readonly streams: Dispatcher;

  constructor(endpoint: Endpoint) {
    const url = new URL(endpoint.server);
    this.origin = url.origin;
    this.host = url.host;
    this.prefix = url.pathname.replace(/\/+$/, '');
    const connect = { ...SOCKET_OPTIONS, ...(url.protocol === 'https:' && tlsOptions(endpoint)) };
    this.requests = this.#open(endpoint.proxy, connect, MAX_REQUEST_SOCKETS);
    this.streams = this.#open(endpoint.proxy, connect, null);
  }

  #open(proxy: string | undefined, connect: object, connections: number | null): Dispatcher {
    const options = { connections, keepAliveTimeout: IDLE_SOCKET_MS, headersTimeout: 0, bodyTimeout: 0 };
    if (proxy === undefined) {
      const Direct = require('undici/lib/dispatcher/pool.js') as typeof Pool;
      return new Direct(this.origin, { ...options, connect });
    }
    const { ProxyAgent: Proxied } = require('undici') as { ProxyAgent: typeof ProxyAgent };
    return new Proxied({ ...options, uri: proxy, requestTls: connect, proxyTls: SOCKET_OPTIONS });
  }

  /** Lets what is in flight finish. */
  async retire(): Promise<void> {
    await Promise.allSettled([this.requests.close(), this.streams.close()]);
  }

  async destroy(): Promise<void> {
    await Promise.allSettled([this.requests.destroy(), this.streams.destroy()]);
  }
}

function tlsOptions({ ca, cert, key, serverName, insecure }: Endpoint): Tls.ConnectionOptions {
  const { createSecureContext } = require('node:tls') as typeof Tls;
  return {
    secureContext: createSecureContext({ ca, cert, key }),
    servername: serverName,
    rejectUnauthorized: !insecure,
  };
}
