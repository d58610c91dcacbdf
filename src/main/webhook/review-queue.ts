import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from '../../api/logger.ts';
import type { Webhook } from '../../api/webhook.ts';
import { type Answer, type Question, refusal, type Reply } from '../../shared/admission-messages.ts';
import { monotonicNow } from '../../shared/gate.ts';
import { within } from '../../shared/within.ts';
import { pauseAfter } from '../informer/watch-plan.ts';
import { AdmissionWorker, type AdmissionWorkerOptions } from './admission-worker.ts';

/** We give up just before the API server would, so that its error can say why. */
const SHARE_OF_TIMEOUT = 0.95;
const STUCK_MS = 1000;
/** How long a request that was on a dead worker has the next worker to itself. */
const ALONE_MS = 250;
const MAX_TRIES = 4;
const RESTART_BACKOFF = { initial: 100, max: 5000 };

export interface ReviewQueueOptions extends AdmissionWorkerOptions {
  webhooks: readonly Webhook[];
  log: Logger;
}

interface Review {
  question: Question;
  timer: NodeJS.Timeout;
  respond: ((reply: Reply) => void) | undefined;
  /** How many workers it has been sent to. */
  tries: number;
  /** Orders the sendings. 0 while it is on no worker. */
  turn: number;
  onSettled?: () => void;
}

/**
 * Gets each request one reply, in time, whatever becomes of the worker. A reply that is not the handler's own is an
 * HTTP error and not a denial, so that the webhook's failurePolicy decides.
 */
export class ReviewQueue {
  readonly #options: ReviewQueueOptions;
  readonly #open = new Map<number, Review>();
  readonly #stopping = new AbortController();
  readonly #unsent = new Set<Review>();
  #worker: AdmissionWorker | undefined;
  /** Whether the worker takes new requests. */
  #serving = false;
  #lastId = 0;
  #lastTurn = 0;

  constructor(options: ReviewQueueOptions) {
    this.#options = options;
  }

  get worker(): AdmissionWorker | undefined {
    return this.#worker;
  }

  /** Rejects if the first worker cannot start. Later ones are tried until one does. */
  async start(): Promise<void> {
    const worker = this.#spawn();
    await worker.start();
    this.#serve();
    void this.#supervise(worker);
  }

  review(webhook: number, body: Uint8Array, respond: (reply: Reply) => void): void {
    const id = ++this.#lastId;
    const ms = this.#options.webhooks[webhook].timeout * SHARE_OF_TIMEOUT;
    const timer = setTimeout(this.#expire, ms, id);
    const review: Review = { question: [id, webhook, monotonicNow() + ms, body], timer, respond, tries: 0, turn: 0 };
    this.#open.set(id, review);
    // Requests that arrive in one turn of the event loop share a message.
    if (this.#unsent.add(review).size === 1) setImmediate(this.#flush);
  }

  async stop(patience: number): Promise<void> {
    this.#stopping.abort();
    this.#serving = false;
    for (const id of this.#open.keys()) this.#settle(id, refusal(503, 'The webhook server is shutting down'));
    await this.#worker?.stop(patience);
  }

  #spawn(): AdmissionWorker {
    const onAnswer = ([id, status, body]: Answer): void => this.#settle(id, { status, body });
    return (this.#worker = new AdmissionWorker(this.#options, onAnswer));
  }

  #serve(): void {
    this.#serving = true;
    this.#flush();
  }

  readonly #flush = (): void => {
    if (!this.#serving) return;
    this.#send([...this.#unsent]);
    this.#unsent.clear();
  };

  #send(reviews: Review[]): void {
    for (const review of reviews) {
      review.tries++;
      review.turn = ++this.#lastTurn;
    }
    if (reviews.length > 0) this.#worker!.ask(reviews.map(({ question }) => question));
  }

  #settle(id: number, reply: Reply): void {
    const review = this.#open.get(id);
    if (!review) return;
    this.#open.delete(id);
    this.#unsent.delete(review);
    clearTimeout(review.timer);
    review.respond?.(reply);
    review.onSettled?.();
    // The Map's discarded tables point at the review until a full collection.
    review.respond = undefined;
    review.question.pop();
  }

  readonly #expire = (id: number): void => {
    const { name, timeout } = this.#options.webhooks[this.#open.get(id)!.question[1]];
    this.#options.log.error({ webhook: name }, 'A request was not answered in time');
    this.#settle(id, refusal(504, `The handler did not answer within ${timeout} ms`));
    if (!this.#options.inline) void this.#worker?.killIfStuck(STUCK_MS);
  };

  async #supervise(first: AdmissionWorker): Promise<void> {
    const { log } = this.#options;
    const { signal } = this.#stopping;
    for (let worker = first, failures = 0; ;) {
      const cause = await worker.ended;
      this.#serving = false;
      if (signal.aborted) return;
      if (failures === 0) log.error({ err: cause }, 'The admission worker died, and is being replaced');
      const victims = this.#collectVictims();
      await sleep(pauseAfter(failures, RESTART_BACKOFF, Math.random()), undefined, { signal }).catch(() => {});
      if (signal.aborted) return;

      worker = this.#spawn();
      try {
        await worker.start();
        failures = 0;
        await this.#retry(worker, victims);
      } catch (err) {
        failures++;
        if (!signal.aborted) log.error({ err }, 'A new admission worker could not start');
        await worker.stop(STUCK_MS);
      }
    }
  }

  /** The requests to try again, with the likeliest culprit first. One is blamed when it has ended a worker by itself. */
  #collectVictims(): Review[] {
    const victims = [...this.#open.values()].filter(({ tries }) => tries > 0).sort((a, b) => b.turn - a.turn);
    const aboard = victims.filter(({ turn }) => turn > 0);
    for (const review of aboard) {
      review.turn = 0;
      const blamed = review.tries >= (aboard.length === 1 ? 2 : MAX_TRIES);
      if (blamed) this.#settle(review.question[0], refusal(500, 'The handler ended its thread'));
    }
    return victims;
  }

  /** One of these may be what ended the last worker. Each goes alone, so that it cannot take the others with it. */
  async #retry(worker: AdmissionWorker, victims: Review[]): Promise<void> {
    let dead = false;
    const ended = worker.ended.then(() => (dead = true));
    for (const victim of victims) {
      if (!this.#open.has(victim.question[0])) continue;
      this.#send([victim]);
      await within(ALONE_MS, Promise.race([ended, new Promise<void>((resolve) => (victim.onSettled = resolve))]));
      if (dead || this.#stopping.signal.aborted) return;
    }
    this.#serve();
  }
}
