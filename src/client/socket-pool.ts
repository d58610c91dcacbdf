import type { Socket } from 'node:net';
import type { Dial } from './dial.ts';

/** A socket is dropped after idling for one to two of these: under the 60 s after which load balancers do it. */
const SWEEP_MS = 25_000;

export interface Borrower {
  /** The socket comes back when node:http emits `free` on it, or not at all. */
  use(socket: Socket): void;
  fail(error: Error): void;
}

/**
 * Reused connections. It takes the place of an `https.Agent`, which costs a third of a request's CPU and hands out
 * sockets that are still connecting.
 */
export class SocketPool {
  readonly #dial: Dial;
  readonly #limit: number;
  readonly #open = new Set<Socket>();
  readonly #dialing = new Set<AbortController>();
  readonly #waiting = new Set<Borrower>();
  /** The most recently used is last, and goes first, so that the rest can expire. */
  #idle: Socket[] = [];
  /** How many at the bottom of `#idle` have not been used since the last sweep. */
  #unused = 0;
  #sweeper: NodeJS.Timeout | undefined;
  #retired = false;

  constructor(dial: Dial, limit: number) {
    this.#dial = dial;
    this.#limit = limit;
  }

  /** Borrowers are served in order. */
  borrow(borrower: Borrower): void {
    for (let socket = this.#idle.pop(); socket; socket = this.#idle.pop()) {
      this.#unused = Math.min(this.#unused, this.#idle.length);
      if (socket.writable) return borrower.use(socket.ref());
    }
    this.#waiting.add(borrower);
    this.#grow();
  }

  withdraw(borrower: Borrower): void {
    this.#waiting.delete(borrower);
    if (this.#waiting.size === 0) for (const dialing of this.#dialing) dialing.abort();
  }

  dropIdle(): void {
    this.#drop(this.#idle.length);
  }

  /** From now on a socket is closed as soon as nobody needs it. */
  retire(): void {
    this.#retired = true;
    this.dropIdle();
    if (this.#waiting.size === 0) for (const dialing of this.#dialing) dialing.abort();
  }

  #grow(): void {
    while (this.#dialing.size < this.#waiting.size && this.#open.size + this.#dialing.size < this.#limit) {
      const dialing = new AbortController();
      this.#dialing.add(dialing);
      this.#dial(dialing.signal).then(
        (socket) => {
          this.#dialing.delete(dialing);
          this.#admit(socket);
        },
        (error: Error) => {
          this.#dialing.delete(dialing);
          if (!dialing.signal.aborted) this.#next()?.fail(error);
          this.#grow();
        },
      );
    }
  }

  #admit(socket: Socket): void {
    this.#open.add(socket);
    socket.on('free', () => this.#offer(socket));
    socket.on('close', () => {
      this.#open.delete(socket);
      this.#grow();
    });
    this.#offer(socket);
  }

  #offer(socket: Socket): void {
    if (!socket.writable) return void socket.destroy();
    const borrower = this.#next();
    if (borrower) return borrower.use(socket);
    if (this.#retired) return void socket.destroy();
    this.#idle.push(socket.unref());
    this.#sweeper ??= setInterval(() => this.#sweep(), SWEEP_MS).unref();
  }

  #next(): Borrower | undefined {
    if (this.#waiting.size === 0) return undefined;
    const [first] = this.#waiting;
    this.#waiting.delete(first);
    return first;
  }

  #sweep(): void {
    this.#drop(this.#unused);
    this.#unused = this.#idle.length;
  }

  #drop(count: number): void {
    for (const socket of this.#idle.splice(0, count)) socket.destroy();
    this.#unused = 0;
    if (this.#idle.length > 0) return;
    clearInterval(this.#sweeper);
    this.#sweeper = undefined;
  }
}
