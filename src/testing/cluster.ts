import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { cp, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { toMilliseconds, type Duration } from '../api/duration.ts';
import { ConfigError, KubeloomError, messageOf } from '../api/errors.ts';
import { adminRequest, kubeconfigFor, waitUntil, type ClusterAccess } from './admin.ts';
import { installCrd, type CrdSource } from './crds.ts';
import { controlPlaneFolder, programIn } from './install.ts';
import { Sandbox, type Program } from './sandbox.ts';

export interface ClusterOptions {
  /** Runs the garbage collector and the namespace controller. By default they run if kube-controller-manager is there. */
  garbageCollector?: boolean;
  /** Installed, and served, before `startCluster` resolves. */
  crds?: readonly CrdSource[];
  /** `true` makes sure that the server serves streaming lists, `false` that it refuses them. By default etcd decides. */
  streamingLists?: boolean;
  /** Added after kubeloom's own flags, so they win. */
  apiServerArgs?: readonly string[];
  /** How long the API server, and each CRD, may take to be ready. 2 minutes by default. */
  timeout?: Duration;
}

export interface Cluster extends ClusterAccess, AsyncDisposable {
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  /** Whether the garbage collector runs. */
  readonly garbageCollector: boolean;
  /** Resolves once the kinds are served. The garbage collector is restarted, as it is slow to notice new ones. */
  installCrds(crds: readonly CrdSource[]): Promise<void>;
  /** Kills the API server, awaits `whileDown`, and starts it on the same address with the same data. */
  restartApiServer(whileDown?: () => unknown): Promise<void>;
  /** Copies etcd's data. Restoring it takes objects and resourceVersions back. Both restart the API server. */
  backup(): Promise<{ restore(): Promise<void> }>;
  /** Ends every process and removes every file. It may be called more than once. */
  stop(): Promise<void>;
}

const HOST = '127.0.0.1';
const PORT_TRIES = 3;

async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, HOST));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

/** The watch cache needs etcd's progress notifications to serve a streaming list; they work from 3.4.31 and 3.5.13. */
function notifiesProgress(etcdVersion: string): boolean {
  const [minor, patch] = (/ 3\.(\d+)\.(\d+)/.exec(etcdVersion) ?? []).slice(1).map(Number);
  return minor > 5 || (minor === 5 && patch >= 13) || (minor === 4 && patch >= 31);
}

class ControlPlane implements Cluster {
  readonly server: string;
  readonly token = randomBytes(24).toString('hex');
  readonly kubeconfig: string;
  readonly garbageCollector: boolean;
  ca = '';
  readonly #sandbox: Sandbox;
  readonly #programs: string;
  readonly #ports: number[];
  readonly #timeout: number;
  readonly #extraArgs: string[] = [];
  #etcd!: Program;
  #apiServer!: Program;
  #controllers: Program | undefined;
  #backups = 0;
  #lastRestart: Promise<unknown> = Promise.resolve();

  constructor(sandbox: Sandbox, programs: string, ports: number[], garbageCollector: boolean, timeout: number) {
    this.#sandbox = sandbox;
    this.#programs = programs;
    this.#ports = ports;
    this.#timeout = timeout;
    this.server = `https://${HOST}:${ports[0]}`;
    this.kubeconfig = this.#file('kubeconfig');
    this.garbageCollector = garbageCollector;
  }

