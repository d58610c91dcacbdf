import type { KubeClient } from '../../../api/client.ts';
import { ConfigError } from '../../../api/errors.ts';
import type { Resource } from '../../../api/kind.ts';
import { isDefinedResource } from '../../../api/resource.ts';
import { customResourceDefinition } from '../crd/definition.ts';
import type { Finding, Unchecked } from './validator.ts';

export interface ValidateOptions {
  /**
   * Where the schemas of custom resources come from, besides the CRDs in the input: files or folders of CRDs, CRD
   * objects, and resources from `defineResource`.
   */
  crds?: readonly (string | Resource<unknown> | object)[];
  /** Takes all other schemas from this cluster's OpenAPI, in place of the bundled ones. */
  cluster?: KubeClient;
  /** Lets a custom resource without a schema pass, and lists it under `unchecked`. */
  allowMissingSchemas?: boolean;
}

export interface ValidationResult {
  /** Whether there are no findings. */
  valid: boolean;
  /** `index` is the object's place in `objects`. */
  findings: (Finding & { index: number })[];
  /** What the API server would check beyond this. */
  unchecked: Unchecked[];
  /**
   * The input, with each `List` replaced by its items and each custom resource pruned and defaulted as the server
   * would store it. Parts that needed no change may be shared with the input.
   */
  objects: unknown[];
}

/** A validation as plain data, which can cross threads. */
export interface ValidationJob {
  objects: readonly unknown[];
  /** Paths, and CRD objects. */
  crds: (string | object)[];
  allowMissingSchemas: boolean;
}

export function toJob(input: object, { crds = [], allowMissingSchemas = false }: ValidateOptions): ValidationJob {
  if (typeof input !== 'object' || input === null) {
    throw new ConfigError(
      `validate takes an object or an array of objects, not ${input === null ? 'null' : typeof input}`,
    );
  }
  if (!Array.isArray(crds)) throw new ConfigError('crds must be an array');
  return {
    objects: Array.isArray(input) ? input : [input],
    crds: crds.map((source: string | object) =>
      isDefinedResource(source) ? customResourceDefinition(source) : source,
    ),
    allowMissingSchemas,
  };
}

/**
 * Checks objects against their schemas as the API server does when it creates them with strict field validation.
 * The input is not changed. Invalid objects give findings; only a wrong option or an unreachable cluster rejects.
 */
export async function validate(
  input: object | readonly object[],
  options: ValidateOptions = {},
): Promise<ValidationResult> {
  const job = toJob(input, options);
  // Users of the entry's other functions should not pay for loading the schemas.
  const { runJob } = await import('./validation-job.ts');
  return runJob(job, options.cluster);
}
