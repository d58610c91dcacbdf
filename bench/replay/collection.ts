import { setTimeout as sleep } from 'node:timers/promises';
import { API_VERSION } from '../inputs/widget.ts';
import { failure, type Exchange } from './exchange.ts';
import { objectOf, SENT_AT, type Recording, type Snapshot } from './recording.ts';

const COMMA = Buffer.from(',');

/** Serves one kind for one run: its first state, and after `play` its updates. */
export class Collection {
  readonly #recording: Recording;
  readonly #played: Promise<void>;
  #snapshot: Snapshot;
  play!: () => void;

  constructor(recording: Recording) {
    this.#recording = recording;
    this.#snapshot = recording.first;
    this.#played = new Promise<void>((resolve) => (this.play = resolve)).then(() => {
      this.#snapshot = recording.second ?? recording.first;
    });
  }

  list(exchange: Exchange): void {
    const { query } = exchange;
    const { events, resourceVersion } = this.#snapshot;
    // From its watch cache, which version 0 asks for, the API server ignores the limit.
    const limit = (query.get('resourceVersion') !== '0' && Number(query.get('limit'))) || events.length;
    const from = Number(query.get('continue'));
    const metadata = {
      continue: from + limit < events.length ? String(from + limit) : '',
      resourceVersion: String(resourceVersion),
    };
    exchange.send(
      200,
      Buffer.concat([
        Buffer.from(`{"apiVersion":"${API_VERSION}","items":[`),
        ...events
          .slice(from, from + limit)
          .flatMap((event) => [COMMA, objectOf(event)])
          .slice(1),
        Buffer.from(`],"kind":"${this.#recording.script.kind}List","metadata":${JSON.stringify(metadata)}}\n`),
      ]),
    );
  }

  async watch(exchange: Exchange): Promise<void> {
    const { script, first, updates } = this.#recording;
    const snapshot = this.#snapshot;
    const resourceVersion = String(snapshot.resourceVersion);
    const expire = (): void => {
      exchange.event('ERROR', failure(410, 'Expired', 'too old resource version'));
      exchange.end();
    };
    exchange.startWatch();
    if (exchange.query.get('sendInitialEvents') === 'true') {
      for (const block of snapshot.blocks) await exchange.write(exchange.bytesOf(block));
      exchange.event('BOOKMARK', {
        apiVersion: API_VERSION,
        kind: script.kind,
        metadata: { annotations: { 'k8s.io/initial-events-end': 'true' }, resourceVersion },
      });
    } else if (exchange.query.get('resourceVersion') !== resourceVersion) {
      return expire();
    }
    if (snapshot !== first) return;
    await this.#played;
    if (script.missed) return expire();
    const start = performance.now();
    for (const [n, block] of updates.entries()) {
      if (exchange.closed) return;
      const bytes = exchange.bytesOf(block);
      await exchange.write(script.rate ? await stampedAt(start + (1000 * n) / script.rate, bytes) : bytes);
    }
  }
}

/**
 * A short delay is this server's own, since the socket's buffers take a slow client's first hundreds of events.
 * An event that is over 100 ms late is stamped with when it was due, so that the delay is counted.
 */
async function stampedAt(due: number, event: Buffer): Promise<Buffer> {
  const wait = due - performance.now();
  if (wait > 0) await sleep(wait);
  const time = performance.timeOrigin + (wait > -100 ? performance.now() : due);
  const copy = Buffer.from(event);
  copy.write(String(Math.round(time * 1000)), copy.lastIndexOf(SENT_AT));
  return copy;
}
