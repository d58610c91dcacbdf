import type { Logger } from '../../api/logger.ts';
import type { MetricFamily, MetricSample, MetricsRegistry } from '../../api/metrics.ts';
import type { ThreadApi } from '../../shared/pool-messages.ts';
import { isThreadGone } from '../../shared/rpc.ts';
import { within } from '../../shared/within.ts';
import type { Engine } from '../manager/engine.ts';
import { sumFamilies } from './exposition.ts';

const PATIENCE_MS = 250;

/** A reconcile worker, which has a place, or the admission worker. */
interface Source {
  readonly place?: number;
  readonly ended: Promise<unknown>;
  call(method: 'metrics'): ReturnType<ThreadApi['metrics']>;
}

interface Snapshot {
  families: readonly MetricFamily[];
  /** A thread has one question open at most, however long it is busy. */
  asking: Promise<void> | undefined;
}

/** Gauges and quantiles say how things stand on one thread, and their sum may mean nothing. */
const addsUp = ({ type }: MetricFamily, { labels }: MetricSample): boolean =>
  type !== 'gauge' && !(type === 'summary' && 'quantile' in labels);

/** Merges every thread's copy of the operator's registry. A thread that does not answer in time counts as it last did. */
export class UserMetrics {
  readonly #registry: MetricsRegistry;
  readonly #log: Logger;
  readonly #snapshots = new Map<Source | 'main', Snapshot>();
  /** What dead workers had counted. */
  #retired: MetricFamily[] = [];

  constructor(registry: MetricsRegistry, log: Logger) {
    this.#registry = registry;
    this.#log = log;
  }

  async collect(engine: Engine | undefined): Promise<MetricFamily[]> {
    // With `workers: 0` the workers have no threads, and their registry is the main thread's.
    const workers = engine?.pool.workers.filter(({ thread }) => thread) ?? [];
    const threads = ['main' as const, ...workers, engine?.webhooks?.thread ?? []].flat();
    await within(PATIENCE_MS, Promise.all(threads.map((thread) => this.#ask(thread))));
    const families = [...this.#snapshots.values()].flatMap((snapshot) => snapshot.families);
    return sumFamilies([...families, ...this.#retired]);
  }

  #ask(thread: Source | 'main'): Promise<void> {
    const snapshot = this.#snapshots.get(thread) ?? this.#follow(thread);
    const name = thread === 'main' ? thread : (thread.place ?? 'admission');
    const read = async (): Promise<void> => {
      const answer = await (thread === 'main' ? this.#registry.getMetricsAsJSON() : thread.call('metrics'));
      snapshot.families = answer
        // Each thread would report the whole process.
        .filter((family) => thread === 'main' || !family.name.startsWith('process_'))
        .map((family) => ({
          ...family,
          values: family.values.map((sample) => ({
            ...sample,
            labels: addsUp(family, sample) ? sample.labels : { thread: name, ...sample.labels },
          })),
        }));
    };
    const report = (err: unknown): void => {
      if (!isThreadGone(err)) this.#log.warn({ err, thread: name }, "Could not collect the operator's metrics");
    };
    return (snapshot.asking ??= read()
      .catch(report)
      .finally(() => (snapshot.asking = undefined)));
  }

  #follow(thread: Source | 'main'): Snapshot {
    const snapshot: Snapshot = { families: [], asking: undefined };
    this.#snapshots.set(thread, snapshot);
    if (thread === 'main') return snapshot;
    void thread.ended.then(() => {
      const lasting = snapshot.families.map((family) => ({
        ...family,
        values: family.values.filter((sample) => addsUp(family, sample)),
      }));
      this.#retired = sumFamilies([...this.#retired, ...lasting]);
      this.#snapshots.delete(thread);
    });
    return snapshot;
  }
}
