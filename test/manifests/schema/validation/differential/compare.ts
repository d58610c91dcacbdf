// Compares `validate` with the API server's strict dry run.
import { inspect, isDeepStrictEqual } from 'node:util';
import type { Random } from '../../../../../bench/harness/random.ts';
import type { Collection, DryRun } from '../../../../../scripts/dry-run.ts';
import { parseJson, stringifyJson } from '../../../../../src/client/json.ts';
import * as builtInKinds from '../../../../../src/kinds.ts';
import { validate } from '../../../../../src/manifests/schema/validation/validate.ts';
import { crdWith, randomCrd } from './schemas.ts';
import { damage, FORMATTED, mistype, sampleObject } from './values.ts';

export const CRDS = { apiVersion: 'apiextensions.k8s.io/v1', plural: 'customresourcedefinitions', scope: 'Cluster' };

/** What was compared, so that a run can show that both verdicts were well represented. */
export class Tally {
  accepted = 0;
  refused = 0;
  /** Objects that lost unknown fields, and were then the same as the server's. */
  pruned = 0;
  /** Built-in objects that only the server's Go code refuses. */
  beyondSchema = 0;
  readonly disagreements: string[] = [];

  disagree(what: string, details: object) {
    this.disagreements.push(`${what}\n${inspect(details, { depth: 20, breakLength: 200, compact: 10 })}`);
  }
}

/** The server sets most of the metadata itself. */
function content({ metadata: { labels, annotations, finalizers }, ...rest }: any) {
  return parseJson(stringifyJson({ ...rest, labels, annotations, finalizers }));
}

/** The paths at which two values differ. */
function differences(ours: any, theirs: any, path = ''): object[] {
  if (isDeepStrictEqual(ours, theirs)) return [];
  // Past 64 bits the server keeps a float, which it writes in its own way.
  if (typeof ours === 'bigint' && ours >= 2n ** 63n && Number(ours) === Number(theirs)) return [];
  if (!(ours instanceof Object && theirs instanceof Object) || Array.isArray(ours) !== Array.isArray(theirs))
    return [{ path, ours, theirs }];
  return [...new Set([...Object.keys(ours), ...Object.keys(theirs)])].flatMap((key) =>
    differences(ours[key], theirs[key], `${path}.${key}`),
  );
}

/** The verdicts must be equal, and so must the stored objects, also where unknown fields had to be pruned first. */
export async function compareCustom(server: DryRun, crd: any, object: any, tally: Tally) {
  const collection = { apiVersion: object.apiVersion, plural: crd.spec.names.plural, scope: crd.spec.scope };
  const { valid, findings, objects } = await validate(object, { crds: [crd] });
  let answer = await server.create(collection, object);
  const details = {
    object,
    findings: findings.map(({ path, message }) => `${path} ${message}`),
    server: answer.message,
  };
  if (valid !== (answer.object !== undefined)) return tally.disagree('The verdicts differ', details);
  tally[valid ? 'accepted' : 'refused']++;
  if (!valid) {
    if (!findings.every(({ code, message }) => code === 'UNKNOWN_FIELD' && message.includes('unknown'))) return;
    answer = await server.create(collection, object, 'Ignore');
    // A misspelt field is not reported as missing too.
    if (!answer.object && findings.some(({ suggestion }) => suggestion)) return;
    if (!answer.object)
      return tally.disagree('More is wrong than unknown fields', { ...details, server: answer.message });
    tally.pruned++;
  }
  const changes = differences(content(objects[0]), content(answer.object));
  if (changes.length > 0) tally.disagree('The stored objects differ', { object, changes });
}

