import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir, totalmem } from 'node:os';
import { join, resolve } from 'node:path';
import { METRICS, summarise, type Metric, type Row, type Sample } from './rows.ts';
import { MissingTool } from './toolchains.ts';

/** One run. It checks its own result and throws if that is wrong. */
export type Run = () => Promise<Sample>;

/** Builds or finds a peer, untimed. Throwing `MissingTool` skips the peer. */
export type Peer = () => Promise<{ version?: string; run: Run }>;

export interface Comparison {
  workload: string;
  /** The input in a few words, such as `50,000 objects`. */
  size: string;
  ours: Run;
  peers?: Record<string, Peer>;
  /** Units of the metrics other than wall, cpu, memory, p99 and reconciles. */
  metrics?: Record<string, Metric>;
  /** Caps `--runs` for every side. */
  maxRuns?: number;
}

export type Workload = (bench: Bench) => Promise<void>;

export interface BenchOptions {
  runs: number;
  scale: number;
  /** Absent for all peers. */
  peers?: string[];
  /** The folder for CPU profiles. */
  profile?: string;
  onRow(row: Row): void;
}

/** What one workload is handed. */
export class Bench {
  readonly #options: BenchOptions;
  readonly #cleanups: (() => unknown)[] = [];

  constructor(options: BenchOptions) {
    this.#options = options;
  }

  /** A size at the chosen `--scale`. */
  scaled(size: number): number {
    return Math.max(1, Math.round(size * this.#options.scale));
  }

  wants(peer: string): boolean {
    return this.#options.peers?.includes(peer) ?? true;
  }

  /** The command that runs a script of kubeloom's side. Under `--profile`, each of its threads writes a profile. */
  node(label: string, ...args: string[]): string[] {
    const { profile } = this.#options;
    const flags = profile ? ['--cpu-prof', `--cpu-prof-dir=${resolve(profile, label)}`] : [];
    return [process.execPath, ...flags, ...args];
  }

  /** Progress, on stderr. */
  note(message: string): void {
    console.error(`# ${message}`);
  }

  /** Runs when the workload ends, however it ends; last registered, first run. */
  defer(cleanup: () => unknown): void {
    this.#cleanups.push(cleanup);
  }

  /** A folder that is removed when the workload ends. */
  tempDir(): string {
    const dir = mkdtempSync(join(tmpdir(), 'kubeloom-bench-'));
    this.defer(() => rmSync(dir, { recursive: true, force: true }));
    return dir;
  }

  /** Runs kubeloom and each peer in turn, so that drift in the machine's speed falls on all alike, and reports. */
  async compare({ workload, size, ours, peers = {}, metrics, maxRuns = Infinity }: Comparison): Promise<Row[]> {
    const others = await this.#prepare(workload, peers);
    const runs = Math.min(this.#options.runs, maxRuns);
    this.note(`${workload}: ${size}; ${runs} x ${['kubeloom', ...others.map(({ name }) => name)].join(', ')}`);
    const mine: Sample[] = [];
    for (let round = 0; round < runs; round++) {
      for (const { name, run, samples } of [{ name: 'kubeloom', run: ours, samples: mine }, ...others]) {
        try {
          samples.push(await run());
        } catch (cause) {
          throw new Error(`${name} failed on ${workload}`, { cause });
        }
      }
    }
    const rows = summarise({
      workload,
      size,
      metrics: { ...METRICS, ...metrics },
      ours: mine,
      peers: others,
      node: process.versions.node,
      machine: `${availableParallelism()} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB`,
    });
    for (const row of rows) this.#options.onRow(row);
    return rows;
  }

  async close(): Promise<void> {
    const cleanup = this.#cleanups.pop();
    if (cleanup)
      await Promise.resolve()
        .then(cleanup)
        .finally(() => this.close());
  }

  async #prepare(workload: string, peers: Record<string, Peer>) {
    const prepared = [];
    for (const [name, peer] of Object.entries(peers)) {
      if (!this.wants(name)) continue;
      try {
        const { version = null, run } = await peer();
        prepared.push({ name, version, run, samples: [] as Sample[] });
      } catch (error) {
        if (!(error instanceof MissingTool)) throw error;
        this.note(`${workload}: skipping ${name}: ${error.message}`);
      }
    }
    return prepared;
  }
}
