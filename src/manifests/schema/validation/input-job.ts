// Validates files and kustomizations. A custom resource may be defined in any other input, so there are two rounds: the
// first checks what it can and lists the CRDs that it saw, and the second checks the documents that had to wait.
import { cloneJson } from '../../patch/json.ts';
import { bundledKind } from './built-in-kind.ts';
import { ClusterSchemas, type RawReader } from './cluster-schemas.ts';
import { catalogOf, servedKinds, sharedCatalogOf } from './crd-schemas.ts';
import { documentsOf, type Document, type Entry, type Input, type Place } from './documents.ts';
import { isObject } from './json-value.ts';
import { kindKey, type Catalog } from './kind-schema.ts';
import type { Problem } from './report.ts';
import { givenCatalogs } from './validation-job.ts';
import { mergeUnchecked, toFinding, Validator, type Finding, type Outcome, type Unchecked } from './validator.ts';

export interface PlacedFinding extends Finding, Place {
  /** The folder whose build gave the object. */
  kustomization?: string;
}

/** Where the CRD of a kind is. */
export interface Definition {
  /** Unique to the document. A pool serves one run of the command, so the document cannot change under it. */
  id: string;
  input: Input;
  document: number;
}

export interface InputJob {
  /** In the second round, each has the documents that waited. */
  inputs: { input: Input; only?: number[] }[];
  crds: string[];
  allowMissingSchemas: boolean;
  /** By `kindKey`; present in the second round. */
  definitions?: Map<string, Definition>;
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
  waiting: number[];
}

export const placed = (input: Input, entry: Entry, problem: Problem): PlacedFinding => ({
  ...entry.placeOf(problem.keys),
  ...toFinding(entry.object, problem),
  ...(input.type === 'kustomization' && { kustomization: input.path }),
});

/** Helm values, CI settings and kustomize's own files live among manifests. */
export function isForeign(input: Input, object: unknown): boolean {
  if (input.type !== 'file' || !input.discovered) return false;
  if (!isObject(object) || String(object.apiVersion).startsWith('kustomize.config.k8s.io/')) return true;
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

/** The `kindKey` of an object that only a CRD or a cluster can describe. */
function customKey({ object }: Entry): string | undefined {
  if (!isObject(object) || typeof object.apiVersion !== 'string' || typeof object.kind !== 'string') return undefined;
  const key = kindKey(object.apiVersion, object.kind);
  return bundledKind(key) ? undefined : key;
}

/** `kubectl apply` leaves out every field that is null. */
export const asApplied = (object: unknown): unknown => cloneJson(object, (value) => value !== null);

async function checkAsApplied(validator: Validator, entry: Entry): Promise<Outcome> {
  // A built-in object that is valid with its nulls is valid without them, and a CRD is large to copy.
  const outcome = customKey(entry) ? undefined : await validator.check(entry.object);
  return outcome?.problems.length === 0 ? outcome : validator.check(asApplied(entry.object));
}

export async function runInputJob(job: InputJob, client?: RawReader): Promise<InputResult[]> {
  const { allowMissingSchemas, definitions } = job;
  const cluster = client && new ClusterSchemas(client);
  const given = await givenCatalogs(job.crds);
  const givenKeys = new Set(given.flatMap((catalog) => [...catalog.keys()]));
  const elsewhere = deferredCatalog(definitions ?? new Map<string, Definition>(), ({ id, input, document }) =>
    sharedCatalogOf(`input ${id}`, '', async () => objectsIn((await documentsOf(input))[document])),
  );

  const runInput = async (input: Input, only?: number[]): Promise<InputResult> => {
    const result: InputResult = {
      objects: 0,
      skipped: 0,
      findings: [],
      unchecked: [],
      defines: new Map(),
      waiting: [],
    };
    const documents = await documentsOf(input);
    const here = deferredCatalog(result.defines, (document) => catalogOf(objectsIn(documents[document])));
    const validator = new Validator({ catalogs: [here, ...given, elsewhere], cluster, allowMissingSchemas });
    const check = async (document: number, entries: Entry[]): Promise<void> => {
      for (const [index, entry] of entries.entries()) {
        if (isForeign(input, entry.object)) {
          result.skipped++;
          continue;
        }
        const { problems, unchecked } = await checkAsApplied(validator, entry);
        result.objects++;
        if (unchecked) result.unchecked.push(unchecked);
        for (const problem of problems)
          result.findings.push({ finding: placed(input, entry, problem), at: [document, index] });
      }
    };

    // Custom resources come last, since their CRD may follow them.
    const custom: [number, Entry[]][] = [];
    for (const document of only ?? documents.keys()) {
      const entries = documents[document]();
      if (!Array.isArray(entries)) {
        result.findings.push({ finding: { ...entries, code: 'SYNTAX', object: '', path: '' }, at: [document, 0] });
        continue;
      }
      for (const { object } of entries) for (const [key] of servedKinds(object)) result.defines.set(key, document);
      if (entries.some(customKey)) custom.push([document, entries]);
      else await check(document, entries);
    }
    const isKnown = (key?: string): boolean => !key || result.defines.has(key) || givenKeys.has(key);
    for (const [document, entries] of custom) {
      if (definitions || entries.map(customKey).every(isKnown)) await check(document, entries);
      else result.waiting.push(document);
    }
    // A string cut from a file keeps the whole file in memory, and a copy does not.
    return structuredClone({ ...result, unchecked: mergeUnchecked(result.unchecked) });
  };

  const results: InputResult[] = [];
  for (const { input, only } of job.inputs) results.push(await runInput(input, only));
  return results;
}
