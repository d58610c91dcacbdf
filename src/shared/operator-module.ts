import { ConfigError, messageOf } from '../api/errors.ts';
import { isOperator, type Operator, operatorOutline } from '../api/operator.ts';

export type ModuleExports = Record<string, unknown>;

/** Imports a user's module on this thread, through tsx where Node cannot strip types. */
export async function importModule(url: string): Promise<ModuleExports> {
  if (/\.[cm]?ts$/.test(new URL(url).pathname) && !(process.features as { typescript?: unknown }).typescript) {
    (await import('tsx/esm/api')).register();
  }
  return import(url) as Promise<ModuleExports>;
}

/** A worker's copy of the operator that the main thread runs. */
export async function importOperator(url: string, outline: string): Promise<Operator> {
  let exports: ModuleExports;
  try {
    exports = await importModule(url);
  } catch (cause) {
    throw new ConfigError(`A worker could not load the operator's module ${url}: ${messageOf(cause)}`, { cause });
  }
  const operators = [exports.default, ...Object.values(exports)].filter(isOperator);
  const operator = operators.find((candidate) => operatorOutline(candidate) === outline);
  if (operator) return operator;
  throw new ConfigError(
    operators.length === 0
      ? `${url} must export the result of defineOperator, so that the workers can find it`
      : `${url} must define the same operator on every thread. The main thread has ${outline}, ` +
          `and a worker has ${operatorOutline(operators[0])}`,
  );
}
