import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { timedEnvironment } from './command.ts';

/** Totals since the process was spawned: seconds, and MiB of peak RSS. */
export interface Usage {
  wall: number;
  cpu: number;
  memory: number;
  mainThreadCpu: number;
}

const REPORT_TIMEOUT = 600_000;
const EXIT_TIMEOUT = 30_000;
const TICKS_PER_SECOND = 100;

/**
 * A program that does not end by itself, such as an operator. It writes a JSON line with a `phase` to descriptor 3
 * whenever it has finished one, reads commands from stdin, and exits when stdin closes, so none outlives the harness.
 */
export class Program {
  readonly #child: ChildProcess;
  readonly #start = performance.now();
  readonly #reports: AsyncIterator<string>;
  readonly #closed: Promise<unknown>;
  #output = '';

  constructor([command, ...args]: string[], env?: NodeJS.ProcessEnv) {
    this.#child = spawn(command, args, { env: timedEnvironment(env), stdio: ['pipe', 'pipe', 'pipe', 'pipe'] });
    const keep = (chunk: unknown): void => void (this.#output = (this.#output + String(chunk)).slice(-4000));
    this.#child.stdout!.on('data', keep);
    this.#child.stderr!.on('data', keep);
    this.#child.stdin!.on('error', keep);
    this.#closed = once(this.#child, 'close').catch(keep);
    this.#reports = createInterface(this.#child.stdio[3] as Readable)[Symbol.asyncIterator]();
  }

  /** Waits for the report of a phase, passing over others, and reads the process's usage at that moment. */
  async reached<Report = object>(phase: string): Promise<Report & { usage: Usage }> {
    const timer = setTimeout(() => this.#child.kill('SIGKILL'), REPORT_TIMEOUT);
    try {
      for (let line = await this.#reports.next(); !line.done; line = await this.#reports.next()) {
        const report = JSON.parse(line.value) as Report & { phase: string };
        if (report.phase === phase) return { ...report, usage: this.usage() };
      }
      await this.#closed;
      const end = this.#child.signalCode ?? this.#child.exitCode;
      throw new Error(`The program ended (${end}) before it reached "${phase}":\n${this.#output}`);
    } finally {
      clearTimeout(timer);
    }
  }

  usage(): Usage {
    const wall = (performance.now() - this.#start) / 1000;
    const read = (file: string): string => readFileSync(`/proc/${this.#child.pid}/${file}`, 'utf8');
    const stat = read('stat');
    const [user, system] = stat.slice(stat.lastIndexOf(')')).split(' ').slice(12, 14).map(Number);
    return {
      wall,
      cpu: (user + system) / TICKS_PER_SECOND,
      memory: Number(/VmHWM:\s*(\d+)/.exec(read('status'))?.[1]) / 1024,
      mainThreadCpu: parseInt(read('schedstat')) / 1e9,
    };
  }

  send(command: string): void {
    this.#child.stdin!.write(`${command}\n`);
  }

  async stop(): Promise<void> {
    const timer = setTimeout(() => this.#child.kill('SIGKILL'), EXIT_TIMEOUT);
    this.#child.stdin!.end();
    await this.#closed;
    clearTimeout(timer);
  }
}

export async function withProgram<T>(
  command: string[],
  env: NodeJS.ProcessEnv,
  use: (program: Program) => Promise<T>,
): Promise<T> {
  const program = new Program(command, env);
  try {
    return await use(program);
  } finally {
    await program.stop();
  }
}
