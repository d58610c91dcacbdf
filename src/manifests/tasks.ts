// What a ManifestPool's workers can do. Arguments and results cross threads, so they are plain data.
import type { MessagePort } from 'node:worker_threads';
import type { ErrorData } from '../shared/error-data.ts';
import type { KustomizeOptions } from './kustomize/options.ts';
import type { RawReader } from './schema/validation/cluster-schemas.ts';
import type { InputJob } from './schema/validation/input-job.ts';
import type { ValidationJob } from './schema/validation/validate.ts';

/** Stands in for a callback in the caller's options: the call is made on the caller's thread when the task ends. */
type Notify = (callback: string, argument: string) => void;

/** The caller's client, reached through a port. */
async function clientAt(port: MessagePort | undefined): Promise<RawReader | undefined> {
  if (!port) return undefined;
  const call = (await import('../shared/rpc.ts')).connect<RawReader>(port);
  return { raw: (path) => call('raw', path) };
}

export const TASKS = {
  kustomize: async ({ dir, options }: { dir: string; options: KustomizeOptions }, notify: Notify): Promise<unknown> =>
    (await import('./kustomize/kustomize.ts')).kustomize(dir, {
      ...options,
      onWarning: (message) => notify('onWarning', message),
      onRead: (path) => notify('onRead', path),
    }),
  validate: async ({ job, port }: { job: ValidationJob; port?: MessagePort }): Promise<unknown> =>
    (await import('./schema/validation/validation-job.ts')).runJob(job, await clientAt(port)),
  validateInputs: async ({ job, port }: { job: InputJob; port?: MessagePort }): Promise<unknown> =>
    (await import('./schema/validation/input-job.ts')).runInputJob(job, await clientAt(port)),
};

export type TaskName = keyof typeof TASKS;
export type TaskInput<Name extends TaskName> = Parameters<(typeof TASKS)[Name]>[0];

export interface TaskOutcome {
  value?: unknown;
  error?: ErrorData;
  calls: Parameters<Notify>[];
}
