import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import type { ClusterAccess } from '../../src/testing/admin.ts';
import { startFaultProxy } from '../../test/support/fault-proxy.ts';
import { readHistory, type Entry } from './history.ts';
import { Replica } from './replica.ts';

/** Inside the package, so that the compiled files can import it by name. */
const BUILT = join(import.meta.dirname, '../.build');

export const ELECTION_ID = 'soak';

/** In milliseconds. `shards` is 0 for a single leader. */
export interface Election {
  shards: number;
  leaseDuration: number;
  renewDeadline: number;
  retryPeriod: number;
}

export interface FleetOptions {
  cluster: ClusterAccess & { kubeconfig: string };
  namespace: string;
  /** Gets the history and the replicas' logs. */
  folder: string;
  /** Keeps each proxy's list of requests. */
  recordRequests?: boolean;
  /** The source of another operator to run in place of the soak's. */
  operator?: string;
  nodeArgs?: string[];
  leaderRunnable?: boolean;
}

/** Replicas of the soak's operator in one namespace, with one history. */
export class Fleet {
  readonly replicas: Replica[] = [];
  readonly file: string;
  readonly #options: FleetOptions;
  readonly #built = join(BUILT, crypto.randomUUID());
  readonly #elections = new Map<string, Election>();

  constructor(options: FleetOptions) {
    this.#options = options;
    this.file = join(options.folder, 'history');
    writeFileSync(this.file, '');
    // Compiled ahead, so that no loader's threads and memory count as the operator's.
    buildSync({
      entryPoints: {
        main: join(import.meta.dirname, 'main.ts'),
        operator: options.operator ?? join(import.meta.dirname, 'operator.ts'),
      },
      outdir: this.#built,
      bundle: true,
      format: 'esm',
      platform: 'node',
      packages: 'external',
    });
  }

  get running(): Replica[] {
    return this.replicas.filter(({ running }) => running);
  }

  history(): Entry[] {
    return readHistory(this.file);
  }

  electionOf = (replica: string): Election => this.#elections.get(replica)!;

  async add(settings: Election, more: object = {}): Promise<Replica> {
    const { cluster, namespace, recordRequests = false, nodeArgs = [], leaderRunnable = false } = this.#options;
    const { shards, ...times } = settings;
    const name = `r${this.#elections.size + 1}`;
    this.#elections.set(name, settings);
    const proxy = await startFaultProxy(cluster, { record: recordRequests });
    const election = { id: ELECTION_ID, namespace, identity: name, ...times };
    const mode = shards > 0 ? { sharding: { ...election, shards } } : { leaderElection: election };
    const manager = { workers: 2, namespaces: [namespace], ...mode, ...more };
    const replica = new Replica(
      [...nodeArgs, join(this.#built, 'main.js')],
      { name, history: this.file, manager, leaderRunnable },
      proxy,
    );
    this.replicas.push(replica);
    return replica;
  }

  async stop(): Promise<void> {
    await Promise.all(this.replicas.map((replica) => replica.end('SIGKILL').then(() => replica.proxy.stop())));
    rmSync(this.#built, { recursive: true, force: true });
  }
}
