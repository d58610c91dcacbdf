import type { MessagePort } from 'node:worker_threads';
import { type Endpoint, expose, wrap } from 'comlink';
import nodeAdapter from 'comlink/dist/umd/node-adapter.js';
import { KubeloomError } from '../api/errors.ts';
import { type ErrorData, fromErrorData, toErrorData } from './error-data.ts';

type Answer = { value: unknown } | { error: ErrorData };
type Methods = Record<string, (...args: unknown[]) => unknown>;

export type Call<Api> = <Name extends keyof Api & string>(
  method: Name,
  ...args: Api[Name] extends (...args: infer Args) => unknown ? Args : never
) => Promise<Api[Name] extends (...args: never) => infer Result ? Awaited<Result> : never>;

/** A port would do as it is, but on Node 22 and later the first MessageEvent loads all of fetch into the thread. */
const endpointOf = nodeAdapter as unknown as (port: MessagePort) => Endpoint;

/** Answers calls on a port. Errors cross as data, because comlink would drop their class, cause and fields. */
export function serve(api: object, port: MessagePort): void {
  const answer = async (method: string, args: unknown[]): Promise<Answer> => {
    try {
      return { value: await (api as Methods)[method](...args) };
    } catch (error) {
      return { error: toErrorData(error) };
    }
  };
  expose(answer, endpointOf(port));
}

/** Calls reject once the port has closed; comlink's own would never settle. */
export function connect<Api>(port: MessagePort): Call<Api> {
  const remote = wrap<(method: string, args: unknown[]) => Answer>(endpointOf(port));
  const pending = new Set<(error: Error) => void>();
  let closed: Error | undefined;
  port.once('close', () => {
    closed = new KubeloomError('THREAD_GONE', 'The other thread has ended');
    for (const reject of pending) reject(closed);
  });
  return (method, ...args) =>
    new Promise((resolve, reject) => {
      if (closed) return reject(closed);
      pending.add(reject);
      void remote(method, args)
        .then(
          (answer) => ('error' in answer ? reject(fromErrorData(answer.error)) : resolve(answer.value as never)),
          reject,
        )
        .finally(() => pending.delete(reject));
    });
}

export const isThreadGone = (error: unknown): boolean => error instanceof KubeloomError && error.code === 'THREAD_GONE';
