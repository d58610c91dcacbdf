export type JsonObject = Record<string, unknown>;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const isNumeric = (value: unknown): value is number | bigint =>
  Number.isFinite(value) || typeof value === 'bigint';

/** Whether the server reads this number as an integer. It reads any other as a float. */
export const isInt64 = (value: unknown): value is number | bigint =>
  typeof value === 'bigint'
    ? BigInt.asIntN(64, value) === value
    : Number.isInteger(value) && Math.abs(value as number) < 2 ** 63;

/** Reads a field whose name comes from a schema, where `constructor` is a name like any other. */
export const own = <T>(object: Record<string, T> | undefined, key: string): T | undefined =>
  object && Object.hasOwn(object, key) ? object[key] : undefined;

// A field of the wrong type reads as empty, where another check reports it.
export const textOf = (value: unknown): string => (typeof value === 'string' ? value : '');
export const itemsOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const fieldsOf = (value: unknown): JsonObject => (isObject(value) ? value : {});
