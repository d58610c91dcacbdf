import type { MetricFamily } from '../../api/metrics.ts';
import { counter, gauge, sumFamilies } from './exposition.ts';
import { Histogram } from './histogram.ts';

const BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];

type Respond<Reply> = (reply: Reply) => void;

/** Under controller-runtime's names, in which `webhook` is the path. */
export class WebhookMetrics {
  readonly #hooks: { path: string; open: number; latency: Histogram; byCode: Record<number, number> }[];

  constructor(webhooks: readonly { path: string }[]) {
    this.#hooks = webhooks.map(({ path }) => ({
      path,
      open: 0,
      latency: new Histogram(BUCKETS),
      byCode: { 200: 0, 500: 0 },
    }));
  }

  /** Counts a request from now until the result is called. */
  track<Reply extends { status: number }>(webhook: number, respond: Respond<Reply>): Respond<Reply> {
    const hook = this.#hooks[webhook];
    const startedAt = performance.now();
    hook.open++;
    return (reply) => {
      hook.open--;
      hook.latency.observe((performance.now() - startedAt) / 1000);
      hook.byCode[reply.status] = (hook.byCode[reply.status] ?? 0) + 1;
      respond(reply);
    };
  }

  collect(): MetricFamily[] {
    const families = this.#hooks.flatMap(({ path, open, latency, byCode }) => {
      const labels = { webhook: path };
      const answered = Object.entries(byCode).map(([code, value]) => ({ labels: { ...labels, code }, value }));
      return [
        counter('controller_runtime_webhook_requests_total', 'Reviews answered, by HTTP status.', answered),
        gauge('controller_runtime_webhook_requests_in_flight', 'Reviews in progress.', [{ labels, value: open }]),
        latency.family('controller_runtime_webhook_latency_seconds', 'How long reviews took.', labels),
      ];
    });
    return sumFamilies(families);
  }
}
