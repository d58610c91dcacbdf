// The tables that tell each transformer which fields of which kinds to change, and how they combine.
import { failure } from '../failure.ts';
import { splitPath } from '../fields/path.ts';
import { boolean, decodeFile, type Decoder, list, struct, text } from './decode.ts';
import { FIRST_KINDS, type Gvk, gvkOrder, LAST_KINDS, sameGvk, selects } from './gvk.ts';
import { GVK_FIELDS } from './settings.ts';

export interface Step {
  key: string;
  isList: boolean;
  /** False for what other paths would take as an index, a wildcard or a match. */
  valid: boolean;
}

export class FieldSpec implements Gvk {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  /** Keys between slashes. Lists on the way are entered, and `key[]` says that one is expected. */
  readonly path: string;
  readonly create: boolean;
  #steps: readonly Step[] | undefined;

  constructor({ group = '', version = '', kind = '' }: Partial<Gvk>, path: string, create = false) {
    this.group = group;
    this.version = version;
    this.kind = kind;
    this.path = path;
    this.create = create;
  }

  get steps(): readonly Step[] {
    return (this.#steps ??= splitPath(this.path, '/').map((step) => {
      const isList = step.endsWith('[]');
      const key = isList ? step.slice(0, -2) : step;
      return { key, isList, valid: !/^(?:[-+]?\d+|[-*]|\[.*\]|)$/.test(key) };
    }));
  }
}

export type FieldSpecs = readonly FieldSpec[];

/** The fields that hold the name of an object of this kind. */
export interface NameReference extends Gvk {
  readonly referrers: FieldSpecs;
}

const TABLES = [
  'namePrefix',
  'nameSuffix',
  'namespace',
  'commonLabels',
  'labels',
  'templateLabels',
  'commonAnnotations',
  'varReference',
  'images',
  'replicas',
] as const;
type Table = (typeof TABLES)[number];

export type FieldConfig = { readonly [Name in Table]: FieldSpecs } & {
  readonly nameReference: readonly NameReference[];
};

const tablesOf = <T>(value: (table: Table) => T): Record<Table, T> =>
  Object.fromEntries(TABLES.map((table) => [table, value(table)])) as Record<Table, T>;

export const EMPTY_CONFIG: FieldConfig = { ...tablesOf(() => []), nameReference: [] };

const specFields = struct({ ...GVK_FIELDS, path: text, create: boolean });
export const fieldSpecs: Decoder<FieldSpec[]> = list((node, strictness, field) => {
  const spec = specFields(node, strictness, field);
  return new FieldSpec(spec, spec.path ?? '', spec.create);
});

const configFields = struct({
  ...tablesOf(() => fieldSpecs),
  nameReference: list(struct({ ...GVK_FIELDS, fieldSpecs })),
});
const byGvk = gvkOrder(FIRST_KINDS, LAST_KINDS);

/** Reads a file listed under `configurations`. */
export function readFieldConfig(content: string | Uint8Array, name: string): FieldConfig {
  const decoded = decodeFile(content, name, (root) => configFields(root, 'known', ''));
  return {
    ...tablesOf((table) => decoded[table]?.sort(byGvk) ?? []),
    nameReference: (decoded.nameReference ?? [])
      .map(({ group = '', version = '', kind = '', fieldSpecs: referrers = [] }) => ({
        group,
        version,
        kind,
        referrers,
      }))
      .sort(byGvk),
  };
}

/**
 * Appends the specs that are new. One is not new if it selects a spec with its path, so a narrow spec that comes first
 * displaces a wider one. Gives back `specs` itself if nothing was added.
 */
export function addSpecs(specs: FieldSpecs, added: FieldSpecs): FieldSpecs {
  if (specs === added || added.length === 0) return specs;
  const known = new Set(specs);
  const fresh = added.filter((spec) => !known.has(spec));
  if (fresh.length === 0) return specs;
  const result: FieldSpec[] = [];
  const byPath = new Map<string, FieldSpec[]>();
  const append = (spec: FieldSpec): void => {
    result.push(spec);
    if (!byPath.get(spec.path)?.push(spec)) byPath.set(spec.path, [spec]);
  };
  specs.forEach(append);
  for (const spec of fresh) {
    const existing = byPath.get(spec.path)?.find((other) => selects(spec, other));
    if (!existing) append(spec);
    else if (existing.create !== spec.create)
      throw failure(`two field specs for ${spec.path} disagree on whether to create it`);
  }
  return result.length === specs.length ? specs : result;
}

function addReferences(
  references: readonly NameReference[],
  added: readonly NameReference[],
): readonly NameReference[] {
  if (references === added) return references;
  let result = references;
  for (const reference of added) {
    const index = result.findIndex((other) => sameGvk(other, reference));
    const referrers = index < 0 ? undefined : addSpecs(result[index].referrers, reference.referrers);
    if (referrers === undefined) result = [...result, reference];
    else if (referrers !== result[index].referrers) result = result.with(index, { ...reference, referrers });
  }
  return result;
}

/** Unchanged tables are shared, so that merging them again costs nothing. */
export function mergeConfigs(config: FieldConfig, added: FieldConfig): FieldConfig {
  if (config === added || added === EMPTY_CONFIG) return config;
  const sorted = <T extends Gvk>(before: readonly T[], after: readonly T[], other: readonly T[]): readonly T[] => {
    if (after === before) return before;
    return after.length === other.length && after.every((item, index) => item === other[index])
      ? other
      : after.toSorted(byGvk);
  };
  return {
    ...tablesOf((table) => sorted(config[table], addSpecs(config[table], added[table]), added[table])),
    nameReference: sorted(
      config.nameReference,
      addReferences(config.nameReference, added.nameReference),
      added.nameReference,
    ),
  };
}
