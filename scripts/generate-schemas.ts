// Writes the schemas that `validate` bundles for built-in kinds: `npx tsx scripts/generate-schemas.ts`.
// The types come from a real API server's OpenAPI. That also declares rules which the server does not enforce, so each
// rule is broken in a dry run, and kept only if the server objects.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { BuiltInKindData } from '../src/manifests/schema/validation/built-in-kind.ts';
import type { Struct } from '../src/manifests/schema/validation/go-types.ts';
import { kindKey } from '../src/manifests/schema/validation/kind-schema.ts';
import { declaredStruct, typeName } from '../src/manifests/schema/validation/openapi-types.ts';
import { startCluster } from '../src/testing/cluster.ts';
import { DryRun, type Answer } from './dry-run.ts';
import { fetchOpenApi, type BuiltInKind } from './openapi.ts';

type Fields = Record<string, unknown>;
type Complaint = Answer['causes'][number];
/** Sends an object that holds this value at some place, and gives what the server has against it. */
type Probe = (value: unknown) => Promise<Complaint[]>;

const api = await fetchOpenApi();
const declared = new Map<string, Required<Struct>>();
for (const [name, schema] of Object.entries(api.schemas)) {
  const struct = declaredStruct(schema);
  if (!struct) continue;
  // A struct that is not behind a pointer is validated even when it is absent, so it may be required in effect.
  const inline = Object.keys(struct.fields).filter((field) => typeof schema.properties![field].default === 'object');
  const required = new Set([...struct.required, ...inline]);
  // An absent boolean is false, which may be wrong in one object and right in another.
  const candidates = [...required].filter((field) => hasRules(field) && struct.fields[field] !== 'boolean');
  declared.set(typeName(name), { ...struct, required: candidates });
}
// Optional in the schema for the sake of patches.
declared.get('core.v1.Container')!.required.push('image');

function hasRules(field: string): boolean {
  return field !== 'status' && field !== 'metadata';
}

const PLACEHOLDERS: Fields = {
  string: 'a',
  boolean: true,
  bytes: 'YQ==',
  any: {},
  time: '2025-01-01T00:00:00Z',
  microTime: '2025-01-01T00:00:00.000000Z',
};

/** The least value of a type that breaks none of its declared rules. */
function least(type: string, allowed?: string[]): unknown {
  if (type.startsWith('[]')) return [least(type.slice(2), allowed)];
  if (type.startsWith('{}')) return { a: least(type.slice(2)) };
  const struct = declared.get(type);
  if (!struct) return allowed?.find(Boolean) ?? PLACEHOLDERS[type] ?? 1;
  return Object.fromEntries(struct.required.map((field) => [field, least(struct.fields[field], struct.enums[field])]));
}

const enforced = new Map<string, Required<Struct>>();

/** Tries every rule of a type, and of the types inside it, at one place where it is used. */
async function probeType(type: string, probe: Probe, outer: string[]): Promise<void> {
  if (type.startsWith('[]')) return probeType(type.slice(2), (item) => probe([item]), outer);
  if (type.startsWith('{}')) return probeType(type.slice(2), (entry) => probe({ a: entry }), outer);
  const struct = declared.get(type);
  if (!struct || outer.includes(type)) return;
  if (!enforced.has(type)) enforced.set(type, { fields: struct.fields, required: [], enums: {}, unique: {} });
  const kept = enforced.get(type)!;
  for (const [field, fieldType] of Object.entries(struct.fields)) {
    if (!hasRules(field)) continue;
    const withField: Probe = (value) => probe({ ...(least(type) as Fields), [field]: value });
    const good = least(fieldType, struct.enums[field]);
    // The least object is seldom valid, so what counts is a complaint that only the bad value draws.
    const objects = async (bad: unknown, reason?: string): Promise<boolean> => {
      const [before, after] = [await withField(good), await withField(bad)];
      const isNew = (one: Complaint): boolean =>
        !before.some(
          (other) =>
            other.field === one.field &&
            other.reason === one.reason &&
            (other.message === one.message || !one.field?.endsWith(`.${field}`)),
        );
      return after.some((one) => isNew(one) && (!reason || one.reason === reason));
    };
    if (struct.required.includes(field) && !kept.required.includes(field) && (await objects(undefined))) {
      kept.required.push(field);
    }
    if (struct.enums[field] && !kept.enums[field] && (await objects(least(fieldType, ['example.com/Other'])))) {
      kept.enums[field] = struct.enums[field];
    }
    if (struct.unique[field] && !kept.unique[field]) {
      if (await objects([good, good].flat(), 'FieldValueDuplicate')) kept.unique[field] = struct.unique[field];
    }
    await probeType(fieldType, withField, [...outer, type]);
  }
}

async function probeNames(refuses: (name: string) => Promise<boolean>): Promise<Partial<BuiltInKindData>> {
  if (!(await refuses('')) && !(await refuses('a/b'))) return {};
  // Some kinds take any name, and some have a form of their own, such as an IP address.
  if ((await refuses('a')) || !(await refuses('Ab'))) return { name: 'segment' };
  const name = (await refuses('1a')) ? 'letterLabel' : (await refuses('a.b')) ? 'label' : 'subdomain';
  for (const maxName of [52, 63, 253]) if (await refuses('a'.repeat(maxName + 1))) return { name, maxName };
  return { name };
}

const cluster = await startCluster({ garbageCollector: false });
const server = new DryRun(cluster);
const kinds: Record<string, BuiltInKindData> = {};

async function dryRun(kind: BuiltInKind, fields: unknown, name: string): Promise<Complaint[]> {
  return (await server.create(kind, { ...(fields as Fields), metadata: { name } })).causes;
}

try {
  for (const kind of api.kinds) {
    const type = typeName(kind.schema);
    const refuses = async (name: string): Promise<boolean> =>
      (await dryRun(kind, least(type), name)).some(({ field }) => field === 'metadata.name');
    const names = await probeNames(refuses);
    kinds[kindKey(kind.apiVersion, kind.kind)] = {
      type,
      namespaced: kind.scope === 'Namespaced',
      ...names,
      ...(names.name && !(await refuses('')) && { optionalName: true }),
    };
    await probeType(type, (fields) => dryRun(kind, fields, 'a'), []);
  }
} finally {
  await server.close();
  await cluster.stop();
}

const structs = new Map<string, string>();
function collect(type: string): void {
  const name = type.replaceAll(/\[\]|\{\}/g, '');
  const fields = declared.get(name)?.fields;
  if (!fields || structs.has(name)) return;
  const rules = Object.entries(enforced.get(name) ?? {}).filter(([, rule]) => Object.keys(rule).length > 0);
  structs.set(name, JSON.stringify({ fields, ...Object.fromEntries(rules) }));
  Object.values(fields).forEach(collect);
}
for (const { type } of Object.values(kinds)) collect(type);

const lines = (entries: string[]): string => entries.sort().join('\n');
const folder = join(import.meta.dirname, '../src/manifests/schema/validation/generated');
mkdirSync(folder, { recursive: true });
writeFileSync(
  join(folder, 'built-in.ts'),
  `// Generated by scripts/generate-schemas.ts from kube-apiserver ${api.serverVersion}. Do not edit.
import type { BuiltInKindData } from '../built-in-kind.ts';

export const kinds: Record<string, BuiltInKindData> = {
${lines(Object.entries(kinds).map(([key, data]) => `  '${key}': ${JSON.stringify(data)},`))}
};

/** Each is the JSON of a Struct, parsed when it is first needed. */
export const structs: Record<string, string> = {
${lines([...structs].map(([name, json]) => `  '${name}': '${json}',`))}
};
`,
);
