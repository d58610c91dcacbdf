import { isMainThread } from 'node:worker_threads';
import { Bells } from '../../src/shared/bells.ts';
import { monotonicNow } from '../../src/shared/gate.ts';
import { FINISHED, REPORTED, WATCHDOG_MS } from '../../src/shared/lane.ts';
import type { Report } from '../../src/shared/pool-messages.ts';
import { Run } from './run.ts';
import type { Thread } from './thread.ts';
import type { WorkerController } from './worker-controller.ts';

interface Served {
  controller: WorkerController;
  /** By ticket. */
  runs: (Run | undefined)[];
}

/** How long runs that never wait may follow each other before timers and sockets get a turn. */
const SLICE_MS = 10;
/** While keys come closer together than this, a worker with nothing in flight waits for the next one by blocking. */
const NAP_MS = 4;

/** Whether a key may be due again before the main thread looks by itself. */
const isUrgent = ({ result, requeueAfter }: Report): boolean =>
  result === 'requeue' ? requeueAfter! < 2 * WATCHDOG_MS : result !== 'success';

/**
 * Takes this worker's share of the lanes. It claims one ticket at a time, and the next only when the thread is free
 * again, so a key never waits here behind a busy run while it could start elsewhere.
 */
export class PullLoop {
  readonly #thread: Thread;
  readonly #bells: Bells;
  readonly #id: number;
  readonly #place: number;
  #served: Served[] = [];
  #turn = 0;
  #load = 0;
  #sliceEnd = 0;
  #lastRunEnd = 0;
  #brisk = false;
  #immediate: NodeJS.Immediate | undefined;
  #deferral: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(thread: Thread) {
    this.#thread = thread;
    this.#bells = new Bells(thread.task.bells);
    this.#id = thread.task.id;
    this.#place = thread.task.place;
  }

  add(controller: WorkerController): void {
    this.#served.push({ controller, runs: [] });
    this.#pullSoon();
  }

  remove(id: number): void {
    this.#served = this.#served.filter(({ controller }) => controller.id !== id);
  }

  abort(id: number, ticket: number): void {
    this.#find(id)?.runs[ticket]?.noticeAbort();
  }

  runAssigned(id: number, ticket: number, seat: number): void {
    this.#run(this.#find(id)!, ticket, seat);
  }

  stop(): void {
    this.#stopped = true;
    clearImmediate(this.#immediate);
    clearTimeout(this.#deferral);
    this.#bells.hangUp(this.#place);
  }

  #find(id: number): Served | undefined {
    return this.#served.find(({ controller }) => controller.id === id);
  }

  readonly #wake = (): void => {
    this.#sliceEnd = monotonicNow() + SLICE_MS;
    this.#pull();
  };

  readonly #hasWork = (): boolean => this.#served.some(({ controller }) => controller.lane.claimable);

  #pullSoon(): void {
    this.#immediate ??= setImmediate(() => {
      this.#immediate = undefined;
      this.#wake();
    });
  }

  /** Controllers take turns. */
  #nextClaimable(): Served | undefined {
    const served = this.#served;
    for (let tried = 0; tried < served.length; tried++) {
      this.#turn = (this.#turn + 1) % served.length;
      if (served[this.#turn].controller.lane.claimable) return served[this.#turn];
    }
    return undefined;
  }

  #pull(): void {
    const bells = this.#bells;
    while (!this.#stopped) {
      let served = this.#nextClaimable();
      if (served === undefined) {
        if (this.#brisk && this.#load === 0 && !isMainThread) {
          const now = monotonicNow();
          if (now > this.#sliceEnd) return this.#pullSoon();
          this.#brisk = bells.nap(this.#place, now, NAP_MS, this.#hasWork);
          continue;
        }
        bells.sleep(this.#place, this.#wake);
        served = this.#nextClaimable();
        if (served === undefined) return;
      }
      bells.markAwake(this.#place);
      // Runs that wait now may compute later, so leave the key to a worker with far fewer, unless it fails to take it.
      if (this.#load > 0 && bells.ringLightest(this.#load / 2)) return this.#defer();
      const { lane } = served.controller;
      const seat = lane.takeSeat(this.#id);
      if (seat < 0) continue;
      const ticket = lane.claim(this.#id);
      if (ticket < 0) {
        lane.leaveSeat(seat);
        continue;
      }
      if (this.#hasWork()) bells.ringLightest();
      this.#pullSoon();
      return this.#run(served, ticket, seat);
    }
  }

  #defer(): void {
    this.#deferral ??= setTimeout(() => {
      this.#deferral = undefined;
      this.#wake();
    }, 1);
  }

  #run({ controller, runs }: Served, ticket: number, seat: number): void {
    const { lane } = controller;
    const bells = this.#bells;
    bells.setLoad(this.#place, ++this.#load);
    const run = (runs[ticket] = new Run(controller, ticket));
    void run.execute().then((report: Report | undefined) => {
      runs[ticket] = undefined;
      // A message would wake the main thread, so only a long report goes as one.
      if (report && !lane.putReport(ticket, JSON.stringify(report))) this.#thread.post(report);
      const now = monotonicNow();
      this.#brisk = now - this.#lastRunEnd < NAP_MS;
      this.#lastRunEnd = now;
      const wanted = lane.finish(ticket, this.#id, report ? REPORTED : FINISHED, now);
      lane.leaveSeat(seat);
      bells.setLoad(this.#place, --this.#load);
      if (wanted || (report && isUrgent(report))) bells.ring(bells.main);
      if (now < this.#sliceEnd) return this.#pull();
      // Something else on this thread may hold it for long before it pulls again.
      if (this.#load > 0 && lane.claimable) bells.ringLightest(1);
      this.#pullSoon();
    });
  }
}
