import { ConfigError } from './errors.ts';

type Labels = Readonly<Record<string, string>>;

export interface LabelExpression {
  key: string;
  /** `In`, `NotIn`, `Exists` or `DoesNotExist`. A string, so that a selector read from an object fits. */
  operator: string;
  values?: readonly string[];
}

/** kubectl's syntax, labels that must all match, or the form that a Deployment's `spec.selector` has. */
export type LabelSelector = string | Labels | { matchLabels?: Labels; matchExpressions?: readonly LabelExpression[] };

/** kubectl's syntax, or fields that must all match. */
export type FieldSelector = string | Readonly<Record<string, string>>;

interface Requirement {
  key: string;
  operator: keyof typeof OPERATORS;
  values: readonly string[];
}

interface Operator {
  format(key: string, values: readonly string[]): string;
  test(value: string | undefined, values: readonly string[]): boolean;
}

const INTEGER = /^\d+$/;

const OPERATORS = {
  In: {
    format: (key, values) => (values.length === 1 ? `${key}=${values[0]}` : `${key} in (${values.join(',')})`),
    test: (value, values) => value !== undefined && values.includes(value),
  },
  NotIn: {
    format: (key, values) => (values.length === 1 ? `${key}!=${values[0]}` : `${key} notin (${values.join(',')})`),
    test: (value, values) => value === undefined || !values.includes(value),
  },
  Exists: { format: (key) => key, test: (value) => value !== undefined },
  DoesNotExist: { format: (key) => `!${key}`, test: (value) => value === undefined },
  '>': {
    format: (key, [bound]) => `${key}>${bound}`,
    test: (value = '', [bound]) => INTEGER.test(value) && BigInt(value) > BigInt(bound),
  },
  '<': {
    format: (key, [bound]) => `${key}<${bound}`,
    test: (value = '', [bound]) => INTEGER.test(value) && BigInt(value) < BigInt(bound),
  },
} satisfies Record<string, Operator>;

const NAME = '[A-Za-z0-9](?:[\\w.-]{0,61}[A-Za-z0-9])?';
const DNS_LABEL = '[a-z0-9](?:[a-z0-9-]*[a-z0-9])?';
const LABEL_KEY = new RegExp(`^(?:(?=[^/]{1,253}/)${DNS_LABEL}(?:\\.${DNS_LABEL})*/)?${NAME}$`);
const LABEL_VALUE = new RegExp(`^(?:${NAME})?$`);
const LABEL_TERM = /^(?:!\s*(\S+)|([^\s=!<>]+)(?:\s*(==?|!=|<|>)\s*(\S*)|\s+(in|notin)\s*\(([^()]*)\))?)$/;
/** A comma that is not inside a set of values. */
const LABEL_SEPARATOR = /,(?![^()]*\))/;

function parseLabelTerm(term: string): Requirement {
  const match = LABEL_TERM.exec(term.trim());
  if (!match) throw new ConfigError(`'${term}' is not a term of a label selector`);
  const [, absent, key, comparison, value, membership, set] = match;
  if (absent) return { key: absent, operator: 'DoesNotExist', values: [] };
  if (membership) {
    return { key, operator: membership === 'in' ? 'In' : 'NotIn', values: set.split(',').map((item) => item.trim()) };
  }
  if (!comparison) return { key, operator: 'Exists', values: [] };
  if (comparison !== '<' && comparison !== '>') {
    return { key, operator: comparison === '!=' ? 'NotIn' : 'In', values: [value] };
  }
  if (!INTEGER.test(value)) throw new ConfigError(`'${term}' in a label selector must compare with an integer`);
  return { key, operator: comparison, values: [value] };
}

function fromExpression({ key, operator, values }: LabelExpression): Requirement {
  if (operator === 'In' || operator === 'NotIn') {
    if (Array.isArray(values) && values.length > 0) return { key, operator, values };
    throw new ConfigError(`The operator ${operator} on the label '${key}' needs a list of values`);
  }
  if (operator === 'Exists' || operator === 'DoesNotExist') {
    if (!values?.length) return { key, operator, values: [] };
    throw new ConfigError(`The operator ${operator} on the label '${key}' takes no values`);
  }
  throw new ConfigError(`The operator on the label '${key}' must be In, NotIn, Exists or DoesNotExist: '${operator}'`);
}

/** Refuses what would otherwise have no entries, and so select everything. */
function entriesOf(selector: unknown): [string, unknown][] {
  if (Object.prototype.toString.call(selector) === '[object Object]') return Object.entries(selector as object);
  throw new ConfigError('A selector must be a string or a plain object');
}

const equalTo = ([key, value]: [string, unknown]): Requirement => ({ key, operator: 'In', values: [value as string] });

