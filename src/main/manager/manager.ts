import type { ControllerHandle, ManagerHandle } from '../../api/context.ts';
import { type Controller, isController } from '../../api/controller.ts';
import { type Duration, toMilliseconds } from '../../api/duration.ts';
import { ConfigError, KubeloomError } from '../../api/errors.ts';
import type { Logger } from '../../api/logger.ts';
import type { ControllerFactory, Operator } from '../../api/operator.ts';
import { LEADER_SLOT, monotonicNow } from '../../shared/gate.ts';
import { createLogger } from '../../shared/logger.ts';
import { withOnce } from '../../shared/once.ts';
import { type AddedController, NO_SLOT } from '../../shared/pool-messages.ts';
import { within } from '../../shared/within.ts';
import { loadCredentials } from '../credentials/credentials.ts';
import { Coordinator, type Holder } from '../election/coordinator.ts';
import { LogWriter } from '../telemetry/log-writer.ts';
import { type Endpoints, Telemetry } from '../telemetry/telemetry.ts';
import { ControllerSet } from './controller-set.ts';
import { Engine } from './engine.ts';
import { type ManagerOptions, type ManagerSettings, managerSettings } from './options.ts';
import { type Group, type Runnable, Runnables, shuttingDown } from './runnables.ts';
import { settle } from './settle.ts';
import { type ManagerStats, statsOf } from './stats.ts';

type OptionsFor<Config> = undefined extends Config
  ? [options?: ManagerOptions<Config>]
  : [options: ManagerOptions<Config> & { config: Config }];

/** How long aborted runs get to end, and workers to dispose of what their setups made, once there is no time left. */
const LAST_CHANCE_MS = 1000;
const EVENT_FLUSH_MS = 1000;
const FIRST_ATTEMPT_MS = 1000;
const HANDOVER_POLL_MS = 100;

/** Runs an operator. Until `run` it has no thread, socket or timer, and it runs once. */
export class Manager<Config = unknown> implements ManagerHandle {
  /** Resolves once the caches have synced and the workers are up, on a standby too. Rejects if the manager stops first. */
  readonly ready: Promise<void>;
  /** Where `metrics` and `health` are served. It resolves at the very start of `run`. */
  readonly endpoints: Promise<Endpoints>;
  readonly #telemetry: Telemetry;
  readonly #operator: Operator;
  readonly #options: ManagerOptions;
  readonly #settings: ManagerSettings;
  readonly #coordinator: Coordinator | undefined;
  readonly #controllers: ControllerSet;
  readonly #runnables: Runnables;
  readonly #logWriter = new LogWriter();
  readonly #writeLog: (line: string) => void;
  readonly #log: Logger;
  readonly #stopping = new AbortController();
  #settleReady!: { resolve: () => void; reject: (error: unknown) => void };
  #engine: Engine | undefined;
  #election: Promise<void> | undefined;
  #started = false;
  #synced = false;
  #ledRunnables = false;
  #failure: { error: unknown } | undefined;
  /** Resolves with whether all work ended in time. */
  #drained: Promise<boolean> | undefined;