/** Compares on sampled objects of an installed CRD's first version, and on damaged copies of them and of `seeds`. */
export async function compareCrd(
  server: DryRun,
  crd: any,
  cases: number,
  random: Random,
  tally: Tally,
  seeds: any[] = [],
) {
  const [{ name, schema }] = crd.spec.versions;
  const fresh = () => sampleObject(`${crd.spec.group}/${name}`, crd.spec.names.kind, schema.openAPIV3Schema, random);
  for (let done = 0; done < cases; done += 5) {
    let object = seeds.length > 0 && random.below(2) ? random.pick(seeds) : fresh();
    for (let tries = 0; tries < 10 && !(await validate(object, { crds: [crd] })).valid; tries++) object = fresh();
    const variants = [
      object,
      ...random.list(3, 3, () => damage(object, random)),
      damage(damage(object, random), random),
    ];
    await Promise.all(variants.map((variant) => compareCustom(server, crd, variant, tally)));
  }
}

/** We must accept whatever the server does, and refuse whatever it cannot decode. */
async function compareBuiltIn(server: DryRun, collection: Collection, object: any, tally: Tally) {
  const { valid, findings } = await validate(object);
  const { status, message } = await server.create(collection, object);
  const accepted = status < 300 || status === 409;
  if (accepted ? !valid : valid && status === 400) {
    tally.disagree('The verdicts differ', {
      object,
      findings: findings.map(({ path, message }) => `${path} ${message}`),
      server: message,
    });
  } else tally[accepted ? 'accepted' : valid ? 'beyondSchema' : 'refused']++;
}

export interface Installer {
  installCrds(crds: object[]): Promise<void>;
}

/** Compares under `count` random CRDs, whose groups end in `domain`. */
export async function compareRandomCrds(
  cluster: Installer,
  server: DryRun,
  domain: string,
  count: number,
  cases: number,
  random: Random,
  tally: Tally,
) {
  const crds: object[] = [];
  while (crds.length < count) {
    const crd = randomCrd(`g${crds.length}.${domain}`, random);
    // A random default may break its own schema.
    if ((await server.create(CRDS, crd)).object) crds.push(crd);
  }
  // The server holds up creates for the first seconds of a CRD's life, so they are installed together.
  await cluster.installCrds(crds);
  for (const crd of crds) await compareCrd(server, crd, cases, random, tally);
}

/** Compares on near misses of every format, which random schemas would reach too seldom. */
export async function compareFormats(
  cluster: Installer,
  server: DryRun,
  group: string,
  rounds: number,
  random: Random,
  tally: Tally,
) {
  const names = Object.keys(FORMATTED);
  const properties = Object.fromEntries(names.map((format) => [format, { type: 'string', format }]));
  const crd = crdWith(group, { type: 'object', properties });
  await cluster.installCrds([crd]);
  for (let round = 0; round < rounds; round++) {
    // The first rounds try each listed value as it is. The server names every field that it refuses.
    const values = names.map(
      (name) =>
        FORMATTED[name][round] ??
        random.list(1, 2, () => 0).reduce((text) => mistype(text, random), random.pick(FORMATTED[name])),
    );
    const object = {
      apiVersion: `${group}/v1`,
      kind: 'Sample',
      metadata: { name: 'a' },
      ...Object.fromEntries(names.map((name, index) => [name, values[index]])),
    };
    const { findings } = await validate(object, { crds: [crd] });
    const { causes } = await server.create(
      { apiVersion: object.apiVersion, plural: 'samples', scope: 'Namespaced' },
      object,
    );
    for (const [index, format] of names.entries()) {
      const refused = causes.some(({ field }) => field === format);
      if (refused === findings.some(({ path }) => path === format)) tally[refused ? 'refused' : 'accepted']++;
      else tally.disagree('The verdicts differ', { format, value: values[index], refused });
    }
  }
}

/** Compares on a built-in object and on damaged copies of it. */
export async function compareDamagedBuiltIn(server: DryRun, object: any, cases: number, random: Random, tally: Tally) {
  const kinds = Object.values(builtInKinds) as (Collection & { kind: string })[];
  const collection = kinds.find(({ apiVersion, kind }) => apiVersion === object.apiVersion && kind === object.kind)!;
  const variants = [object, ...random.list(cases, cases, () => damage(object, random))];
  for (const variant of variants) await compareBuiltIn(server, collection, variant, tally);
}
