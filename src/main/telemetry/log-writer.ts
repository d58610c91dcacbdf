import { write } from 'node:fs';

const MAX_BUFFERED = 8 * 2 ** 20;
const RETRY_MS = 5;
const CLOSE_MS = 2000;

/**
 * The one writer of every thread's log lines. It never blocks: while the reader is stuck it keeps 8 Mi characters behind the write
 * that is under way, drops the rest, and says so afterwards. pino's own destination would spin at exit on a reader that is still stuck.
 */
export class LogWriter {
  #pending = '';
  #dropped = 0;
  #writing = false;
  #onIdle: (() => void) | undefined;

  readonly write = (line: string): void => {
    if (this.#pending.length > MAX_BUFFERED) this.#dropped++;
    else this.#pending += line;
    if (!this.#writing) this.#next();
  };

  /** Gives the reader a little time to take what is left. */
  async close(): Promise<void> {
    if (!this.#writing) return;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => (timer = setTimeout((this.#onIdle = resolve), CLOSE_MS)));
    clearTimeout(timer);
  }

  #next(): void {
    if (this.#dropped > 0) {
      const msg = `Dropped ${this.#dropped} log lines, because the log's reader did not keep up`;
      this.#pending += `${JSON.stringify({ level: 'warn', time: new Date().toISOString(), msg })}\n`;
    }
    const bytes = Buffer.from(this.#pending);
    this.#pending = '';
    this.#dropped = 0;
    this.#writing = bytes.length > 0;
    if (this.#writing) this.#send(bytes);
    else this.#onIdle?.();
  }

  #send(bytes: Buffer): void {
    // Opening the stream makes a pipe non-blocking, so that a full one cannot hold a thread of libuv's pool for ever.
    write(process.stderr.fd, bytes, (error, written) => {
      if (error?.code === 'EAGAIN') setTimeout(() => this.#send(bytes), RETRY_MS).unref();
      else if (!error && written < bytes.length) this.#send(bytes.subarray(written));
      else this.#next();
    });
  }
}
