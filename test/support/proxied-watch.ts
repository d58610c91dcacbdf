import { STATUS_CODES, type IncomingMessage, type ServerResponse } from 'node:http';
import { createInterface } from 'node:readline';
import { setImmediate as tick, setTimeout as sleep } from 'node:timers/promises';

export interface WatchFault {
  /** Sends the body, of a watch or not, in chunks of 1 to this many bytes. */
  chunkBytes?: number;
  /** Each event arrives this many ms late, in order. */
  eventDelay?: number;
  /** Returns the event to send (a string is sent as the line), several, or undefined to drop it. */
  mapEvent?: (event: any, line: string) => unknown;
}

export function failure(code: number) {
  const reason =
    { 410: 'Expired', 422: 'Invalid', 500: 'InternalError' }[code] ?? STATUS_CODES[code]?.replaceAll(' ', '');
  return {
    kind: 'Status',
    apiVersion: 'v1',
    metadata: {},
    status: 'Failure',
    message: `injected ${code}`,
    reason,
    code,
  };
}

/** One open watch in the fault proxy. Its actions happen in order, after the events already on their way. */
export class ProxiedWatch {
  /** May be changed while the watch is open. */
  fault: WatchFault;
  #response: ServerResponse;
  #reset: () => void;
  #queue: Promise<unknown> = Promise.resolve();
  #silent = false;
  #cutNext = false;
  #chunks = 0;

  constructor(response: ServerResponse, fault: WatchFault, reset: () => void) {
    this.#response = response;
    this.fault = fault;
    this.#reset = reset;
  }

  /** Nothing more arrives, and the connection stays open. */
  silence() {
    this.#silent = true;
  }

  reset() {
    this.#then(this.#reset);
  }

  /** The next event is cut in half by a reset. */
  resetMidEvent() {
    this.#cutNext = true;
  }

  end() {
    this.#then(() => this.#response.end());
  }

  /** Sends an ERROR event with this code, and ends. */
  error(code: number) {
    this.send({ type: 'ERROR', object: failure(code) }).end();
  }

  send(event: unknown) {
    const line = Buffer.from(`${typeof event === 'string' ? event : JSON.stringify(event)}\n`);
    if (!this.#cutNext) return this.write(line);
    // A reset discards what the client has not read yet, so give it time to read the half.
    this.write(line.subarray(0, line.length >> 1)).#then(() => sleep(50).then(this.#reset));
    return this;
  }

  write(bytes: Buffer) {
    this.#then(async () => {
      const { chunkBytes } = this.fault;
      if (!chunkBytes) return this.#response.write(bytes);
      for (let start = 0; start < bytes.length && !this.#response.destroyed; await tick()) {
        this.#response.write(bytes.subarray(start, (start += 1 + (this.#chunks++ % chunkBytes))));
      }
    });
    return this;
  }

  relay(upstream: IncomingMessage) {
    // Only whole lines count: readline hands over a cut one at a clean end alone.
    createInterface({ input: upstream })
      .on('line', (line) => {
        const { eventDelay, mapEvent } = this.fault;
        const due = eventDelay && sleep(eventDelay, 0, { ref: false });
        if (due) this.#then(() => due);
        for (const event of [mapEvent ? mapEvent(JSON.parse(line), line) : line].flat()) if (event) this.send(event);
      })
      .on('error', () => this.reset())
      .on('close', () => this.end());
  }

  #then(step: () => unknown) {
    const open = () => !this.#silent && !this.#response.destroyed && !this.#response.writableEnded;
    this.#queue = this.#queue.then(() => open() && step());
  }
}
