import type { EventNotice } from '../../shared/pool-messages.ts';

/** One Event object on the server. */
export interface Series {
  readonly topic: Topic;
  /** The latest occurrence. */
  notice: EventNotice;
  count: number;
  readonly firstAt: number;
  lastAt: number;
  /** Its object's name, from the first try to write it. */
  name?: string;
}

/** What one controller says of one object with one type and reason. A noisy topic cannot silence another. */
interface Topic {
  /** By message. COMBINED takes the messages for which there is no room. */
  readonly series: Map<string | typeof COMBINED, Series>;
  /** A token bucket as one number: the time at which it is full again. */
  fullAt: number;
}

const COMBINED = Symbol('combined');
// These figures are client-go's.
const MAX_MESSAGES = 10;
const MESSAGE_LIFE_MS = 600_000;
const BURST = 25;
const REFILL_MS = 300_000;
/** Bounds the memory. The topics that have been quiet for longest go first, written or not. */
export const MAX_SERIES: number = 10_000;

/** Decides which Events are written, and when. It is handed the time and owns no timer. */
export class EventLog {
  /** In the order of their last use. */
  readonly #topics = new Map<string, Topic>();
  /** A series whose count the server lacks is in one of these two. */
  readonly #due = new Set<Series>();
  readonly #deferred = new Set<Series>();
  #size = 0;

  get hasDeferred(): boolean {
    return this.#deferred.size > 0;
  }

  note(notice: EventNotice, now: number): void {
    const id = JSON.stringify([notice.involvedObject.uid, notice.component, notice.type, notice.reason]);
    const topic = this.#topics.get(id) ?? { series: new Map(), fullAt: now };
    this.#topics.delete(id);
    this.#topics.set(id, topic);
    const slot = topic.series.has(notice.message) || this.#makeRoom(topic, now) ? notice.message : COMBINED;
    let series = topic.series.get(slot);
    if (!series) {
      topic.series.set(slot, (series = { topic, notice, count: 0, firstAt: now, lastAt: now }));
      if (++this.#size > MAX_SERIES) this.#evict();
    }
    series.notice =
      slot === COMBINED ? { ...notice, message: `(combined from similar events): ${notice.message}` } : notice;
    series.count++;
    series.lastAt = now;
    if (!this.#deferred.has(series)) this.#due.add(series);
  }

  /** The next series to write. One whose topic is out of tokens is deferred, unless this is the `last` chance. */
  take(now: number, last: boolean = false): Series | undefined {
    for (const series of this.#due) {
      this.#due.delete(series);
      const fullAt = Math.max(series.topic.fullAt, now) + REFILL_MS;
      if (last || fullAt - now <= BURST * REFILL_MS) {
        series.topic.fullAt = fullAt;
        return series;
      }
      this.#deferred.add(series);
    }
    return undefined;
  }

  /** For a write that failed and may work later. It costs no token, so an outage does not use them up. */
  defer(series: Series): void {
    series.topic.fullAt -= REFILL_MS;
    if (![...series.topic.series.values()].includes(series)) return;
    this.#due.delete(series);
    this.#deferred.add(series);
  }

  /** Gives the deferred series another turn. */
  resume(): void {
    for (const series of this.#deferred) this.#due.add(series);
    this.#deferred.clear();
  }

  #makeRoom(topic: Topic, now: number): boolean {
    for (const [slot, { lastAt }] of topic.series) if (now - lastAt > MESSAGE_LIFE_MS) this.#forget(topic, slot);
    return topic.series.size - Number(topic.series.has(COMBINED)) < MAX_MESSAGES;
  }

  /** A tenth at a time, because finding a Map's first entry steps over all the deleted ones. */
  #evict(): void {
    for (const [id, topic] of this.#topics) {
      if (this.#size <= MAX_SERIES * 0.9) return;
      this.#topics.delete(id);
      for (const slot of topic.series.keys()) this.#forget(topic, slot);
    }
  }

  #forget(topic: Topic, slot: string | typeof COMBINED): void {
    const series = topic.series.get(slot)!;
    topic.series.delete(slot);
    this.#due.delete(series);
    this.#deferred.delete(series);
    this.#size--;
  }
}
