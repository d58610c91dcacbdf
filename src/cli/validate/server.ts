// Adds the API server's own verdict on each object that has no finding yet.
import type { KubeClient } from '../../api/client.ts';
import { ApiError, isNotFound, NoKindMatchError } from '../../api/errors.ts';
import type { Unstructured } from '../../api/object.ts';
import { documentsOf, type Entry, type Input } from '../../manifests/schema/validation/documents.ts';
import { asApplied, isForeign, placed, type InputResult } from '../../manifests/schema/validation/input-job.ts';
import { kindKey } from '../../manifests/schema/validation/kind-schema.ts';
import type { FieldPath, Problem } from '../../manifests/schema/validation/report.ts';
import type { Unchecked } from '../../manifests/schema/validation/validator.ts';
import type { Work } from './inputs.ts';

const CONCURRENCY = 8;

async function dryRun(client: KubeClient, object: Unstructured): Promise<void> {
  const options = { dryRun: true, fieldValidation: 'Strict' } as const;
  const exists = object.metadata?.name && (await client.get(object, object, { metadataOnly: true }));
  if (exists) await client.apply(object, object, { ...options, force: true });
  else await client.create(object, object, options);
}

const toKeys = (field: string): FieldPath =>
  [...field.matchAll(/\[(\d+)\]|\[([^\]]*)\]|([^.[]+)/g)].map(([, index, key, name]) =>
    index ? Number(index) : (key ?? name),
  );

/** The server quotes values, so for a Secret only the field and the kind of fault are passed on. */
function problemsOf(error: ApiError, object: Unstructured): Problem[] {
  const secret = object.kind === 'Secret';
  const causes = error.details?.causes?.length
    ? error.details.causes
    : [{ reason: error.reason, message: error.message }];
  return causes.map(({ field = '', reason, message }: { field?: string; reason?: string; message?: string }) => ({
    code: 'SERVER',
    keys: field === '<nil>' ? [] : toKeys(field),
    message: `is refused by the server: ${secret ? `${reason || error.status} (its message is withheld for a Secret)` : message}`,
  }));
}

/** Adds to each input's result. */
export async function addDryRuns(
  client: KubeClient,
  work: Work[],
  results: InputResult[],
  allowMissingSchemas: boolean,
): Promise<void> {
  const pending: { input: Input; result: InputResult; entry: Entry; at: [number, number] }[] = [];
  const namespaces = new Set<string>();
  for (const [index, { input }] of work.entries()) {
    const result = results[index];
    const invalid = new Set(result.findings.map(({ at }) => at.join()));
    for (const [document, read] of (await documentsOf(input)).entries()) {
      const entries = read();
      for (const [item, entry] of (Array.isArray(entries) ? entries : []).entries()) {
        if (isForeign(input, entry.object) || invalid.has([document, item].join())) continue;
        const { apiVersion, kind, metadata } = entry.object as Unstructured;
        if (apiVersion === 'v1' && kind === 'Namespace') namespaces.add(metadata.name);
        pending.push({ input, result, entry, at: [document, item] });
      }
    }
    // The server checks the rest. Whatever has a finding goes no further, and need not be listed again.
    result.unchecked = [];
  }
  const defined = new Set(results.flatMap(({ defines }) => [...defines.keys()]));

  const queue = pending.values();
  const drain = async (): Promise<void> => {
    for (const { input, result, entry, at } of queue) {
      const object = asApplied(entry.object) as Unstructured;
      const { apiVersion, kind } = object;
      const skip = (code: Unchecked['code']): unknown => result.unchecked.push({ code, apiVersion, kind, objects: 1 });
      const refuse = (problem: Problem): unknown =>
        result.findings.push({ finding: placed(input, entry, problem), at });
      try {
        await dryRun(client, object);
      } catch (error) {
        // A dry run creates nothing, so it cannot judge what depends on a CRD or a namespace of the same input.
        if (isNotFound(error) && error.details?.kind === 'namespaces' && namespaces.has(error.details.name!))
          skip('DRY_RUN');
        else if (error instanceof ApiError && error.status !== 401) problemsOf(error, object).forEach(refuse);
        else if (!(error instanceof NoKindMatchError)) throw error;
        else if (defined.has(kindKey(apiVersion, kind))) skip('DRY_RUN');
        else if (allowMissingSchemas) skip('NO_SCHEMA');
        else
          refuse({ code: 'SERVER', keys: ['kind'], message: `is not served in ${apiVersion}; is its CRD installed?` });
      }
    }
  };
  await Promise.all(Array.from({ length: CONCURRENCY }, drain));
}
