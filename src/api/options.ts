import { ConfigError } from './errors.ts';

/** What an option may be: a `typeof` result, an array, or 'any' when its reader checks it. */
export type OptionType = 'boolean' | 'string' | 'number' | 'function' | 'object' | 'list' | 'any';

const hasType = (value: unknown, type: OptionType): boolean =>
  type === 'any' || (type === 'list' ? Array.isArray(value) : typeof value === type && value !== null);

/** Types do not reach JavaScript users, nor options that come from a file, and a misspelt option would do nothing. */
export function checkOptions<T extends object>(what: string, options: T, known: Record<keyof T, OptionType>): void {
  if (typeof options !== 'object' || options === null) throw new ConfigError(`${what}: the options must be an object`);
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(known, name)) {
      throw new ConfigError(`${what}: unknown option '${name}'. The options are ${Object.keys(known).join(', ')}`);
    }
    const type = known[name as keyof T];
    if (value !== undefined && !hasType(value, type)) {
      throw new ConfigError(`${what}: ${name} must be ${type === 'object' ? 'an' : 'a'} ${type}`);
    }
  }
}

export function checkInteger(what: string, value: unknown, min: number, max: number): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max) return value;
  throw new ConfigError(`${what} must be a whole number from ${min} to ${max}, not ${String(value)}`);
}
