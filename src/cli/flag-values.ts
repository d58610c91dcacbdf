import { messageOf } from '../api/errors.ts';
import { usageError } from './command.ts';

/** Reports a failed check of a flag's value as a wrong command line. */
export function checkFlags<T>(check: () => T): T {
  try {
    return check();
  } catch (error) {
    throw usageError(messageOf(error));
  }
}

export function integerFlag(flag: string, text: string, min: number, max: number): number {
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  throw usageError(`--${flag} must be a whole number from ${min} to ${max}, not '${text}'.`);
}

export function choice<const T extends string>(flag: string, value: string, choices: readonly T[]): T {
  if (choices.includes(value as T)) return value as T;
  throw usageError(`--${flag} must be one of ${choices.join(', ')}, not '${value}'.`);
}