  async start({ streamingLists, apiServerArgs = [], crds = [] }: ClusterOptions): Promise<void> {
    this.#startEtcd();
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    await writeFile(this.#file('accounts.key'), privateKey.export({ type: 'sec1', format: 'pem' }));
    await writeFile(this.#file('tokens.csv'), `${this.token},admin,admin,system:masters\n`);
    if (streamingLists !== undefined) this.#extraArgs.push(`--feature-gates=WatchList=${streamingLists}`);
    if (streamingLists) {
      const version = await this.#sandbox.run(programIn(this.#programs, 'etcd'), ['--version']);
      if (!notifiesProgress(version)) this.#extraArgs.push('--watch-cache=false');
    }
    this.#extraArgs.push(...apiServerArgs);
    await this.#startApiServer();
    await writeFile(this.kubeconfig, kubeconfigFor(this), { mode: 0o600 });
    await this.installCrds(crds);
  }

  async installCrds(crds: readonly CrdSource[]): Promise<void> {
    await Promise.all(crds.map((crd) => installCrd(this, crd, this.#timeout)));
    if (!this.garbageCollector) return;
    void this.#controllers?.stop();
    this.#controllers = this.#start('kube-controller-manager', [
      `--kubeconfig=${this.kubeconfig}`,
      '--controllers=garbage-collector-controller,namespace-controller',
      '--leader-elect=false',
      '--secure-port=0',
      `--bind-address=${HOST}`,
      '--kube-api-qps=500',
      '--kube-api-burst=500',
    ]);
  }

  restartApiServer(whileDown?: () => unknown): Promise<void> {
    // One at a time: two API servers cannot share the port.
    const restart = this.#lastRestart.then(async () => {
      await this.#apiServer.stop();
      try {
        await whileDown?.();
      } finally {
        await this.#startApiServer();
      }
    });
    this.#lastRestart = restart.catch(() => {});
    return restart;
  }

  async backup(): Promise<{ restore(): Promise<void> }> {
    const copy = (from: string, to: string): Promise<void> =>
      this.restartApiServer(async () => {
        await this.#etcd.stop('SIGTERM');
        await rm(this.#file(to), { recursive: true, force: true });
        await cp(this.#file(from), this.#file(to), { recursive: true });
        this.#startEtcd();
      });
    const name = `backup-${++this.#backups}`;
    await copy('etcd', name);
    return { restore: () => copy(name, 'etcd').then(() => this.installCrds([])) };
  }

  stop(): Promise<void> {
    return this.#sandbox.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  #file(name: string): string {
    return join(this.#sandbox.folder, name);
  }

  #start(name: string, args: string[]): Program {
    return this.#sandbox.start(programIn(this.#programs, name), args);
  }

  #startEtcd(): void {
    const [, client, peer] = this.#ports.map((port) => `http://${HOST}:${port}`);
    this.#etcd = this.#start('etcd', [
      `--data-dir=${this.#file('etcd')}`,
      `--listen-client-urls=${client}`,
      `--advertise-client-urls=${client}`,
      `--listen-peer-urls=${peer}`,
      `--initial-advertise-peer-urls=${peer}`,
      `--initial-cluster=default=${peer}`,
      '--unsafe-no-fsync',
    ]);
  }

  async #startApiServer(): Promise<void> {
    this.#apiServer = this.#start('kube-apiserver', [
      `--etcd-servers=http://${HOST}:${this.#ports[1]}`,
      `--bind-address=${HOST}`,
      `--advertise-address=${HOST}`,
      `--secure-port=${this.#ports[0]}`,
      '--endpoint-reconciler-type=none',
      `--cert-dir=${this.#file('certs')}`,
      `--token-auth-file=${this.#file('tokens.csv')}`,
      '--authorization-mode=RBAC',
      `--service-account-key-file=${this.#file('accounts.key')}`,
      `--service-account-signing-key-file=${this.#file('accounts.key')}`,
      '--service-account-issuer=https://kubernetes.default.svc',
      '--service-cluster-ip-range=10.0.0.0/16',
      '--disable-admission-plugins=ServiceAccount',
      ...this.#extraArgs,
    ]);
    const giveUp = new AbortController();
    const timer = setTimeout(() => giveUp.abort(), this.#timeout);
    const died = [this.#etcd, this.#apiServer].map(async ({ name, exited }) => {
      const { output } = await exited;
      throw new KubeloomError('CLUSTER_FAILED', `${name} exited before the cluster was ready:\n${output.trim()}`);
    });
    const ready = waitUntil('the API server', giveUp.signal, async () => {
      this.ca = await readFile(this.#file('certs/apiserver.crt'), 'utf8');
      await adminRequest(this, 'GET', '/readyz');
      await adminRequest(this, 'GET', '/api/v1/namespaces/default');
    });
    await Promise.race([ready, ...died]).finally(() => {
      clearTimeout(timer);
      giveUp.abort();
    });
  }
}

/** Starts etcd, kube-apiserver and, where present, the garbage collector, on loopback. None outlives this process. */
export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  const timeout = toMilliseconds(options.timeout ?? '2m', 'timeout');
  const programs = await controlPlaneFolder();
  const hasControllers = existsSync(programIn(programs, 'kube-controller-manager'));
  if (options.garbageCollector && !hasControllers) {
    throw new ConfigError(`garbageCollector needs kube-controller-manager, which is not in ${programs}`);
  }
  for (let tries = 1; ; tries++) {
    const sandbox = await Sandbox.create(tmpdir());
    try {
      const collects = options.garbageCollector ?? hasControllers;
      const cluster = new ControlPlane(sandbox, programs, await freePorts(3), collects, timeout);
      await cluster.start(options);
      return cluster;
    } catch (error) {
      await sandbox.close();
      // Another process can take a port between our finding it free and the program's binding it.
      if (tries === PORT_TRIES || !messageOf(error).includes('address already in use')) throw error;
    }
  }
}
