import type { HeapWriter } from '../../shared/heap-writer.ts';
import type { Lane } from '../../shared/lane.ts';
import type { Report } from '../../shared/pool-messages.ts';
import type { Worker } from '../pool/worker.ts';
import type { Entry } from './work-queue.ts';

/** A key from the moment it leaves the queue until its run's outcome is in. */
export interface Ticket {
  readonly index: number;
  readonly entry: Entry;
  readonly queuedAt: number;
  readonly slot: number;
  /** What the key's earlier runs left for this one. */
  readonly recalled: string;
  readonly payload: number;
  report: Report | undefined;
  /** The worker that was chosen for a suspect. */
  triedOn: Worker | undefined;
}

/** The main thread's record of which of a lane's tickets are in use, and for what. */
export class Tickets {
  /** In the order in which they were opened. */
  readonly out: Ticket[] = [];
  readonly #lane: Lane;
  readonly #heap: HeapWriter;
  readonly #byIndex: (Ticket | undefined)[] = [];
  readonly #free: number[];

  constructor(lane: Lane, heap: HeapWriter) {
    this.#lane = lane;
    this.#heap = heap;
    this.#free = Array.from({ length: lane.tickets }, (_, index) => lane.tickets - 1 - index);
  }

  get exhausted(): boolean {
    return this.#free.length === 0;
  }

  at(index: number): Ticket | undefined {
    return this.#byIndex[index];
  }

  on(worker: Worker): Ticket[] {
    return this.out.filter(({ index }) => this.#lane.state(index) === worker.id);
  }

  /** Fills a ticket, which the caller then posts or assigns. */
  open(entry: Entry, recalled: string, slot: number, epoch: number): Ticket {
    const { key, queuedAt, failures, runReasons: reasons } = entry;
    const payload = this.#heap.putText(key + recalled);
    const index = this.#free.pop()!;
    this.#lane.fill(index, { payload, keyLength: key.length, reasons, failures, slot, epoch });
    const ticket = { index, entry, queuedAt, slot, recalled, payload, report: undefined, triedOn: undefined };
    this.out.push((this.#byIndex[index] = ticket));
    return ticket;
  }

  /** Frees each ticket for which `keep` is false. */
  retain(keep: (ticket: Ticket) => boolean): void {
    const { out } = this;
    let kept = 0;
    for (const ticket of out) {
      if (keep(ticket)) {
        out[kept++] = ticket;
        continue;
      }
      this.#heap.free(ticket.payload);
      this.#byIndex[ticket.index] = undefined;
      this.#free.push(ticket.index);
    }
    // Setting the length would call into the runtime, and give up the array's memory at 0.
    while (out.length > kept) out.pop();
  }
}
