import { KubeloomError } from '../../../api/errors.ts';
import { groupOf } from '../../../api/kind.ts';
import { formatKey } from '../../../api/object.ts';
import { bundledCatalog, bundledKind } from './built-in-kind.ts';
import type { ClusterSchemas } from './cluster-schemas.ts';
import { reportType } from './common-checks.ts';
import { fieldsOf, isObject, textOf, type JsonObject } from './json-value.ts';
import { kindKey, type Catalog, type KindSchema } from './kind-schema.ts';
import { nearest } from './nearest.ts';
import { count, formatPath, Report, type FindingCode, type Problem } from './report.ts';

export interface Finding {
  code: FindingCode;
  /** Such as `Deployment shop/web`. Empty where there is no object to name. */
  object: string;
  /** Such as `spec.ports[0].name`. Empty for the object as a whole. */
  path: string;
  /** What is wrong with the field. It never quotes the field's value. */
  message: string;
  /** The field, value or kind that was probably meant. */
  suggestion?: string;
}

/** Something that the server would check and this validation did not. */
export interface Unchecked {
  code: 'CEL_RULES' | 'BUILT_IN_RULES' | 'NO_SCHEMA' | 'DRY_RUN';
  apiVersion: string;
  kind: string;
  /** How many objects of the kind it concerns. */
  objects: number;
}

export interface Outcome {
  problems: Problem[];
  /** The object, pruned and defaulted if it is a custom resource. */
  stored: unknown;
  unchecked?: Unchecked;
}

function describeObject(object: unknown): string {
  if (!isObject(object)) return '';
  const { name, generateName, namespace } = fieldsOf(object.metadata);
  const shown = textOf(name) || textOf(generateName);
  return `${textOf(object.kind)} ${shown && formatKey(textOf(namespace), shown)}`.trim();
}

export function toFinding(object: unknown, { keys, code, ...rest }: Problem): Finding {
  return { code, object: describeObject(object), path: formatPath(keys), ...rest };
}

/** Adds up the entries that differ only in their count. */
export function mergeUnchecked(entries: Iterable<Unchecked | undefined>): Unchecked[] {
  const merged = new Map<string, Unchecked>();
  for (const entry of entries) {
    if (!entry) continue;
    const key = `${entry.code} ${entry.kind} ${entry.apiVersion}`;
    const sum = merged.get(key);
    if (sum) sum.objects += entry.objects;
    else merged.set(key, { ...entry });
  }
  return [...merged.keys()].sort().map((key) => merged.get(key)!);
}

export interface ValidatorOptions {
  /** Custom kinds. The first catalog that has a kind decides. */
  catalogs: Catalog[];
  /** Takes the place of the bundled built-in kinds. */
  cluster?: ClusterSchemas;
  allowMissingSchemas?: boolean;
}

/** Finds each object's schema and applies it. */
export class Validator {
  readonly #options: ValidatorOptions;

  constructor(options: ValidatorOptions) {
    this.#options = options;
  }

  async check(object: unknown): Promise<Outcome> {
    const report = new Report();
    const outcome: Outcome = { problems: report.problems, stored: object };
    if (!hasKind(object, report)) return outcome;
    const { apiVersion, kind } = object;
    const schema = await this.#find(apiVersion, kind);
    const unchecked = (code: Unchecked['code']): Unchecked => ({ code, apiVersion, kind, objects: 1 });
    if (!schema) {
      // A custom group has a dot in its name. Without one, no CRD could supply the missing schema.
      if (this.#options.allowMissingSchemas && groupOf(apiVersion).includes('.'))
        outcome.unchecked = unchecked('NO_SCHEMA');
      else await this.#reportMissing(apiVersion, kind, report);
      return outcome;
    }
    try {
      outcome.stored = schema.check(object, report);
    } catch (error) {
      if (!(error instanceof KubeloomError) || error.code !== 'TOO_DEEP') throw error;
      return { stored: object, problems: [{ code: 'TOO_DEEP', keys: [], message: error.message }] };
    }
    if (schema.builtIn || report.skippedCel)
      outcome.unchecked = unchecked(schema.builtIn ? 'BUILT_IN_RULES' : 'CEL_RULES');
    if (report.problems.length > 1) outcome.problems = capped(withoutEchoes(report.problems));
    return outcome;
  }

  async #find(apiVersion: string, kind: string): Promise<KindSchema | undefined> {
    const { catalogs, cluster } = this.#options;
    const key = kindKey(apiVersion, kind);
    // A CRD cannot take a built-in kind's place.
    for (const catalog of bundledKind(key) ? [] : catalogs) {
      const schema = await catalog.get(key);
      if (schema) return schema;
    }
    return (cluster ? await cluster.catalog(apiVersion) : bundledCatalog)?.get(key);
  }

