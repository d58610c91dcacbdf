import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import type { FaultProxy, ProxiedRequest } from '../../test/support/fault-proxy.ts';
import { now, record, type Happening } from './history.ts';
import { MADE_AT, type ReplicaSettings } from './task.ts';

const OBJECT_PATH = /\/namespaces\/([^/]+)\/(?:tasks|configmaps|secrets)(?:\/([^/]+))?/;

interface StoredLease {
  kind: string;
  metadata: { name: string; resourceVersion: string };
  spec: { holderIdentity?: string };
}

/** One process of the operator, behind a proxy of its own that records its writes. */
export class Replica {
  readonly name: string;
  readonly proxy: FaultProxy;
  /** The exit code, or the signal. */
  readonly exited: Promise<number | string>;
  running = true;
  /** Whether its last write of the leader's Lease made or kept it the holder. */
  leads = false;
  /** The end of what it printed. All of it is in a file beside the history. */
  output = '';
  readonly #history: string;
  readonly #child: ChildProcessWithoutNullStreams;
  #toldToEnd = false;

  /** `command` is Node's arguments. */
  constructor(command: string[], settings: ReplicaSettings, proxy: FaultProxy) {
    this.name = settings.name;
    this.proxy = proxy;
    this.#history = settings.history;
    proxy.observe((request) => this.#observe(request));
    const env = { ...process.env, KUBECONFIG: proxy.kubeconfig, SOAK_REPLICA: JSON.stringify(settings) };
    const child = (this.#child = spawn(process.execPath, command, { env }));
    const keep = (chunk: Buffer): void => {
      this.output = (this.output + String(chunk)).slice(-8000);
      appendFileSync(`${this.#history}.${this.name}.log`, chunk);
    };
    child.stdout.on('data', keep);
    child.stderr.on('data', keep);
    child.stdin.on('error', () => {});
    const mayLose = settings.leaderRunnable || !('sharding' in settings.manager);
    this.exited = new Promise((resolve) => {
      child.on('close', (status, signal) => {
        const code = status ?? signal!;
        const expected =
          (this.#toldToEnd && (code === 0 || signal !== null)) || (mayLose && this.output.includes('LEADERSHIP_LOST'));
        this.running = false;
        this.note({ type: 'exit', code, expected, output: expected ? '' : this.output.slice(-2000) });
        resolve(code);
      });
    });
  }

  note(happening: Happening): void {
    record(this.#history, this.name, happening);
  }

  end(signal: 'SIGTERM' | 'SIGKILL'): Promise<number | string> {
    this.#toldToEnd = true;
    this.#child.kill(signal);
    return this.exited;
  }

  /** Stops the whole process until the function that it returns is called. */
  pause(): () => void {
    this.note({ type: 'pause' });
    this.#child.kill('SIGSTOP');
    return () => {
      this.#child.kill('SIGCONT');
      this.note({ type: 'resume' });
    };
  }

  /** Blocks the main thread alone. The workers go on. */
  freeze(duration: number): void {
    this.#child.stdin.write(`${duration}\n`);
  }

  /** Needs Linux. */
  sampleUsage(): void {
    try {
      const status = readFileSync(`/proc/${this.#child.pid}/status`, 'utf8');
      const field = (name: string): number => Number(new RegExp(`${name}:\\s*(\\d+)`).exec(status)![1]);
      const descriptors = readdirSync(`/proc/${this.#child.pid}/fd`).length;
      this.note({ type: 'usage', memory: field('VmRSS') / 1024, descriptors, threads: field('Threads') });
    } catch {
      // It has just exited.
    }
  }

  /** Returns what to do with the server's answer. */
  #observe({ method, path, body, headers }: ProxiedRequest): ((answer: Buffer) => void) | undefined {
    if (method === 'GET') return undefined;
    const [, namespace, name] = OBJECT_PATH.exec(path) ?? [];
    if (namespace) {
      const { metadata } = name ? { metadata: { name } } : JSON.parse(body);
      const key = `${namespace}/${(metadata.name ?? metadata.generateName).split('.')[0]}`;
      this.note({ type: 'write', key, madeAt: Number(headers[MADE_AT]), what: `${method} ${path}` });
    }
    if (!path.includes('/leases')) return undefined;
    const arrivedAt = now();
    return (answer) => {
      const { kind, metadata, spec } = JSON.parse(String(answer)) as StoredLease;
      if (kind !== 'Lease') return;
      const holder = spec.holderIdentity?.split('_')[0] ?? '';
      if (!metadata.name.includes('-')) this.leads = holder === this.name;
      this.note({ type: 'lease', lease: metadata.name, holder, version: Number(metadata.resourceVersion), arrivedAt });
    };
  }
}