  constructor(operator: Operator<Config>, ...[options = {}]: OptionsFor<NoInfer<Config>>) {
    this.#operator = operator;
    this.#options = options;
    this.#settings = managerSettings(operator, options);
    this.#coordinator = options.leaderElection || options.sharding ? new Coordinator(options) : undefined;
    this.#controllers = new ControllerSet(operator, options.controller ?? {}, this.#settings.workers);
    this.#runnables = new Runnables((runnable, signal, group) => this.#launch(runnable, signal, group), this.#fail);
    this.#writeLog = options.log?.write ?? this.#logWriter.write;
    this.#log = createLogger(this.#settings.logLevel, this.#writeLog);
    this.ready = new Promise((resolve, reject) => (this.#settleReady = { resolve, reject }));
    this.ready.catch(() => {});
    this.#telemetry = new Telemetry({
      settings: this.#settings.telemetry,
      idleTimeout: this.#settings.watch.idleTimeout,
      registry: operator.metrics,
      converts: operator.webhooks.some(({ type }) => type === 'conversion'),
      log: this.#log,
      state: () => ({
        phase: this.#drained ? 'stopping' : this.#synced ? 'running' : 'starting',
        engine: this.#engine,
        controllers: [...this.#controllers.running.values()],
      }),
    });
    this.endpoints = this.#telemetry.endpoints;
  }

  /**
   * Works before, during and after the start, and rejects once shutdown has begun. On a running manager, adding a
   * controller resolves when its caches have synced. A plain controller must be exported by the operator's module.
   */
  add(runnable: Runnable): Promise<void>;
  add(controller: Controller<Config>): Promise<ControllerHandle<undefined>>;
  add<Data>(factory: ControllerFactory<Data>, data: NoInfer<Data>): Promise<ControllerHandle<Data>>;
  async add(what: Runnable | Controller | ControllerFactory, data?: unknown): Promise<ControllerHandle | void> {
    if (this.#stopping.signal.aborted) throw shuttingDown();
    if (isController(what)) return this.#handle(await this.#controllers.add(what, { exported: true }));
    if (what && 'build' in what && !('run' in what))
      return this.#handle(await this.#controllers.addBuilt(what.name, data));
    this.#runnables.add(what as Runnable);
  }

  async running<Data>(factory: ControllerFactory<Data>): Promise<ControllerHandle<Data>[]> {
    return this.#controllers.api.addedControllers(factory.name).map((added) => this.#handle<Data>(added));
  }

  /**
   * For tests. Resolves when the controllers have seen every write made so far, their own included, and no key waits
   * or runs. Retries and `requeueAfter`s count as waiting if they are due within `horizon`, which is 1 s by default.
   */
  async settle({ horizon = '1s' }: { horizon?: Duration } = {}): Promise<void> {
    const ms = toMilliseconds(horizon, 'horizon');
    await this.ready;
    await settle(this.#engine!, this.#controllers.running, ms, this.#stopping.signal);
    if (this.#drained) throw this.#failure?.error ?? shuttingDown();
  }

  stats(): ManagerStats {
    return statsOf(this.#engine, [...this.#controllers.running.values()]);
  }

  /** Resolves after `signal` has aborted and everything has stopped. Rejects with the first failure that stopped it. */
  async run(signal?: AbortSignal): Promise<void> {
    if (this.#started) throw new ConfigError('A Manager runs once. Create another to run again');
    this.#started = true;
    const stopped = new Promise((resolve) => this.#stopping.signal.addEventListener('abort', resolve));
    signal?.addEventListener('abort', this.#stop);
    if (signal?.aborted) this.#stop();
    this.#start().catch(this.#fail);
    await stopped;
    signal?.removeEventListener('abort', this.#stop);

    const deadline = monotonicNow() + this.#settings.shutdownTimeout;
    const clean = await this.#drained;
    await this.#election;
    const remaining = (): number => Math.max(LAST_CHANCE_MS, deadline - monotonicNow());
    if (!(await within(remaining(), this.#runnables.stop('everywhere', shuttingDown())))) this.#timedOut();
    for (const { dispatcher } of this.#controllers.running.values()) dispatcher.stop();
    await this.#engine?.webhooks?.stop(remaining);
    await this.#engine?.stop(clean && this.#synced ? remaining() : LAST_CHANCE_MS);
    await this.#telemetry.stop();
    this.#settleReady.reject(this.#failure?.error ?? shuttingDown());
    if (this.#engine) this.#log.info('Stopped');
    await this.#logWriter.close();
    if (this.#failure) throw this.#failure.error;
  }

  async #start(): Promise<void> {
    const { signal } = this.#stopping;
    const coordinator = this.#coordinator;
    await this.#telemetry.start();
    if (signal.aborted) return;
    const credentials = await loadCredentials(this.#options);
    if (signal.aborted) return;
    const engine = (this.#engine = new Engine({
      operator: this.#operator,
      options: this.#options,
      settings: this.#settings,
      credentials,
      coordinator,
      api: this.#controllers.api,
      log: this.#log,
      writeLog: this.#writeLog,
      observe: this.#telemetry.observe,
      fail: this.#fail,
    }));
    const elect = (): void => {
      const holder = this.#holder(engine);
      const onResponse = engine.requests.count;
      this.#election = coordinator?.run({ credentials, log: this.#log, holder, onResponse }, signal).catch(this.#fail);
    };
    const synced = this.#controllers.start(engine);
    synced.catch(this.#fail);
    if (engine.webhooks) await engine.webhooks.start();
    if (signal.aborted) return;
    if (coordinator && !coordinator.sharded) {
      // Lists that begin after the Lease is won need not be repeated to prove that they are new enough.
      elect();
      await within(FIRST_ATTEMPT_MS, coordinator.firstAttempt);
    }
    if (signal.aborted) return;
    engine.registry.start();
    await synced;
    if (signal.aborted) return;
    // A replica that took shards before its caches were warm would hold up their keys.
    if (coordinator?.sharded) elect();
    this.#synced = true;
    this.#log.info({ workers: this.#settings.workers }, 'Started');
    this.#settleReady.resolve();
    this.#runnables.setOpen('everywhere', true);
    this.#openLeaderGroup(engine);
  }

  #holder(engine: Engine): Holder {
    const give = (slot: number, cause?: 'leadership'): Promise<void> => {
      engine.tenures.delete(slot);
      if (slot === LEADER_SLOT) this.#runnables.setOpen('leader', false);
      // A runnable cannot start twice, so only a new process could lead with it again.
      const fatal = !engine.election!.sharded || this.#ledRunnables;
      const released = this.#controllers.release(slot, cause);
      if (cause && slot === LEADER_SLOT && fatal)
        this.#fail(new KubeloomError('LEADERSHIP_LOST', 'This replica lost its Lease'));
      return released;
    };
    return {
      acquired: (slot) => {
        engine.tenures.set(slot, { epoch: engine.gate.epoch(slot), wonAt: monotonicNow() });
        for (const controller of this.#controllers.running.values()) controller.refresh();
        if (slot === LEADER_SLOT) this.#openLeaderGroup(engine);
      },
      lost: (slot) => void give(slot, 'leadership'),
      drain: async (slot) => {
        const released = give(slot);
        // A handover has no deadline of its own, but gets shutdown's if that begins meanwhile.
        while (!this.#drained && !(await within(HANDOVER_POLL_MS, released)));
        if (this.#drained && !(await this.#drained))
          throw new KubeloomError('SHUTDOWN_TIMEOUT', 'Work is still running');
      },
    };
  }

  #openLeaderGroup(engine: Engine): void {
    const tenure = engine.tenures.get(engine.election ? LEADER_SLOT : NO_SLOT);
    if (this.#synced && tenure) this.#runnables.setOpen('leader', true);
  }

  #launch(runnable: Runnable, signal: AbortSignal, group: Group): Promise<void> | void {
    const engine = this.#engine!;
    const leads = group === 'leader' && engine.election !== undefined;
    this.#ledRunnables ||= leads;
    const context = {
      client: engine.client(runnable.name, leads ? LEADER_SLOT : NO_SLOT),
      log: this.#log.child({ runnable: runnable.name }),
    };
    return withOnce(engine.once, () => runnable.run(signal, context));
  }

  #handle<Data>({ id, name, data }: AddedController): ControllerHandle<Data> {
    return { name, data: data as Data, stop: () => this.#controllers.stop(id) };
  }

  readonly #fail = (error: unknown): void => {
    this.#failure ??= { error };
    this.#stop();
  };

  /** Takes no new work from this very tick. */
  readonly #stop = (): void => {
    if (this.#drained) return;
    let resolveWith!: (clean: Promise<boolean>) => void;
    this.#drained = new Promise((resolve) => (resolveWith = resolve));
    this.#runnables.close();
    if (this.#engine) this.#log.info('Stopping');
    resolveWith(this.#drain());
    this.#stopping.abort();
  };

  async #drain(): Promise<boolean> {
    const work = Promise.all([
      this.#controllers.drain(),
      this.#runnables.stop('leader', this.#failure?.error ?? shuttingDown()),
    ]);
    if (await within(this.#settings.shutdownTimeout, work)) {
      // Events need the Lease, which is released next.
      this.#engine?.pool.readNotices();
      if (this.#engine) await within(EVENT_FLUSH_MS, this.#engine.events.flush());
      return true;
    }
    this.#timedOut();
    for (const { dispatcher } of this.#controllers.running.values()) dispatcher.abortAll('shutdown');
    return within(LAST_CHANCE_MS, work);
  }

  #timedOut(): void {
    const controllers = [...this.#controllers.running.values()].filter(({ dispatcher }) => dispatcher.inFlight > 0);
    const names = [
      ...controllers.map(({ registration }) => `controller '${registration.definition.name}'`),
      ...this.#runnables.stuck().map((name) => `runnable '${name}'`),
    ];
    const message = `Shutdown gave up after ${this.#settings.shutdownTimeout} ms on ${names.join(', ') || 'a source'}`;
    this.#failure ??= { error: new KubeloomError('SHUTDOWN_TIMEOUT', message) };
  }
}
