import type { KubeClient } from '../../api/client.ts';
import type { Logger } from '../../api/logger.ts';
import { type Operator, operatorOutline } from '../../api/operator.ts';
import { Client } from '../../client/client.ts';
import type { Connection } from '../../client/connection.ts';
import { Discovery } from '../../client/discovery.ts';
import { Transport } from '../../client/transport.ts';
import { warningLogger } from '../../client/warnings.ts';
import { Bells } from '../../shared/bells.ts';
import { Gate } from '../../shared/gate.ts';
import { HeapWriter } from '../../shared/heap-writer.ts';
import { createOnceMemory, OnceScope } from '../../shared/once.ts';
import { type MainApi, type ManagerApi, NO_SLOT, type ThreadSettings } from '../../shared/pool-messages.ts';
import { RequestCounts } from '../../shared/request-counts.ts';
import { checkGate } from '../../shared/write-check.ts';
import type { Credentials } from '../credentials/credentials.ts';
import type { Coordinator } from '../election/coordinator.ts';
import { Burst } from '../informer/burst.ts';
import { InformerRegistry } from '../informer/registry.ts';
import { inlineHost, threadHost } from '../pool/host.ts';
import { WorkerPool } from '../pool/worker-pool.ts';
import { EventWriter } from '../telemetry/event-writer.ts';
import { Webhooks } from '../webhook/webhooks.ts';
import type { ManagerOptions, ManagerSettings } from './options.ts';
import type { ControllerEnvironment, RunningController, Tenure } from './running-controller.ts';

export interface EngineOptions {
  operator: Operator;
  options: ManagerOptions;
  settings: ManagerSettings;
  credentials: Credentials;
  coordinator: Coordinator | undefined;
  api: ManagerApi;
  log: Logger;
  writeLog: (line: string) => void;
  /** Gets each controller before its first run. */
  observe: (controller: RunningController) => void;
  fail: (error: unknown) => void;
}

/** What a running manager's controllers share: the connection, the heap, the informers and the pool. */
export class Engine implements ControllerEnvironment {
  readonly heap: HeapWriter;
  readonly burst: Burst = new Burst();
  readonly gate: Gate;
  readonly once: OnceScope;
  readonly registry: InformerRegistry;
  readonly pool: WorkerPool;
  readonly webhooks: Webhooks | undefined;
  readonly log: Logger;
  readonly election: Coordinator | undefined;
  readonly tenures: Map<number, Tenure> = new Map([[NO_SLOT, { epoch: 1, wonAt: -Infinity }]]);
  readonly fail: (error: unknown) => void;
  readonly credentials: Credentials;
  readonly requests: RequestCounts;
  readonly events: EventWriter;
  readonly observe: EngineOptions['observe'];
  readonly #transport: Transport;
  readonly #discovery: Discovery;

  constructor(given: EngineOptions) {
    const { operator, options, settings, credentials, coordinator, api, log, writeLog, fail } = given;
    const { workers, firstWorkers, rateLimit, requestTimeout, logLevel } = settings;
    const places = Math.max(1, workers);
    const once = createOnceMemory();
    const bells = Bells.create(places);
    const heap = (this.heap = new HeapWriter(settings.maxCacheBytes, places));
    this.requests = RequestCounts.create(places);
    this.observe = given.observe;
    this.log = log;
    this.fail = fail;
    this.credentials = credentials;
    this.election = coordinator;
    this.gate = coordinator?.gate ?? Gate.create(1);
    this.events = new EventWriter({ source: credentials, onResponse: this.requests.count }, this.gate, log);
    this.once = new OnceScope(once);
    const transport = (this.#transport = new Transport({
      source: credentials,
      timeout: requestTimeout,
      onResponse: this.requests.count,
      onWarning: warningLogger(log),
      rateLimit,
    }));
    const discovery = (this.#discovery = new Discovery(transport, this.once));
    this.registry = new InformerRegistry(
      { heap, burst: this.burst, transport, discovery, settings: settings.watch, log, fail },
      options.namespaces,
    );
    const threadSettings: ThreadSettings = {
      url: operator.url,
      outline: operatorOutline(operator),
      config: options.config,
      logLevel,
      requestTimeout,
      namespace: credentials.namespace,
      rateLimit: rateLimit?.buffer,
      requestCounts: this.requests.buffer,
      once,
    };
    const connection: MainApi['connection'] = (rejected) =>
      rejected ? credentials.refresh(rejected as Connection) : credentials.get();
    this.webhooks =
      settings.webhooks &&
      new Webhooks({
        options: settings.webhooks,
        webhooks: operator.webhooks,
        settings: threadSettings,
        inline: workers === 0 ? operator : undefined,
        client: this.client('kubeloom'),
        credentials,
        connection,
        log,
        writeLog,
      });
    this.pool = new WorkerPool({
      createHost: () =>
        workers === 0
          ? inlineHost(operator, this.once)
          : threadHost(firstWorkers, workers, (error) => log.error({ err: error }, 'A worker failed between tasks')),
      firstSize: firstWorkers,
      settings: { ...threadSettings, heap: heap.buffer, bells: bells.buffer, gate: this.gate.buffer },
      api: { ...api, connection },
      heap,
      bells,
      log,
      writeLog,
      recordEvent: this.events.record,
    });
  }

  /** A client for the main thread, whose writes pass only during the slot's present tenure. */
  client(fieldManager: string, slot: number = NO_SLOT): KubeClient {
    const epoch = this.tenures.get(slot)?.epoch ?? 0;
    const { namespace } = this.credentials;
    return new Client(this.#transport, this.#discovery, {
      namespace,
      fieldManager,
      beforeWrite: () => checkGate(this.gate, slot, epoch),
    });
  }

  /** `patience` is how long workers get to dispose of what their setups made. */
  async stop(patience: number): Promise<void> {
    await this.pool.stop(patience);
    await Promise.all([this.registry.stop(), this.#transport.close(), this.events.close()]);
  }
}
