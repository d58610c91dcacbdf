import { ConfigError } from '../../../api/errors.ts';
import { ClusterSchemas, type RawReader } from './cluster-schemas.ts';
import { crdFiles } from './crd-files.ts';
import { catalogOf, isCrd } from './crd-schemas.ts';
import type { Catalog } from './kind-schema.ts';
import { withoutLists } from './lists.ts';
import type { ValidationJob, ValidationResult } from './validate.ts';
import { mergeUnchecked, toFinding, Validator, type Unchecked } from './validator.ts';

/** The catalogs of the `crds` option, the last one first, since it wins. */
export async function givenCatalogs(crds: ValidationJob['crds']): Promise<Catalog[]> {
  const catalogs = crds.map(async (source, index) => {
    if (typeof source === 'string') return crdFiles(source);
    if (isCrd(source)) return catalogOf([source]);
    throw new ConfigError(`crds[${index}] must be a path, a CustomResourceDefinition, or a resource that has a schema`);
  });
  return (await Promise.all(catalogs)).reverse();
}

export async function runJob(job: ValidationJob, client?: RawReader): Promise<ValidationResult> {
  const input = withoutLists(job.objects);
  const validator = new Validator({
    catalogs: [catalogOf(input), ...(await givenCatalogs(job.crds))],
    cluster: client && new ClusterSchemas(client),
    allowMissingSchemas: job.allowMissingSchemas,
  });
  const findings: ValidationResult['findings'] = [];
  const unchecked: (Unchecked | undefined)[] = [];
  const objects: unknown[] = [];
  for (const [index, object] of input.entries()) {
    const outcome = await validator.check(object);
    for (const problem of outcome.problems) findings.push({ index, ...toFinding(object, problem) });
    unchecked.push(outcome.unchecked);
    objects.push(outcome.stored);
  }
  return { valid: findings.length === 0, findings, unchecked: mergeUnchecked(unchecked), objects };
}
