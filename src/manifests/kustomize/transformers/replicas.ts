import { Scalar } from '../../yaml/node.ts';
import type { FieldSpecs } from '../config/field-specs.ts';
import { selects } from '../config/gvk.ts';
import type { ReplicaSettings } from '../config/settings.ts';
import { failure } from '../failure.ts';
import { setScalar } from '../fields/edit.ts';
import { editFields } from '../fields/walk.ts';
import type { ResourceSet } from '../resources/resource-set.ts';
import { forEach } from '../resources/resource.ts';

export function setReplicas(
  resources: ResourceSet,
  { name = '', count = 0 }: ReplicaSettings,
  specs: FieldSpecs,
): void {
  const value = new Scalar(String(count), 'int');
  let found = false;
  forEach(resources.withName(name), (resource) => {
    const { group, version } = resource.type;
    for (const spec of specs) {
      if (
        !resource.everWas(
          (identity) => identity.name === name && selects(spec, { group, version, kind: identity.kind }),
        )
      )
        continue;
      found = true;
      if (selects(spec, resource.type))
        resource.node = editFields(resource.node, spec, (field) => setScalar(field, value), 'int');
    }
  });
  if (!found)
    throw failure(
      `no object named '${name}' is of a kind that has replicas (${specs.map(({ kind }) => kind).join(', ')})`,
    );
}