  async #reportMissing(apiVersion: string, kind: string, report: Report): Promise<void> {
    const { catalogs, cluster } = this.#options;
    const served = await cluster?.catalog(apiVersion);
    const known = [...catalogs, served ?? bundledCatalog]
      .flatMap((catalog) => [...catalog.keys()])
      .filter((key) => key !== kindKey(apiVersion, kind))
      .map((key) => key.split(' '));
    const namesakes = known.filter(([, name]) => name === kind).map(([version]) => version);
    const group = groupOf(apiVersion);
    const moved =
      namesakes.findLast((version) => groupOf(version) === group) ?? (group.includes('.') ? undefined : namesakes[0]);
    if (moved) return report.add('NO_SCHEMA', `does not name a served version of ${kind}`, ['apiVersion'], moved);
    const similar = nearest(
      kind,
      known.filter(([version]) => version === apiVersion).map(([, name]) => name),
    );
    const misspelt = !similar && nearest(apiVersion, namesakes);
    const message = `has no schema: ${kind} in ${apiVersion} is not ${cluster ? 'served by the cluster' : 'built in'}, and no given CRD defines it`;
    report.add('NO_SCHEMA', message, [misspelt ? 'apiVersion' : 'kind'], misspelt || similar);
  }
}

function hasKind(object: unknown, report: Report): object is JsonObject & { apiVersion: string; kind: string } {
  if (!isObject(object)) reportType(report, 'an object', object);
  else {
    for (const field of ['apiVersion', 'kind']) {
      report.enter(field);
      if ((object[field] ?? '') === '') report.add('REQUIRED', 'is required');
      else if (typeof object[field] !== 'string') reportType(report, 'a string', object[field]);
      report.leave();
    }
  }
  return report.problems.length === 0;
}

/**
 * Leaves one finding for one mistake. A value of the wrong type has no other faults worth naming, and a misspelt field
 * need not be reported as missing too.
 */
function withoutEchoes(problems: Problem[]): Problem[] {
  const mistyped = new Map<string, Problem>();
  const misspelt = new Set<string>();
  for (const problem of problems) {
    const { code, keys, suggestion } = problem;
    if (code === 'TYPE' && !mistyped.has(formatPath(keys))) mistyped.set(formatPath(keys), problem);
    if (code === 'UNKNOWN_FIELD' && suggestion) misspelt.add(formatPath([...keys.slice(0, -1), suggestion]));
  }
  return problems.filter((problem) => {
    const { code, keys } = problem;
    if (code === 'REQUIRED' && misspelt.has(formatPath(keys))) return false;
    return keys.every((_, depth) => (mistyped.get(formatPath(keys.slice(0, depth + 1))) ?? problem) === problem);
  });
}

const MAX_FINDINGS = 100;

/** No one reads more for one object, and finding the line of each costs a search among its siblings. */
function capped(problems: Problem[]): Problem[] {
  if (problems.length <= MAX_FINDINGS) return problems;
  const message = `has ${count(problems.length - MAX_FINDINGS, 'more finding')}`;
  return [...problems.slice(0, MAX_FINDINGS), { code: 'TOO_MANY', keys: [], message }];
}
