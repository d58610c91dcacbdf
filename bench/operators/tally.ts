import { widgetDigest, type WidgetSpec } from '../inputs/widget.ts';
import { report, type Phase } from './protocol.ts';

const COUNTER = { synced: 0, done: 1, reconciles: 2, latencies: 3, resyncing: 4 };
const COUNTERS = 8;
const MAX_LATENCIES = 1 << 20;

/** Counts the progress of an operator written in JavaScript, on any of its threads, and reports the end of each phase. */
export class Tally {
  readonly #counters: Int32Array;
  /** Each object's digest plus one, or 0 until it is marked. One key never runs twice at once, so a slot has one writer. */
  readonly #marks: Record<Phase, Uint32Array>;
  readonly #latencies: Uint32Array;

  static allocate(objects: number): SharedArrayBuffer {
    return new SharedArrayBuffer(4 * (COUNTERS + MAX_LATENCIES + 2 * objects));
  }

  constructor(memory: SharedArrayBuffer) {
    this.#counters = new Int32Array(memory, 0, COUNTERS);
    this.#latencies = new Uint32Array(memory, 4 * COUNTERS, MAX_LATENCIES);
    const marks = new Uint32Array(memory, 4 * (COUNTERS + MAX_LATENCIES));
    this.#marks = { synced: marks.subarray(0, marks.length / 2), done: marks.subarray(marks.length / 2) };
  }

  get resyncing(): boolean {
    return Atomics.load(this.#counters, COUNTER.resyncing) === 1;
  }

  startResync(): void {
    Atomics.store(this.#counters, COUNTER.resyncing, 1);
  }

  count(): void {
    if (Atomics.add(this.#counters, COUNTER.reconciles, 1) === 0) report({ phase: 'working' });
  }

  mark(phase: Phase, index: number, digest = 0): void {
    const marks = this.#marks[phase];
    if (marks[index] !== 0) return;
    marks[index] = digest + 1;
    if (Atomics.add(this.#counters, COUNTER[phase], 1) + 1 < marks.length) return;
    report({
      phase,
      reconciles: Atomics.load(this.#counters, COUNTER.reconciles),
      checksum: marks.reduce((sum, mark) => sum + mark - 1, 0),
      latencies: [...this.#latencies.subarray(0, Atomics.load(this.#counters, COUNTER.latencies))],
    });
  }

  /** The whole reconciler of the workloads that only read. */
  observe(spec: WidgetSpec): void {
    this.count();
    if (spec.sentAt) {
      const latency = (performance.timeOrigin + performance.now()) * 1000 - Number(spec.sentAt);
      this.#latencies[Atomics.add(this.#counters, COUNTER.latencies, 1)] = Math.max(0, latency);
    }
    this.mark('synced', spec.index);
    if (spec.last) this.mark('done', spec.index, widgetDigest(spec));
  }
}