function labelRequirements(selector: LabelSelector): Requirement[] {
  const requirements =
    typeof selector === 'string'
      ? (selector.trim() ? selector.split(LABEL_SEPARATOR) : []).map(parseLabelTerm)
      : entriesOf(selector).flatMap(([key, value]) => {
          if (typeof value === 'string') return equalTo([key, value]);
          if (key === 'matchLabels') return entriesOf(value ?? {}).map(equalTo);
          if (key === 'matchExpressions' && Array.isArray(value ?? []))
            return ((value ?? []) as LabelExpression[]).map(fromExpression);
          return equalTo([key, value]);
        });
  // The syntax has no escapes: validating is what keeps a value from being read as more terms.
  for (const { key, values } of requirements) {
    if (typeof key !== 'string' || !LABEL_KEY.test(key)) throw new ConfigError(`'${key}' is not a valid label key`);
    for (const value of values) {
      if (typeof value === 'string' && LABEL_VALUE.test(value)) continue;
      throw new ConfigError(
        `The label '${key}' cannot be ${JSON.stringify(value)}: a value is a string of at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end`,
      );
    }
  }
  return requirements;
}

/** The selector as the API server takes it. Empty where it selects everything. */
export function formatLabelSelector(selector: LabelSelector): string {
  return labelRequirements(selector)
    .map(({ key, operator, values }) => OPERATORS[operator].format(key, values))
    .join(',');
}

/** The selector as a field of an object takes it. */
export function toStructuredSelector(selector: LabelSelector): { matchExpressions?: LabelExpression[] } {
  const matchExpressions = labelRequirements(selector).map(({ key, operator, values }) => {
    if (operator === '<' || operator === '>') throw new ConfigError(`This selector cannot compare with '${operator}'`);
    return values.length > 0 ? { key, operator, values } : { key, operator };
  });
  return matchExpressions.length > 0 ? { matchExpressions } : {};
}

/** The labels that every match has. */
export function requiredLabels(selector: LabelSelector): [key: string, value: string][] {
  return labelRequirements(selector)
    .filter(({ operator, values }) => operator === 'In' && values.length === 1)
    .map(({ key, values }) => [key, values[0]]);
}

export function labelMatcher(selector: LabelSelector): (labels: Labels | undefined) => boolean {
  const requirements = labelRequirements(selector);
  return (labels) =>
    requirements.every(({ key, operator, values }) =>
      OPERATORS[operator].test(labels && Object.hasOwn(labels, key) ? labels[key] : undefined, values),
    );
}

interface FieldRequirement {
  field: string;
  equal: boolean;
  value: string;
}

const FIELD = /^[\w.-]+$/;
const FIELD_TERMS = /(?:[^\\,]|\\.?)+/gs;
const FIELD_TERM = /^([^=!]*)(!=|==?)((?:[^\\=]|\\[\\,=])*)$/;

/** Fields that the server selects by under another name, or compares with a zero value when they are absent. */
const FIELD_ALIASES: ReadonlyMap<string, { path?: string; absent?: string }> = new Map([
  ['Event source', { path: 'source.component' }],
  ['Job status.successful', { path: 'status.succeeded', absent: '0' }],
  ['Node spec.unschedulable', { absent: 'false' }],
  ['Pod spec.hostNetwork', { absent: 'false' }],
]);

function parseFieldTerm(term: string): FieldRequirement {
  const match = FIELD_TERM.exec(term);
  if (!match) throw new ConfigError(`'${term}' is not a term of a field selector`);
  return { field: match[1], equal: match[2] !== '!=', value: match[3].replace(/\\(.)/g, '$1') };
}

function fieldRequirements(selector: FieldSelector): FieldRequirement[] {
  const requirements =
    typeof selector === 'string'
      ? (selector.match(FIELD_TERMS) ?? []).map(parseFieldTerm)
      : entriesOf(selector).map(([field, value]) => ({ field, equal: true, value: value as string }));
  for (const { field, value } of requirements) {
    if (!FIELD.test(field)) throw new ConfigError(`'${field}' is not a field that a selector can name`);
    if (typeof value !== 'string') throw new ConfigError(`The field '${field}' must be compared with a string`);
  }
  return requirements;
}

/** The selector as the API server takes it. Empty where it selects everything. */
export function formatFieldSelector(selector: FieldSelector): string {
  return fieldRequirements(selector)
    .map(({ field, equal, value }) => `${field}${equal ? '=' : '!='}${value.replace(/[\\,=]/g, '\\$&')}`)
    .join(',');
}

function fieldValue(object: { kind?: string }, field: string): string {
  const { path = field, absent = '' } = FIELD_ALIASES.get(`${object.kind} ${field}`) ?? {};
  let value: unknown = object;
  for (const step of path.split('.')) value = (value as Record<string, unknown> | undefined)?.[step];
  return String((value as string | number | boolean | undefined) ?? absent);
}

/** Unlike the server, this accepts any field. */
export function fieldMatcher(selector: FieldSelector): (object: object) => boolean {
  const requirements = fieldRequirements(selector);
  return (object) => requirements.every(({ field, equal, value }) => (fieldValue(object, field) === value) === equal);
}
