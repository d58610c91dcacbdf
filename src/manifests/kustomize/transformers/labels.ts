import { isNull, type Node, Scalar } from '../../yaml/node.ts';
import { addSpecs, type FieldConfig, FieldSpec, type FieldSpecs } from '../config/field-specs.ts';
import type { Kustomization } from '../config/kustomization.ts';
import { asMapping, guarded, LinkedScalar, overwrite, rewrite } from '../fields/edit.ts';
import { editAll, specsByType } from '../fields/walk.ts';
import { isNote } from '../resources/notes.ts';
import type { ResourceSet } from '../resources/resource-set.ts';
import { forEach } from '../resources/resource.ts';

export const OWN_LABELS: FieldSpecs = [new FieldSpec({}, 'metadata/labels', true)];

/** Sets labels or annotations in each mapping that the specs name. */
export function setEntries(
  resources: ResourceSet,
  entries: ReadonlyMap<string, string> | undefined,
  specs: FieldSpecs,
): void {
  if (!entries?.size) return;
  const keys = [...entries.keys()];
  const texts = [...entries.values()];
  const specsFor = specsByType(specs);
  const view =
    keys.some(isNote) || specs.some(({ path, create }) => !create && path === 'metadata/annotations')
      ? 'annotated'
      : 'node';
  let values: LinkedScalar[];
  const set = (field: Node): Node => {
    if (isNull(field)) return field;
    let mapping = asMapping(field);
    for (let index = 0; index < keys.length; index++) {
      const value = guarded(values[index]) as LinkedScalar;
      const old = mapping.get(keys[index]);
      // Only a key that is added shares the node. One that exists gets a copy, and lends its style to the others.
      const next = old ? overwrite(old, new Scalar(value.text, value.tag)) : value;
      if (old) rewrite(value, next);
      mapping = mapping.with(keys[index], next);
    }
    return mapping;
  };
  forEach(resources, (resource) => {
    values = texts.map((text) => new LinkedScalar(text, 'str'));
    resource[view] = editAll(resource[view], specsFor(resource.type), set, 'mapping');
  });
}

/** The fields that an entry of `labels` reaches. */
export function labelSpecs(label: NonNullable<Kustomization['labels']>[number], config: FieldConfig): FieldSpecs {
  const own = addSpecs(label.fields ?? [], config.labels);
  if (label.includeSelectors) return addSpecs(own, config.commonLabels);
  return addSpecs(label.includeTemplates ? addSpecs(own, config.templateLabels) : own, OWN_LABELS);
}
