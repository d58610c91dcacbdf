import type { Logger } from '../../api/logger.ts';
import type { MetricsRegistry } from '../../api/metrics.ts';
import type { Engine } from '../manager/engine.ts';
import type { RunningController } from '../manager/running-controller.ts';
import { ControllerMetrics } from './controller-metrics.ts';
import { type Answer, Endpoint } from './endpoint.ts';
import { EngineMetrics } from './engine-metrics.ts';
import { CONTENT_TYPE, formatFamilies } from './exposition.ts';
import { Liveness, type Phase, readinessProblems } from './health.ts';
import type { TelemetrySettings } from './options.ts';
import { UserMetrics } from './user-metrics.ts';

/** Origins such as `http://127.0.0.1:8080`, for the options that were given. */
export interface Endpoints {
  metrics?: string;
  health?: string;
}

/** The manager, as its endpoints see it. */
interface Observed {
  settings: TelemetrySettings;
  idleTimeout: number;
  registry: MetricsRegistry | undefined;
  /** Whether the operator has a conversion webhook. */
  converts: boolean;
  log: Logger;
  state(): { phase: Phase; engine: Engine | undefined; controllers: RunningController[] };
}

const verdict = (problems: string[]): Answer =>
  problems.length === 0 ? { status: 200, body: 'ok\n' } : { status: 503, body: `${problems.join('\n')}\n` };

/** Serves /metrics, /readyz and /healthz. It has no socket or timer before `start`, nor without those options. */
export class Telemetry {
  readonly endpoints: Promise<Endpoints>;
  readonly #observed: Observed;
  readonly #controllerMetrics = new ControllerMetrics();
  readonly #userMetrics: UserMetrics | undefined;
  /** By host and port. */
  readonly #servers = new Map<string, { endpoint: Endpoint; origin: Promise<string> }>();
  #engineMetrics: EngineMetrics | undefined;
  #resolve!: (endpoints: Promise<Endpoints>) => void;

  constructor(observed: Observed) {
    this.#observed = observed;
    this.#userMetrics = observed.registry && new UserMetrics(observed.registry, observed.log);
    this.endpoints = new Promise((resolve) => (this.#resolve = resolve));
    this.endpoints.catch(() => {});
  }

  readonly observe = (controller: RunningController): void => {
    if (this.#observed.settings.metrics) this.#controllerMetrics.observe(controller);
  };

  start(): Promise<Endpoints> {
    this.#resolve(this.#listen());
    return this.endpoints;
  }

  /** Call `start` first. */
  async stop(): Promise<void> {
    this.#engineMetrics?.stop();
    for (const { endpoint, origin } of this.#servers.values()) {
      await Promise.allSettled([origin]);
      await endpoint.close();
    }
  }

  async #listen(): Promise<Endpoints> {
    const { settings, log } = this.#observed;
    if (!settings.metrics && !settings.health) return {};
    if (settings.metrics) this.#engineMetrics = new EngineMetrics();
    const liveness = new Liveness(settings.stuckAfter);
    const [metrics, health] = await Promise.all([
      this.#serve('metrics', { '/metrics': () => this.#scrape() }),
      this.#serve('health', {
        '/healthz': () => verdict(liveness.problems(this.#current().controllers)),
        '/readyz': () => verdict(this.#notReady()),
      }),
    ]);
    log.info({ metrics, health }, 'Listening');
    return { metrics, health };
  }

  #serve(what: keyof Endpoints, routes: Record<string, () => Answer | Promise<Answer>>): Promise<string> | undefined {
    const address = this.#observed.settings[what];
    if (!address) return undefined;
    const id = `${address.host} ${address.port}`;
    if (!this.#servers.has(id)) {
      const endpoint = new Endpoint();
      this.#servers.set(id, { endpoint, origin: endpoint.listen(what, address) });
    }
    const { endpoint, origin } = this.#servers.get(id)!;
    for (const [path, route] of Object.entries(routes)) endpoint.routes.set(path, route);
    return origin;
  }

  #notReady(): string[] {
    const { converts, idleTimeout } = this.#observed;
    const { phase, engine, controllers } = this.#observed.state();
    // A Service routes only to ready Pods, and the caches' own lists may need the conversion.
    if (converts && phase !== 'stopping' && engine?.webhooks?.port !== undefined) return [];
    return readinessProblems(phase, controllers, idleTimeout);
  }

  /** A run that succeeds need not wake the main thread, so outcomes may be waiting. */
  #current(): ReturnType<Observed['state']> {
    const state = this.#observed.state();
    state.engine?.pool.pump();
    return state;
  }

  async #scrape(): Promise<Answer> {
    const users = (await this.#userMetrics?.collect(this.#observed.state().engine)) ?? [];
    const { engine, controllers } = this.#current();
    const ours = [
      ...this.#controllerMetrics.collect(controllers),
      ...this.#engineMetrics!.collect(engine),
      ...(engine?.webhooks?.metrics.collect() ?? []),
    ];
    const taken = new Set(ours.map(({ name }) => name));
    const body = formatFamilies([...ours, ...users.filter(({ name }) => !taken.has(name))]);
    return { status: 200, type: CONTENT_TYPE, body };
  }
}
