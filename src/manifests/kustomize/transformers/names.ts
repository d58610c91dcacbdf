import { appended, type Node, textOf } from '../../yaml/node.ts';
import type { FieldSpecs } from '../config/field-specs.ts';
import { selects } from '../config/gvk.ts';
import { setScalar, untyped } from '../fields/edit.ts';
import { editFields, specsByType } from '../fields/walk.ts';
import type { ResourceSet } from '../resources/resource-set.ts';
import { forEach } from '../resources/resource.ts';

/** Adds a prefix or a suffix to names, except of the kinds whose names have a meaning. */
export function addToNames(
  resources: ResourceSet,
  end: 'prefixes' | 'suffixes',
  text: string,
  specs: FieldSpecs,
): void {
  const specsFor = specsByType(specs);
  const change = (field: Node): Node =>
    setScalar(field, untyped(end === 'prefixes' ? text + textOf(field) : textOf(field) + text));
  forEach(resources, (resource) => {
    const { type } = resource;
    const { kind } = resource.original;
    if (
      kind === 'CustomResourceDefinition' ||
      kind === 'Namespace' ||
      (kind === 'APIService' && type.group === 'apiregistration.k8s.io')
    )
      return;
    for (const spec of kind === type.kind
      ? specsFor(type)
      : specs.filter((other) => selects(other, { ...type, kind }))) {
      if (spec.path === 'metadata/name' && text !== '') {
        resource[end] = appended(resource[end], text);
        resource.remember();
      }
      if (selects(spec, type)) resource.node = editFields(resource.node, spec, change, 'str');
    }
  });
}
