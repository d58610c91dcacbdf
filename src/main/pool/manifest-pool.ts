import type { MessagePort, Worker } from 'node:worker_threads';
import type { Piscina } from 'piscina';
import { ConfigError, KubeloomError, messageOf } from '../../api/errors.ts';
import type { Unstructured } from '../../api/object.ts';
import type { KustomizeOptions } from '../../manifests/kustomize/options.ts';
import type { RawReader } from '../../manifests/schema/validation/cluster-schemas.ts';
import type { InputJob, InputResult } from '../../manifests/schema/validation/input-job.ts';
import { toJob, type ValidateOptions, type ValidationResult } from '../../manifests/schema/validation/validate.ts';
import type { TaskInput, TaskName, TaskOutcome } from '../../manifests/tasks.ts';
import { fromErrorData } from '../../shared/error-data.ts';
import { createOnceMemory, reclaimOnce } from '../../shared/once.ts';
import { defaultPoolSize } from './size.ts';

export interface ManifestPoolOptions {
  /** The most threads to use. Default: the CPUs that this process may use. */
  workers?: number;
}

export interface TaskOptions {
  /** Gives up on the task. If it has started, its thread is ended and replaced. */
  signal?: AbortSignal;
}

/** The key of the method that `kubeloom validate` uses, which is no part of the public API. */
export const validateInputs = Symbol('validateInputs');

/** Runs builds and validations in parallel, with no operator or cluster. Threads start when needed, and idle ones let the process exit. */
export class ManifestPool {
  readonly workers: number;
  readonly #running = new Set<Promise<unknown>>();
  #piscina: Promise<Piscina> | undefined;
  #closed: Promise<void> | undefined;

  constructor({ workers = defaultPoolSize() }: ManifestPoolOptions = {}) {
    if (!Number.isInteger(workers) || workers < 1) {
      throw new ConfigError(`workers must be a whole number from 1 up, not ${String(workers)}`);
    }
    this.workers = workers;
  }

  /** The same as the function `kustomize`. Callbacks in the options are called when the build has ended. */
  kustomize(dir: string, options: KustomizeOptions & TaskOptions & { output: 'yaml' }): Promise<string>;
  kustomize(dir: string, options: KustomizeOptions & TaskOptions & { output: 'bytes' }): Promise<Uint8Array>;
  kustomize(dir: string, options?: KustomizeOptions & TaskOptions & { output?: 'objects' }): Promise<Unstructured[]>;
  kustomize(dir: string, options?: KustomizeOptions & TaskOptions): Promise<string | Uint8Array | Unstructured[]>;
  kustomize(
    dir: string,
    { signal, onWarning, onRead, ...options }: KustomizeOptions & TaskOptions = {},
  ): Promise<unknown> {
    return this.#submit('kustomize', { dir, options }, signal, { onWarning, onRead });
  }

  /** The same as the function `validate`. Schemas from files and from the cluster are loaded once for all threads. */
  async validate(
    input: object | readonly object[],
    { signal, ...options }: ValidateOptions & TaskOptions = {},
  ): Promise<ValidationResult> {
    return this.#submit(
      'validate',
      { job: toJob(input, options) },
      signal,
      {},
      options.cluster,
    ) as Promise<ValidationResult>;
  }

  [validateInputs](job: InputJob, client?: RawReader): Promise<InputResult[]> {
    return this.#submit('validateInputs', { job }, undefined, {}, client) as Promise<InputResult[]>;
  }

  /** Waits for the tasks that have been submitted, then ends the threads. */
  close(): Promise<void> {
    return (this.#closed ??= Promise.allSettled(this.#running).then(async () => (await this.#piscina)?.destroy()));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #submit<Name extends TaskName>(
    name: Name,
    input: TaskInput<Name>,
    signal: AbortSignal | undefined,
    callbacks: Record<string, ((argument: string) => void) | undefined> = {},
    client?: RawReader,
  ): Promise<unknown> {
    if (this.#closed) throw new KubeloomError('POOL_CLOSED', 'This ManifestPool has been closed.');
    const task = (this.#piscina ??= startThreads(this.workers)).then((piscina): Promise<TaskOutcome> =>
      client
        ? withPortTo(client, (port) =>
            piscina.run({ name, input: { ...input, port } }, { signal, transferList: [port] }),
          )
        : piscina.run({ name, input }, { signal }),
    );
    this.#running.add(task);
    const { value, error, calls } = await task
      .catch((cause: unknown) => {
        signal?.throwIfAborted();
        throw new KubeloomError('WORKER_FAILED', `A ManifestPool thread failed: ${messageOf(cause)}`, { cause });
      })
      .finally(() => this.#running.delete(task));
    for (const [callback, argument] of calls) callbacks[callback]?.(argument);
    if (error) throw fromErrorData(error);
    return value;
  }
}

/** Lets a task read from the cluster with the caller's client, for as long as it runs. */
async function withPortTo<T>(client: RawReader, run: (port: MessagePort) => Promise<T>): Promise<T> {
  const { serve } = await import('../../shared/rpc.ts');
  const { port1, port2 } = new MessageChannel();
  serve({ raw: (path: string) => client.raw(path) }, port1);
  return run(port2).finally(() => port1.close());
}

async function startThreads(maxThreads: number): Promise<Piscina> {
  const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);
  const memory = createOnceMemory();
  const piscina = new (await import('piscina')).Piscina({
    filename: require.resolve('#workers/manifests'),
    workerData: memory,
    // With no minimum, piscina would not replace its last thread for the tasks that are queued.
    minThreads: 1,
    maxThreads,
    // A warm thread holds compiled code and parsed files.
    idleTimeout: Infinity,
    atomics: 'disabled',
    recordTiming: false,
    // A parsed file outlives any young generation, so a larger one, up to 192 MiB by default, saves no work.
    resourceLimits: { maxYoungGenerationSizeMb: 24 },
  });
  // A thread that dies with a task rejects it. One that dies idle is replaced, and must not end the process.
  piscina.on('error', () => {});
  const watched = new WeakSet<Worker>();
  piscina.on('workerCreate', () => {
    for (const thread of piscina.threads.filter((each) => !watched.has(each))) {
      const { threadId } = thread;
      watched.add(thread.once('exit', () => reclaimOnce(memory, threadId)));
    }
  });
  return piscina;
}
