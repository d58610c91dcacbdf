// What a ManifestPool's workers can do. Arguments and results cross threads, so they are plain data.
import type { ErrorData } from '../shared/error-data.ts';
import { kustomize } from './kustomize/kustomize.ts';
import type { KustomizeOptions } from './kustomize/options.ts';

/** Stands in for a callback in the caller's options: the call is made on the caller's thread when the task ends. */
export type Notify = (callback: string, argument: string) => void;

export const TASKS = {
  kustomize: ({ dir, options }: { dir: string; options: KustomizeOptions }, notify: Notify): Promise<unknown> =>
    kustomize(dir, {
      ...options,
      onWarning: (message) => notify('onWarning', message),
      onRead: (path) => notify('onRead', path),
    }),
};

export type TaskName = keyof typeof TASKS;
export type TaskInput<Name extends TaskName> = Parameters<(typeof TASKS)[Name]>[0];

export interface TaskOutcome {
  value?: unknown;
  error?: ErrorData;
  calls: Parameters<Notify>[];
}
