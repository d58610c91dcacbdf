// The names, labels and buckets are controller-runtime's, so that its dashboards and alerts work unchanged.
import type { MetricFamily } from '../../api/metrics.ts';
import { monotonicNow } from '../../shared/gate.ts';
import type { RunningController } from '../manager/running-controller.ts';
import { counter, gauge, type Labels, sumFamilies } from './exposition.ts';
import { Histogram } from './histogram.ts';

const RECONCILE_BUCKETS = [
  0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.25, 1.5, 1.75, 2,
  2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60,
];
/** Go gets these by multiplying by ten again and again, and two of them show the rounding. */
const QUEUE_BUCKETS = [
  1e-8, 1e-7, 1e-6, 9.999999999999999e-6, 9.999999999999999e-5, 0.001, 0.01, 0.1, 1, 10, 100, 1000,
];

type Timings = Record<'reconcile' | 'waiting' | 'working', Histogram>;

/** Reads the controllers' own counters at each scrape, so a controller's series go when it does. */
export class ControllerMetrics {
  readonly #timings = new WeakMap<RunningController, Timings>();

  observe(controller: RunningController): void {
    const [reconcile, waiting, working] = [RECONCILE_BUCKETS, QUEUE_BUCKETS, QUEUE_BUCKETS].map(
      (bounds) => new Histogram(bounds),
    );
    this.#timings.set(controller, { reconcile, waiting, working });
    controller.dispatcher.onRun = (waited, ran) => {
      reconcile.observe(ran / 1000);
      working.observe(ran / 1000);
      waiting.observe(waited / 1000);
    };
  }

  /** Controllers with the same name share their series. */
  collect(controllers: readonly RunningController[]): MetricFamily[] {
    const now = monotonicNow();
    const longest = new Map<string, number>();
    const families = controllers.flatMap((controller) => {
      const { name } = controller.registration.definition;
      const ages = controller.dispatcher.runStarts.map((startedAt) => Math.max(0, now - startedAt) / 1000);
      const oldest = ages.reduce((most, age) => Math.max(most, age), longest.get(name) ?? 0);
      longest.set(name, oldest);
      const timings = this.#timings.get(controller)!;
      return [...reconcileFamilies(controller, timings, ages), ...queueFamilies(controller, timings, ages)];
    });
    const oldest = [...longest].map(([name, value]) => ({ labels: { name, controller: name }, value }));
    const help = 'Age of the oldest run in progress.';
    return sumFamilies([...families, gauge('workqueue_longest_running_processor_seconds', help, oldest)]);
  }
}

const labelled =
  (labels: Labels) =>
  (type: typeof counter, name: string, help: string, value: number): MetricFamily =>
    type(name, help, [{ labels, value }]);

function reconcileFamilies(
  { registration: { definition, settings }, dispatcher: { outcomes, errors: error } }: RunningController,
  { reconcile }: Timings,
  ages: number[],
): MetricFamily[] {
  const labels = { controller: definition.name };
  const one = labelled(labels);
  const { success, requeue, terminal, timeout, panic } = outcomes;
  // `requeue` counts a result of controller-runtime's that has no counterpart here.
  const results = Object.entries({ success, error, requeue_after: requeue, requeue: 0 });
  const byResult = results.map(([result, value]) => ({ labels: { ...labels, result }, value }));
  return [
    counter('controller_runtime_reconcile_total', 'Runs that have ended, by result.', byResult),
    one(counter, 'controller_runtime_reconcile_errors_total', 'Runs that failed in any way.', error),
    one(counter, 'controller_runtime_terminal_reconcile_errors_total', 'Runs that threw a TerminalError.', terminal),
    one(counter, 'controller_runtime_reconcile_panics_total', "Runs that were blamed for a worker's death.", panic),
    one(counter, 'controller_runtime_reconcile_timeouts_total', 'Runs that outlasted reconcileTimeout.', timeout),
    reconcile.family('controller_runtime_reconcile_time_seconds', 'How long runs took.', labels),
    one(gauge, 'controller_runtime_max_concurrent_reconciles', 'The most runs at once.', settings.concurrency),
    one(gauge, 'controller_runtime_active_workers', 'Runs in progress.', ages.length),
  ];
}

function queueFamilies(
  { registration, dispatcher: { queue, inFlight } }: RunningController,
  { waiting, working }: Timings,
  ages: number[],
): MetricFamily[] {
  const { name } = registration.definition;
  const labels = { name, controller: name };
  const one = labelled(labels);
  // Keys that were handed to the workers ahead of time still wait, and so do those that changed during their run.
  const depth = queue.depth + queue.dirty + inFlight - ages.length;
  const unfinished = ages.reduce((sum, age) => sum + age, 0);
  return [
    labelled({ ...labels, priority: '' })(gauge, 'workqueue_depth', 'Keys that wait for a run.', depth),
    one(counter, 'workqueue_adds_total', 'Keys that were queued.', queue.adds),
    one(counter, 'workqueue_retries_total', 'Keys that were delayed, by backoff or requeueAfter.', queue.retries),
    waiting.family('workqueue_queue_duration_seconds', 'How long keys waited for their run.', labels),
    working.family('workqueue_work_duration_seconds', 'How long runs took.', labels),
    one(gauge, 'workqueue_unfinished_work_seconds', 'Summed age of the runs in progress.', unfinished),
  ];
}
