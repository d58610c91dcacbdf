import type { KubeClient } from '../api/client.ts';
import type { Duration } from '../api/duration.ts';
import { ConfigError } from '../api/errors.ts';
import { operatorResources } from '../api/operator-resources.ts';
import { isOperator, type Operator } from '../api/operator.ts';
import { isDefinedResource } from '../api/resource.ts';
import { createClient, type StandaloneClient } from '../main/credentials/create-client.ts';
import { Manager } from '../main/manager/manager.ts';
import type { ManagerOptions } from '../main/manager/options.ts';
import { type Cluster, startCluster } from './cluster.ts';
import type { CrdSource } from './crds.ts';
import { bindToTest, type TestContext } from './test-hooks.ts';

type TestCluster = Pick<Cluster, 'kubeconfig' | 'installCrds'>;

export interface TestOperatorOptions<Config = unknown> extends ManagerOptions<Config> {
  /** The running test. Needed under node:test, and in vitest's concurrent tests. */
  test?: TestContext;
  /** One to share, in place of a new one. The operator then watches only its own namespace, unless `namespaces` is set. */
  cluster?: TestCluster;
  /** To install beside those of the kinds that the operator declares with a schema. */
  crds?: readonly CrdSource[];
}

export interface LogLine {
  level: string;
  msg?: string;
  [field: string]: unknown;
}

/** Its functions need no `this`, so it can be destructured. */
export interface OperatorUnderTest<Config = unknown> extends AsyncDisposable {
  /** An administrator's. Calls that give no namespace use `namespace`, apart from lists. */
  readonly client: KubeClient;
  /** A new one, for this test. */
  readonly namespace: string;
  readonly kubeconfig: string;
  /** What every thread has logged so far. */
  readonly logs: readonly LogLine[];
  /** The present one: `restart` replaces it. */
  readonly manager: Manager<Config>;
  /** Resolves when the operator has seen every write so far and has nothing to do within `horizon`, 1 s by default. */
  readonly settle: (options?: { horizon?: Duration }) => Promise<void>;
  /** Shuts the operator down, awaits `whileDown`, and starts a new one that remembers nothing. */
  readonly restart: (whileDown?: () => unknown) => Promise<void>;
  /** Stops everything that was started. Rejects if the manager failed. */
  readonly stop: () => Promise<void>;
}

type OptionsFor<Config> = undefined extends Config
  ? [options?: TestOperatorOptions<Config>]
  : [options: TestOperatorOptions<Config> & { config: Config }];

const SHOWN_LINES = 100;
const NAMESPACE = { apiVersion: 'v1', kind: 'Namespace' };

class Harness<Config> implements OperatorUnderTest<Config> {
  readonly namespace = `test-${crypto.randomUUID().slice(0, 8)}`;
  readonly logs: LogLine[] = [];
  client!: StandaloneClient;
  kubeconfig!: string;
  manager!: Manager<Config>;
  readonly #operator: Operator<Config>;
  readonly #options: TestOperatorOptions<Config>;
  #ownCluster: Cluster | undefined;
  #stopManager: (() => Promise<void>) | undefined;
  #starting: Promise<void> | undefined;
  #stopping: Promise<void> | undefined;

  constructor(operator: Operator<Config>, options: TestOperatorOptions<Config>) {
    this.#operator = operator;
    this.#options = options;
  }

  readonly settle: OperatorUnderTest['settle'] = (options) => this.manager.settle(options);

  readonly restart = async (whileDown?: () => unknown): Promise<void> => {
    await this.#stopManager?.();
    await whileDown?.();
    await this.#runManager();
  };

  readonly stop = (): Promise<void> => (this.#stopping ??= this.#stop());

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  async start(): Promise<void> {
    await (this.#starting = this.#prepare());
    await this.#runManager();
  }

  report(): string[] {
    const shown = this.logs.slice(-SHOWN_LINES);
    const title = `The operator's log (the last ${shown.length} of ${this.logs.length} lines):`;
    return [title, ...shown.map((line) => JSON.stringify(line))];
  }

  async #prepare(): Promise<void> {
    const { cluster: shared, crds: more = [] } = this.#options;
    const crds = [...operatorResources(this.#operator, more), ...more.filter((crd) => !isDefinedResource(crd))];
    const cluster = shared ?? (this.#ownCluster = await startCluster({ crds }));
    if (shared && crds.length > 0) await shared.installCrds(crds);
    this.kubeconfig = cluster.kubeconfig;
    this.client = await createClient({ kubeConfig: this.kubeconfig, namespace: this.namespace, fieldManager: 'test' });
    await this.client.create(NAMESPACE, { metadata: { name: this.namespace } });
  }

  async #runManager(): Promise<void> {
    // A test that timed out has been stopped, and its code may still be going on.
    if (this.#stopping) throw new ConfigError('The operator under test has been stopped');
    const { test: _test, crds: _crds, cluster, log, ...given } = this.#options;
    const write = (line: string): void => {
      this.logs.push(JSON.parse(line) as LogLine);
      log?.write?.(line);
    };
    const options: ManagerOptions<Config> = {
      kubeConfig: this.kubeconfig,
      workers: 2,
      namespaces: cluster && [this.namespace],
      webhooks: { local: true },
      shutdownTimeout: '5s',
      ...given,
      log: { level: log?.level ?? 'debug', write },
    };
    this.manager = new Manager(this.#operator, options as never);
    const abort = new AbortController();
    const running = this.manager.run(abort.signal);
    running.catch(() => {});
    await this.#whenReady(() => (abort.abort(), running));
  }

  /** A failure to start is reported here, and so not again by `stop`. */
  async #whenReady(stopManager: () => Promise<void>): Promise<void> {
    this.#stopManager = stopManager;
    try {
      await this.manager.ready;
    } catch (error) {
      this.#stopManager = undefined;
      throw error;
    }
  }

  async #stop(): Promise<void> {
    await Promise.allSettled([this.#starting]);
    try {
      await this.#stopManager?.();
    } finally {
      await this.client?.close();
      await this.#ownCluster?.stop();
    }
  }
}

/**
 * Runs an operator, with real workers, on a local control plane that has its CRDs. In a test it stops when the test
 * ends, and prints its log if the test fails.
 */
export async function testOperator<Config>(
  operator: Operator<Config>,
  ...[options = {}]: OptionsFor<NoInfer<Config>>
): Promise<OperatorUnderTest<Config>> {
  if (!isOperator(operator)) throw new ConfigError('testOperator takes the result of defineOperator first');
  const harness = new Harness<Config>(operator, options);
  await bindToTest(options.test, harness.stop, () => harness.report());
  try {
    await harness.start();
  } catch (error) {
    await harness.stop();
    throw error;
  }
  return harness;
}
