import { isNull, Mapping, type Node, Scalar } from '../../yaml/node.ts';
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
  const typed = keys.filter(mayBeTyped);
  const specsFor = specsByType(specs);
  const view =
    keys.some(isNote) || specs.some(({ path, create }) => !create && path === 'metadata/annotations')
      ? 'annotated'
      : 'node';
  let values: LinkedScalar[];
  const set = (field: Node): Node => {
    if (isNull(field)) return field;
    let present: Set<string> | undefined;
    // A key that exists gets a copy of the node, and lends it its style. Only keys that are added share the node.
    const mapping = asMapping(field).map((old, index) => {
      const position = positions.get((field as Mapping).keys[index]);
      if (position === undefined) return old;
      (present ??= new Set()).add(keys[position]);
      const next = overwrite(old, new Scalar(values[position].text, values[position].tag));
      rewrite(values[position], next);
      return next;
    });
    const added = <T>(list: T[]): T[] => (present ? list.filter((_, position) => !present!.has(keys[position])) : list);
    const bareKeys =
      typed.length > 0 ? [...(mapping.bareKeys ?? []), ...typed.filter((key) => !present?.has(key))] : mapping.bareKeys;
    return new Mapping(
      mapping.keys.concat(added(keys)),
      mapping.values.concat(added(values).map(guarded)),
      mapping.flow,
      mapping.offset,
      bareKeys,
    );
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
