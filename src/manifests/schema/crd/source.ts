import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { ConfigError, messageOf } from '../../../api/errors.ts';

/** JSON Schema 2020-12, as a schema library writes it. */
export type Source = Record<string, unknown>;

/** Marks a node whose meaning JSON Schema lost. It is reported by the walk that knows the path. */
export const PROBLEM = 'x-kubeloom-problem';
/** Marks a node with a check written in JavaScript. */
export const REFINED = 'x-kubeloom-refined';

export function inexpressible(path: string, problem: string): ConfigError {
  return new ConfigError(`${path} cannot be part of a CRD: ${problem}`);
}

interface ZodCheck {
  check?: string;
  pattern?: RegExp;
  format?: string;
}
interface ZodDefinition extends ZodCheck {
  type: string;
  checks?: { _zod: { def: ZodCheck } }[];
  innerType?: StandardSchemaV1;
  defaultValue?: unknown;
}

const NOT_RUN = 'objects reach a reconciler as the server stores them, so';
const ZOD_TYPES: Readonly<Record<string, string>> = {
  date: 'JSON has no dates. Use z.iso.datetime()',
  bigint: 'integers up to 2^53 arrive as numbers. Use z.int()',
  set: "JSON has no sets. Use z.array() with .meta({ 'x-kubernetes-list-type': 'set' })",
  map: 'JSON has no maps. Use z.record()',
  pipe: `${NOT_RUN} a transform would never run`,
  transform: `${NOT_RUN} a transform would never run`,
  custom: 'the API server cannot run JavaScript. Use z.unknown() for a value that it should not check',
};
const NOT_JSON = new Set(['symbol', 'undefined', 'void', 'nan', 'function', 'file', 'promise']);

function zodProblem(definition: ZodDefinition, checks: ZodCheck[]): string | undefined {
  if (definition.type in ZOD_TYPES) return ZOD_TYPES[definition.type];
  if (NOT_JSON.has(definition.type)) return `JSON has no ${definition.type} values`;
  if (checks.some(({ check }) => check === 'overwrite')) return `${NOT_RUN} trim() and the like would never run`;
  const flagged = checks.find(({ format, pattern }) => format === 'regex' && /[ims]/.test(pattern?.flags ?? ''));
  if (flagged) return `the flags of ${flagged.pattern} would be lost. Write the pattern without them`;
  if (definition.type !== 'default' && definition.type !== 'prefault') return undefined;
  const result = definition.innerType?.['~standard'].validate(definition.defaultValue);
  const issue = result && 'issues' in result ? result.issues?.[0] : undefined;
  return issue && `its default is not valid (${issue.message})`;
}

/** zod leaves some checks out of its JSON Schema without a word, and names no path for what it refuses. */
const ZOD_OPTIONS = {
  unrepresentable: 'any',
  override({ zodSchema, jsonSchema }: { zodSchema: { _zod: { def: ZodDefinition } }; jsonSchema: Source }): void {
    const definition = zodSchema._zod.def;
    const checks = (definition.checks ?? []).map((check) => check._zod.def);
    const problem = zodProblem(definition, checks);
    if (problem) jsonSchema[PROBLEM] = problem;
    if (checks.some(({ check }) => check === 'custom')) jsonSchema[REFINED] = true;
  },
};

/** Objects are typed by a schema's output, which misdescribes them wherever it has another type than the input. */
function markTransforms(input: Source, output: Source): void {
  if (typeof input.type === 'string' && typeof output.type === 'string' && input.type !== output.type) {
    input[PROBLEM] = ZOD_TYPES.transform;
  }
  for (const [key, child] of Object.entries(input)) {
    const other = output[key];
    const isPair = typeof child === 'object' && child && typeof other === 'object' && other;
    // The variants of a union need not come in the same order.
    if (isPair && !Array.isArray(child)) markTransforms(child as Source, other as Source);
  }
}

/** What a user may write: fields with defaults are optional in it. */
export function sourceOf(schema: StandardJSONSchemaV1, path: string): Source {
  const { vendor, jsonSchema } = schema['~standard'];
  const target = 'draft-2020-12';
  try {
    if (vendor === 'zod') return jsonSchema.input({ target, libraryOptions: ZOD_OPTIONS });
    const input = jsonSchema.input({ target });
    markTransforms(input, jsonSchema.output({ target }));
    return input;
  } catch (error) {
    throw inexpressible(path, messageOf(error));
  }
}
