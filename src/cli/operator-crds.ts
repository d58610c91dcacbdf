import { isDeepStrictEqual } from 'node:util';
import { ConfigError } from '../api/errors.ts';
import type { Operator } from '../api/operator.ts';
import type { DefinedResource } from '../api/resource.ts';
import { type CrdManifest, customResourceDefinition } from '../manifests/schema/crd/definition.ts';
import type { JsonSchema } from '../manifests/schema/json-schema.ts';

/** The names and types of a schema's fields: what pruning goes by. */
function shapeOf({ type, properties = {}, items, additionalProperties: values, ...rest }: JsonSchema): unknown {
  const fields = Object.fromEntries(Object.entries(properties).map(([name, field]) => [name, shapeOf(field)]));
  return [
    type,
    fields,
    items && shapeOf(items),
    typeof values === 'object' && shapeOf(values),
    rest['x-kubernetes-preserve-unknown-fields'],
  ];
}

/** The CRDs of an operator's resources, without their `conversion`. Refuses versions that would lose each other's fields. */
export function operatorCrds({ webhooks }: Operator, resources: DefinedResource<unknown>[]): CrdManifest[] {
  return resources.map((resource) => {
    const crd = customResourceDefinition(resource);
    if (webhooks.some(({ type, name }) => type === 'conversion' && name === crd.metadata.name)) return crd;
    const [stored, ...others] = crd.spec.versions.map((version) => ({
      ...version,
      shape: shapeOf(version.schema!.openAPIV3Schema as JsonSchema),
    }));
    const other = others.find(({ served, shape }) => served && !isDeepStrictEqual(shape, stored.shape));
    if (!other) return crd;
    throw new ConfigError(
      `${crd.metadata.name} has different fields in ${stored.name} and ${other.name}, so a write through one would drop ` +
        'those of the other. Add a conversionWebhook to the operator',
    );
  });
}
