import { fork, type ChildProcess } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { basename, resolve } from 'node:path';
import { KubeloomError } from '../api/errors.ts';
import type { SupervisorCommand, SupervisorReport } from '../shared/supervisor-messages.ts';

interface Exit {
  code: number | null;
  /** The end of what the program printed. */
  output: string;
}

export interface Program {
  readonly name: string;
  readonly exited: Promise<Exit>;
  stop(signal?: NodeJS.Signals): Promise<Exit>;
}

/** A private folder and the programs that run in it. Both go on `close()`, or when this process dies in any way. */
export class Sandbox {
  readonly folder: string;
  readonly #supervisor: ChildProcess;
  readonly #closed: Promise<void>;
  readonly #waiting = new Map<number, (exit: Exit) => void>();
  #lastId = 0;

  static async create(parent: string): Promise<Sandbox> {
    const sandbox = new Sandbox(resolve(parent, `kubeloom-${randomBytes(6).toString('hex')}`));
    const { failure } = await Promise.race([
      once(sandbox.#supervisor, 'message').then(([ready]) => ready as { failure?: string }),
      sandbox.#closed.then(() => ({ failure: 'the supervising process exited' })),
    ]);
    if (failure === undefined) return sandbox;
    await sandbox.close().catch(() => {});
    throw new KubeloomError('CLUSTER_FAILED', `Cannot work in ${parent}: ${failure}`);
  }

  private constructor(folder: string) {
    this.folder = folder;
    // Detached, so that Ctrl-C reaches only the caller, who may still need the cluster to shut down in order.
    this.#supervisor = fork(createRequire(import.meta.url).resolve('#workers/supervisor'), [folder], {
      detached: true,
      execArgv: [],
      env: { ...process.env, NODE_OPTIONS: '' },
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    this.#supervisor.on('message', (report: SupervisorReport) => {
      if (report.type !== 'exit') return;
      this.#waiting.get(report.id)?.(report);
      this.#waiting.delete(report.id);
    });
    this.#closed = new Promise((closed) => {
      this.#supervisor.on('exit', (_code, signal) => {
        if (signal) this.#killOrphans();
        for (const settle of this.#waiting.values()) settle({ code: null, output: 'It was stopped.' });
        closed();
      });
    });
  }

  start(file: string, args: string[], env?: NodeJS.ProcessEnv): Program {
    if (!this.#supervisor.connected) throw new KubeloomError('CLUSTER_FAILED', 'The cluster has been stopped');
    const id = ++this.#lastId;
    const exited = new Promise<Exit>((settle) => this.#waiting.set(id, settle));
    this.#send({ type: 'start', id, file, args, env: { ...process.env, ...env } });
    const stop = (signal: NodeJS.Signals = 'SIGKILL'): Promise<Exit> => {
      this.#send({ type: 'kill', id, signal });
      return exited;
    };
    return { name: basename(file), exited, stop };
  }

  /** Runs a program to its end, and throws what it printed if it fails. */
  async run(file: string, args: string[], env?: NodeJS.ProcessEnv): Promise<string> {
    const program = this.start(file, args, env);
    const { code, output } = await program.exited;
    if (code !== 0) throw new KubeloomError('CLUSTER_FAILED', `${program.name} failed: ${output.trim()}`);
    return output;
  }

  async close(): Promise<void> {
    if (this.#supervisor.connected) this.#supervisor.disconnect();
    await this.#closed;
    await rm(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }

  #send(command: SupervisorCommand): void {
    // If the supervisor has gone, its exit settles every program.
    this.#supervisor.send(command, () => {});
  }

  /** The programs share the process group that their supervisor led. */
  #killOrphans(): void {
    try {
      process.kill(-this.#supervisor.pid!, 'SIGKILL');
    } catch {
      // None was left.
    }
  }
}
