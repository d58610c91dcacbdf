import { inspect } from 'node:util';

/** What a promise rejects with. */
export const failureOf = (promise: Promise<unknown>): Promise<any> =>
  promise.then(
    () => Promise.reject(new Error('It did not fail')),
    (error) => error,
  );

/** All that a logger could print of an error: its message, stack, fields and causes. */
export const everythingIn = (error: unknown) =>
  inspect(error, { depth: null, maxStringLength: null, showHidden: true });
