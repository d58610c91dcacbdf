import { createRequire } from 'node:module';
import type { Logger } from '../api/logger.ts';
import { type ErrorData, toErrorData } from './error-data.ts';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

function flatten({ name, message, stack, cause, fields }: ErrorData): object {
  return { ...fields, type: name, message, stack, cause: cause && flatten(cause) };
}

/** Hands each JSON line to `write`. pino loads with the first line, since many threads never log. */
export function createLogger(level: LogLevel, write: (line: string) => void): Logger {
  return lazyLogger(level, () => {
    const pino = createRequire(import.meta.url)('pino') as typeof import('pino');
    const options = {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label: string) => ({ level: label }) },
      // pino's own serializer copies every field of an error, and those of HTTP libraries hold credentials.
      serializers: { err: (error: unknown) => flatten(toErrorData(error)) },
    };
    return pino(options, { write });
  });
}

function lazyLogger(level: LogLevel, create: () => Logger): Logger {
  let logger: Logger | undefined;
  const method =
    (name: Exclude<LogLevel, 'silent'>) =>
    (...args: unknown[]): void => {
      if (LOG_LEVELS.indexOf(name) >= LOG_LEVELS.indexOf(level)) (logger ??= create())[name](...(args as [string]));
    };
  return {
    debug: method('debug'),
    info: method('info'),
    warn: method('warn'),
    error: method('error'),
    child: (fields) => lazyLogger(level, () => (logger ??= create()).child(fields)),
  };
}
