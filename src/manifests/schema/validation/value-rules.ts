// The rules of a CRD's schema, applied to a value that has been pruned and defaulted. Where the API server departs from
// JSON Schema, this follows the server.
import { checkEmbeddedResource } from './metadata.ts';
import { checkUnique, identity, reportEnum, reportType } from './common-checks.ts';
import { isInt64, isNumeric, isObject, own, type JsonObject } from './json-value.ts';
import { count, formatPath, type Problem, type Report } from './report.ts';
import type { SchemaNode } from './schema-node.ts';

const TYPE_NAMES: Record<string, string> = {
  array: 'a list',
  boolean: 'a boolean',
  integer: 'an integer',
  'int-or-string': 'an integer or a string',
  number: 'a number',
  object: 'an object',
  string: 'a string',
};

/** The server forgives a positive float a rounding error just above a whole number. */
function isNearlyWhole(value: number): boolean {
  const whole = Math.trunc(value);
  if (!Number.isSafeInteger(whole)) return false;
  return value === whole || (whole > 0 && (value - whole) / (value + whole) < 1e-9);
}

const isInteger = (value: unknown): boolean => isInt64(value) || (typeof value === 'number' && isNearlyWhole(value));

function hasType(value: unknown, node: SchemaNode): boolean {
  if (value === null) return node.nullable || !node.type;
  switch (node.type) {
    case 'integer':
      return isInteger(value);
    case 'number':
      return isNumeric(value);
    case 'int-or-string':
      return typeof value === 'string' || isInteger(value);
  }
  // With a format, the server lets any string or list through its type check.
  if (node.format && (typeof value === 'string' || Array.isArray(value))) return true;
  if (!node.type) return !node.format;
  return node.type === (Array.isArray(value) ? 'array' : typeof value);
}

/** The server converts the value to the Go type of each entry before it compares them. Null equals nothing. */
function equalsEntry(value: unknown, entry: unknown, report: Report): boolean {
  if (value === null) return false;
  if (typeof value === 'object') return identity(value, report) === identity(entry, report);
  if (typeof value === 'number' && isInt64(entry)) return Math.trunc(value) === Number(entry);
  if (isInt64(value) && typeof entry === 'string') {
    return entry.codePointAt(0) === value && String.fromCodePoint(value) === entry;
  }
  return value === entry;
}

function checkSize(size: number, min = 0, max = Infinity, noun: string, report: Report): void {
  if (size < min) report.add('BOUNDS', `must have at least ${count(min, noun)}`);
  if (size > max) report.add('BOUNDS', `must have at most ${count(max, noun)}`);
}

function checkString(value: string, node: SchemaNode, report: Report): void {
  if (node.minLength !== undefined || node.maxLength !== undefined) {
    const codePoints = value.length - (value.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0);
    checkSize(codePoints, node.minLength, node.maxLength, 'character', report);
  }
  if (node.pattern) {
    const { regexp } = node;
    if (typeof regexp === 'string') report.add('PATTERN', `has an invalid pattern in its schema: ${regexp}`);
    else if (!regexp.test(value)) report.add('PATTERN', `must match ${node.pattern}`);
  }
  if (node.format && !node.format.test(value)) report.add('FORMAT', `must be ${node.format.description}`);
}

