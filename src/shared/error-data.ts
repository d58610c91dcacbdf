import { ApiError, ConfigError, KubeloomError, NoKindMatchError, TerminalError } from '../api/errors.ts';

/** An error as plain data. Structured cloning and comlink would lose its class, cause and fields. */
export interface ErrorData {
  name: string;
  message: string;
  stack?: string;
  cause?: ErrorData;
  fields: Record<string, unknown>;
}

type ErrorClass = { name: string; prototype: Error };

const CLASSES: Readonly<Record<string, ErrorClass>> = {
  ApiError,
  ConfigError,
  KubeloomError,
  NoKindMatchError,
  TerminalError,
  TypeError,
  RangeError,
  SyntaxError,
};
const MAX_CAUSES = 8;

/** Other people's errors keep only their `code`: their fields often hold requests, with credentials. */
export function toErrorData(error: unknown, depth: number = 0): ErrorData {
  if (!(error instanceof Error)) return { name: 'Error', message: String(error), fields: {} };
  const { code } = error as { code?: unknown };
  const foreign = typeof code === 'string' ? { code } : {};
  return {
    name: error.name,
    message: error.message,
    stack: error.stack,
    cause: error.cause === undefined || depth === MAX_CAUSES ? undefined : toErrorData(error.cause, depth + 1),
    fields: error instanceof KubeloomError ? Object.fromEntries(Object.entries(error)) : foreign,
  };
}

/** `classes` adds error classes of higher layers, by name. */
export function fromErrorData(data: ErrorData, classes: Readonly<Record<string, ErrorClass>> = {}): Error {
  const error = new Error(data.message, data.cause && { cause: fromErrorData(data.cause, classes) });
  const known = { ...CLASSES, ...classes };
  if (Object.hasOwn(known, data.name)) Object.setPrototypeOf(error, known[data.name].prototype);
  return Object.assign(error, data.fields, { name: data.name, stack: data.stack });
}
