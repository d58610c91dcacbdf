import { appended, isNull, Mapping, type Node, Scalar } from '../../yaml/node.ts';
import { mayBeTyped } from '../../yaml/resolve.ts';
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
  const positions = new Map(keys.map((key, position) => [key, position]));
  const typed = keys.map(mayBeTyped);
  const specsFor = specsByType(specs);
  const view =
    keys.some(isNote) || specs.some(({ path, create }) => !create && path === 'metadata/annotations')
      ? 'annotated'
      : 'node';
  let values: LinkedScalar[];
  const set = (field: Node): Node => {
    if (isNull(field)) return field;
    const old = asMapping(field);
    const newKeys = old.keys.slice();
    const newValues = old.values.slice();
    let present: Set<number> | undefined;
    // A key that exists gets a copy of the node, and lends it its style. Only keys that are added share the node.
    for (let index = 0; index < newKeys.length; index++) {
      const position = positions.get(newKeys[index]);
      if (position === undefined) continue;
      (present ??= new Set()).add(position);
      newValues[index] = overwrite(newValues[index], new Scalar(values[position].text, values[position].tag));
      rewrite(values[position], newValues[index]);
    }
    let { bareKeys } = old;
    for (let position = 0; position < keys.length; position++) {
      if (present?.has(position)) continue;
      newKeys.push(keys[position]);
      newValues.push(guarded(values[position]));
      if (typed[position]) bareKeys = appended(bareKeys ?? [], keys[position]);
    }
    return new Mapping(newKeys.slice(), newValues.slice(), old.flow, old.offset, bareKeys);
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