function checkNumber(value: number | bigint, node: SchemaNode, report: Report): void {
  // For an integer value, the server drops the fraction of each bound and of the factor.
  const integer = isInt64(value);
  const effective = (limit: number): number => (integer ? Math.trunc(limit) : limit);
  const { minimum, maximum, multipleOf, exclusiveMinimum, exclusiveMaximum } = node;
  if (minimum !== undefined && (exclusiveMinimum ? value <= effective(minimum) : value < effective(minimum))) {
    report.add('BOUNDS', `must be ${exclusiveMinimum ? 'greater than' : 'at least'} ${minimum}`);
  }
  // A bound past the 64-bit range wraps around on the server, which then refuses every integer.
  if (maximum !== undefined && integer && maximum >= 2 ** 63) {
    report.add('BOUNDS', `cannot be an integer: the API server overflows on the schema's maximum of ${maximum}`);
  } else if (maximum !== undefined && (exclusiveMaximum ? value >= effective(maximum) : value > effective(maximum))) {
    report.add('BOUNDS', `must be ${exclusiveMaximum ? 'less than' : 'at most'} ${maximum}`);
  }
  if (multipleOf === undefined) return;
  const factor = effective(multipleOf);
  if (factor <= 0) {
    report.add('BOUNDS', `is refused: the API server takes the schema's multipleOf of ${multipleOf} as not positive`);
    return;
  }
  const divides = integer
    ? BigInt(value) % BigInt(factor) === 0n
    : isNearlyWhole(factor < 1 ? (1 / factor) * Number(value) : Number(value) / factor);
  if (!divides) report.add('BOUNDS', `must be a multiple of ${factor}`);
}

function checkList(items: unknown[], node: SchemaNode, report: Report): void {
  checkSize(items.length, node.minItems, node.maxItems, 'item', report);
  for (let index = 0; index < items.length; index++) {
    report.enter(index);
    checkValue(items[index], node.items, report);
    report.leave();
  }
  if (node.uniqueBy) checkUnique(items, node.uniqueBy, report);
}

function checkObject(object: JsonObject, node: SchemaNode, report: Report): void {
  const keys = Object.keys(object);
  checkSize(keys.length, node.minProperties, node.maxProperties, 'field', report);
  for (const key of keys) {
    const field = node.field(key);
    if (!field || object[key] === undefined) continue;
    report.enter(key);
    if (node.closed && !node.property(key)) report.add('UNKNOWN_FIELD', 'is not allowed');
    else checkValue(object[key], field, report);
    report.leave();
  }
  for (const key of node.required) if (own(object, key) === undefined) report.add('REQUIRED', 'is required', [key]);
  if (node.embedded) checkEmbeddedResource(object, report);
}

function checkAlternatives(value: unknown, branches: SchemaNode[], onlyOne: boolean, report: Report): void {
  const outcomes = branches.map((branch) => report.trial(() => checkValue(value, branch, report)));
  const matches = outcomes.filter((problems) => problems.length === 0).length;
  if (matches === 0) {
    const explain = ([{ keys, message }]: Problem[]): string => `${formatPath(keys.slice(-1))} ${message}`.trim();
    report.add('ALTERNATIVES', `matches none of its alternatives: ${outcomes.map(explain).join(', or ')}`);
  } else if (onlyOne && matches > 1) {
    report.add('ALTERNATIVES', `must match exactly one of its alternatives, but matches ${matches}`);
  }
}

export function checkValue(value: unknown, node: SchemaNode, report: Report): void {
  if (!hasType(value, node)) {
    reportType(report, own(TYPE_NAMES, node.type || 'string') ?? `of the unknown type ${node.type}`, value);
    return;
  }
  if (node.enum.length > 0 && !node.enum.some((entry) => equalsEntry(value, entry, report))) {
    reportEnum(report, node.enum, value);
  }
  if (value === null) return;
  if (node.hasCel) report.skippedCel = true;

  if (typeof value === 'string') checkString(value, node, report);
  else if (isObject(value)) checkObject(value, node, report);
  else if (Array.isArray(value)) checkList(value, node, report);
  else if (isNumeric(value)) checkNumber(value, node, report);

  for (const part of node.allOf) checkValue(value, part, report);
  if (node.anyOf.length > 0) checkAlternatives(value, node.anyOf, false, report);
  if (node.oneOf.length > 0) checkAlternatives(value, node.oneOf, true, report);
  const { not } = node;
  if (not && report.trial(() => checkValue(value, not, report)).length === 0) {
    report.add('ALTERNATIVES', 'matches what its schema forbids with "not"');
  }
}
