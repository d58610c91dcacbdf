// Validates files and kustomizations, on any thread.
import { cloneJson } from '../../patch/json.ts';
import { bundledKind } from './built-in-kind.ts';
import { ClusterSchemas, type RawReader } from './cluster-schemas.ts';
import { catalogOf, servedKinds, sharedCatalogOf } from './crd-schemas.ts';
import { documentsOf, type Document, type Entry, type Input, type Place } from './documents.ts';
import { isObject } from './json-value.ts';
import { kindKey, type Catalog } from './kind-schema.ts';
import type { Problem } from './report.ts';
import { givenCatalogs } from './validation-job.ts';
import { toFinding, Validator, type Finding, type Outcome, type Unchecked } from './validator.ts';

export interface PlacedFinding extends Finding, Place {
  /** The folder whose build gave the object. */
  kustomization?: string;
}

/** Where the CRD of a kind is. */
export interface Definition {
  /** The input's place among all. A pool serves one run of the command, so this identifies it. */
  index: number;
  input: Input;
  document: number;
}

export interface InputJob {
  inputs: Input[];
  crds: string[];
  allowMissingSchemas: boolean;
  /** The CRDs that are known to be in any input, by `kindKey`. */
  definitions: Map<string, Definition>;
}

export interface InputResult {
  objects: number;
  /** Documents that are no manifests, in files that the user did not name. */
  skipped: number;
  /** Each has the numbers of its document, and of its object in that. */
  findings: { finding: PlacedFinding; at: [number, number] }[];
  unchecked: Unchecked[];
  /** The document that defines each kind. */
  defines: Map<string, number>;
  /** The kinds that were looked for in other inputs, each with the `index` of the definition that was found. */
  borrowed: Map<string, number | undefined>;
  /** How many definitions there were. */
  known: number;
}

export const placed = (input: Input, entry: Entry, problem: Problem): PlacedFinding => ({
  ...entry.placeOf(problem.keys),
  ...toFinding(entry.object, problem),
  ...(input.type === 'kustomization' && { kustomization: input.path }),
});

/** Helm values, CI settings and kustomize's own files live among manifests. */
export function isForeign(input: Input, object: unknown): boolean {
  if (input.type !== 'file' || !input.discovered) return false;
  if (!isObject(object)) return true;
  if (typeof object.apiVersion === 'string' && object.apiVersion.startsWith('kustomize.config.k8s.io/')) return true;
  return object.kind === undefined && (object.apiVersion === undefined || object.metadata === undefined);
}

function objectsIn(document: Document): unknown[] {
  const entries = document();
  return Array.isArray(entries) ? entries.map(({ object }) => object) : [];
}

/** Reads the CRD of a kind when the kind is first asked for. */
function deferredCatalog<Where>(
  places: ReadonlyMap<string, Where>,
  load: (where: Where) => Catalog | Promise<Catalog>,
): Catalog {
  const loaded = new Map<string, Catalog>();
  return {
    keys: () => places.keys(),
    async get(key) {
      if (!loaded.has(key) && places.has(key)) loaded.set(key, await load(places.get(key)!));
      return loaded.get(key)?.get(key);
    },
  };
}

const isCustom = ({ object }: Entry): boolean =>
  isObject(object) &&
  typeof object.apiVersion === 'string' &&
  typeof object.kind === 'string' &&
  !bundledKind(kindKey(object.apiVersion, object.kind));

/** `kubectl apply` leaves out every field that is null. */
export const asApplied = (object: unknown): unknown => cloneJson(object, (value) => value !== null);

async function checkAsApplied(validator: Validator, entry: Entry): Promise<Outcome> {
  // A built-in object that is valid with its nulls is valid without them, and a CRD is large to copy.
  const outcome = isCustom(entry) ? undefined : await validator.check(entry.object);
  return outcome?.problems.length === 0 ? outcome : validator.check(asApplied(entry.object));
}

export async function runInputJob(job: InputJob, client?: RawReader): Promise<InputResult[]> {
  const { allowMissingSchemas, definitions } = job;
  const cluster = client && new ClusterSchemas(client);
  const given = await givenCatalogs(job.crds);
  const elsewhere = deferredCatalog(definitions, ({ index, input, document }) =>
    sharedCatalogOf(`input ${index} ${document}`, '', async () => objectsIn((await documentsOf(input))[document])),
  );

  const runInput = async (input: Input): Promise<InputResult> => {
    const result: InputResult = {
      objects: 0,
      skipped: 0,
      findings: [],
      unchecked: [],
      defines: new Map(),
      borrowed: new Map(),
      known: definitions.size,
    };
    const documents = await documentsOf(input);
    const here = deferredCatalog(result.defines, (document) => catalogOf(objectsIn(documents[document])));
    const borrow: Catalog['get'] = (key) => {
      result.borrowed.set(key, definitions.get(key)?.index);
      return elsewhere.get(key);
    };
    const catalogs = [here, ...given, { keys: () => definitions.keys(), get: borrow }];
    const validator = new Validator({ catalogs, cluster, allowMissingSchemas });
    const check = async (entry: Entry, at: [number, number]): Promise<void> => {
      const { problems, unchecked } = await checkAsApplied(validator, entry);
      result.objects++;
      if (unchecked) result.unchecked.push(unchecked);
      for (const problem of problems) result.findings.push({ finding: placed(input, entry, problem), at });
    };

    // Custom resources come last, since their CRD may follow them.
    const custom: Parameters<typeof check>[] = [];
    for (let document = 0; document < documents.length; document++) {
      const entries = documents[document]();
      if (!Array.isArray(entries)) {
        result.findings.push({ finding: { ...entries, code: 'SYNTAX', object: '', path: '' }, at: [document, 0] });
        continue;
      }
      for (let item = 0; item < entries.length; item++) {
        const entry = entries[item];
        for (const [key] of servedKinds(entry.object)) result.defines.set(key, document);
        if (isForeign(input, entry.object)) result.skipped++;
        else if (isCustom(entry)) custom.push([entry, [document, item]]);
        else await check(entry, [document, item]);
      }
    }
    for (const [entry, at] of custom) await check(entry, at);
    return result;
  };

  const results: InputResult[] = [];
  for (const input of job.inputs) results.push(await runInput(input));
  return results;
}
