import type { Socket } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import type { Endpoint } from './connection.ts';

// Node's modules are fetched at first use. An import would load them on threads that never connect,
// and for node:http would load fetch and WebSocket too.

const CONNECT_TIMEOUT_MS = 10_000;
/** Silence after which TCP starts to probe, so that a peer which has vanished is noticed. */
const KEEP_ALIVE_MS = 15_000;
/** The largest TLS record. */
const READ_BUFFER_BYTES = 16 * 1024;
const DEFAULT_PORTS: Readonly<Record<string, number>> = { 'http:': 80, 'https:': 443, 'socks5:': 1080 };

/**
 * Gives a socket that is connected and, for https, verified. One for https with no proxy emits `bytes` with a buffer
 * and a length, where the others emit `data`. The buffer is used again after the call.
 */
export type Dial = (signal: AbortSignal) => Promise<Socket>;

interface Address {
  host: string;
  port: number;
}

const addressOf = (url: URL): Address => ({
  host: url.hostname.replace(/^\[|\]$/g, ''),
  port: Number(url.port) || DEFAULT_PORTS[url.protocol],
});

export function dialer({ server, proxy, ca, cert, key, serverName, insecure }: Endpoint): Dial {
  const url = new URL(server);
  const secureContext =
    url.protocol === 'https:' ? process.getBuiltinModule('node:tls').createSecureContext({ ca, cert, key }) : undefined;
  const buffer = Buffer.allocUnsafeSlow(READ_BUFFER_BYTES);

  async function connect(attempt: Attempt): Promise<Socket> {
    const tunnelled = proxy === undefined ? undefined : await tunnel(attempt, new URL(proxy), url);
    if (!secureContext) return tunnelled ?? attempt.plain(addressOf(url));
    // Node would allocate for each TLS record, and still does in a tunnel.
    const callback = (length: number): boolean => {
      if (!socket.emit('bytes', buffer, length)) socket.destroy();
      return true;
    };
    const options = { secureContext, rejectUnauthorized: !insecure, socket: tunnelled, onread: { buffer, callback } };
    const socket = await attempt.secure(addressOf(url), serverName, options);
    return socket;
  }

  return (signal) => {
    const attempt = new Attempt(signal);
    return new Promise<Socket>((resolve, reject) => {
      attempt.onFailure = reject;
      connect(attempt).then(resolve, attempt.fail);
    }).finally(() => attempt.end());
  };
}

/** The layers of one connection while it is being made. A fault in any of them, or a timeout, destroys them all. */
class Attempt {
  onFailure: ((error: Error) => void) | undefined;
  readonly #signal: AbortSignal;
  readonly #layers: Socket[] = [];
  readonly #timer: NodeJS.Timeout;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
    signal.addEventListener('abort', this.#onAbort);
    this.#timer = setTimeout(this.fail, CONNECT_TIMEOUT_MS, new Error(`no connection within ${CONNECT_TIMEOUT_MS} ms`));
  }

  readonly #onAbort = (): void => this.fail(new Error('no longer needed'));

  /** It stays each layer's error listener for life, which a socket must have while it is idle. */
  readonly fail = (error: Error): void => {
    for (const layer of this.#layers) layer.destroy();
    this.onFailure?.(error);
  };

  plain(address: Address): Promise<Socket> {
    return this.#open(process.getBuiltinModule('node:net').connect(address), 'connect');
  }

  /** The certificate must be for `name`. An IP address is checked like a name, but may not be sent as one. */
  secure(address: Address, name: string = address.host, options: ConnectionOptions = {}): Promise<Socket> {
    const tls = process.getBuiltinModule('node:tls');
    const socket = tls.connect({
      ...options,
      ...address,
      servername: process.getBuiltinModule('node:net').isIP(name) ? undefined : name,
      checkServerIdentity: (_, certificate) => tls.checkServerIdentity(name, certificate),
    });
    return this.#open(socket, 'secureConnect');
  }

  #open(socket: Socket, ready: string): Promise<Socket> {
    this.#layers.push(socket);
    socket.on('error', this.fail);
    return new Promise((resolve) => {
      socket.once(ready, () => resolve(socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS)));
    });
  }

  end(): void {
    clearTimeout(this.#timer);
    this.#signal.removeEventListener('abort', this.#onAbort);
  }
}

async function tunnel(attempt: Attempt, proxy: URL, target: URL): Promise<Socket> {
  const [user, password] = [proxy.username, proxy.password].map(decodeURIComponent);
  const destination = addressOf(target);
  const socket = await (proxy.protocol === 'https:'
    ? attempt.secure(addressOf(proxy))
    : attempt.plain(addressOf(proxy)));
  if (proxy.protocol === 'socks5:') {
    const { SocksClient } = await import('socks');
    const via = { ...addressOf(proxy), type: 5 as const, userId: user, password };
    await SocksClient.createConnection({ command: 'connect', proxy: via, destination, existing_socket: socket });
    return socket;
  }
  const path = `${target.hostname}:${destination.port}`;
  const headers: Record<string, string> = { host: path };
  if (user) headers['proxy-authorization'] = `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
  return new Promise((resolve) => {
    process
      .getBuiltinModule('node:http')
      .request({ method: 'CONNECT', path, headers, createConnection: () => socket })
      .on('error', attempt.fail)
      .on('connect', ({ statusCode }) => {
        if (statusCode === 200) resolve(socket);
        else attempt.fail(new Error(`the proxy answered ${statusCode}`));
      })
      .end();
  });
}
