import { groupKind } from '../../api/kind.ts';
import type { MetricFamily, MetricSample } from '../../api/metrics.ts';
import { monotonicNow } from '../../shared/gate.ts';
import type { Informer } from '../informer/informer.ts';
import type { Engine } from '../manager/engine.ts';
import { counter, gauge } from './exposition.ts';
import { Histogram } from './histogram.ts';

/** Waking up is most of what an idle process costs, so it samples the loop's delay less often. */
const BUSY_SAMPLE_MS = 100;
const IDLE_SAMPLE_MS = 2000;
const IDLE_UTILISATION = 0.02;
const LOOP_BUCKETS = [0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];

/** The process, its threads, its caches and its Leases. Nothing here waits for a worker. */
export class EngineMetrics {
  readonly #loopDelay = new Histogram(LOOP_BUCKETS);
  #timer: NodeJS.Timeout | undefined;

  constructor() {
    this.#sampleAfter(BUSY_SAMPLE_MS);
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  collect(engine: Engine | undefined): MetricFamily[] {
    const { user, system } = process.cpuUsage();
    const busy = performance.eventLoopUtilization().active / 1000;
    return [
      counter('process_cpu_seconds_total', 'CPU time of all threads.', (user + system) / 1e6),
      gauge('process_resident_memory_bytes', 'Resident memory of all threads.', process.memoryUsage.rss()),
      gauge('process_start_time_seconds', 'When the process started.', performance.timeOrigin / 1000),
      counter('kubeloom_main_busy_seconds_total', 'Time for which the main thread was not idle.', busy),
      this.#loopDelay.family('kubeloom_main_loop_delay_seconds', "How late the main thread's timers were."),
      ...(engine ? [...this.#workerFamilies(engine), ...cacheFamilies(engine), ...serverFamilies(engine)] : []),
    ];
  }

  #sampleAfter(ms: number): void {
    const dueAt = performance.now() + ms;
    const before = performance.eventLoopUtilization();
    const sample = (): void => {
      this.#loopDelay.observe(Math.max(0, performance.now() - dueAt) / 1000);
      const { utilization } = performance.eventLoopUtilization(before);
      this.#sampleAfter(utilization > IDLE_UTILISATION ? BUSY_SAMPLE_MS : IDLE_SAMPLE_MS);
    };
    this.#timer = setTimeout(sample, ms);
  }

  #workerFamilies({ pool }: Engine): MetricFamily[] {
    const { places } = pool;
    const each = (valueOf: (place: (typeof places)[number], at: number) => number): MetricSample[] =>
      places.map((place, at) => ({ labels: { worker: at }, value: valueOf(place, at) }));
    const busy = each((_, at) => pool.busyMs(at) / 1000);
    const reconciles = each((place) => place.reconciles);
    const restarts = each((place) => place.restarts);
    return [
      gauge('kubeloom_workers', 'Workers that the pool has started.', pool.size),
      counter('kubeloom_worker_busy_seconds_total', 'Time for which the worker was not idle.', busy),
      counter('kubeloom_worker_reconciles_total', 'Runs that ended on the worker.', reconciles),
      counter('kubeloom_worker_restarts_total', 'Times that the worker was replaced.', restarts),
    ];
  }
}

/** A kind has several informers if it is declared with different selectors. */
function cacheFamilies({ registry, heap }: Engine): MetricFamily[] {
  const byKind = new Map<string, Informer[]>();
  for (const informer of registry.informers) {
    const kind = groupKind(informer.kind);
    byKind.set(kind, [...(byKind.get(kind) ?? []), informer]);
  }
  const each = (valueOf: (informers: Informer[]) => number): MetricSample[] =>
    [...byKind].map(([kind, informers]) => ({ labels: { kind }, value: valueOf(informers) }));
  const now = monotonicNow();
  const objects = each((all) => all.reduce((sum, { cache }) => sum + cache.store.size, 0));
  const up = each((all) => Number(all.every(({ synced, problem }) => synced && problem === undefined)));
  const silence = each((all) => Math.max(0, ...all.map(({ heardAt }) => now - heardAt)) / 1000);
  return [
    gauge('kubeloom_cache_objects', 'Objects in the cache.', objects),
    gauge('kubeloom_cache_bytes', 'Memory that the cache uses.', heap.usedBytes),
    gauge('kubeloom_watch_up', '1 if the kind has synced and its watches work.', up),
    gauge('kubeloom_watch_silence_seconds', "Time since the kind's quietest watch heard from the server.", silence),
  ];
}

function serverFamilies({ requests, election }: Engine): MetricFamily[] {
  const sent = requests.totals().map(({ method, status, count }) => ({
    labels: { code: status || '<error>', method, host: requests.host },
    value: count,
  }));
  const leases = election?.held().map(({ lease, held }) => ({ labels: { name: lease }, value: Number(held) })) ?? [];
  return [
    counter('rest_client_requests_total', 'Requests to the API server, from all threads.', sent),
    gauge('leader_election_master_status', '1 if this replica holds the Lease.', leases),
  ];
}
