import { fieldOf, isNull, type Mapping, type Node, Scalar, Sequence, stringOf } from '../../yaml/node.ts';
import { FieldSpec, type FieldSpecs } from '../config/field-specs.ts';
import { selects } from '../config/gvk.ts';
import { failure } from '../failure.ts';
import { asMapping, asScalar, itemsOf, setScalar, untyped } from '../fields/edit.ts';
import { editAt } from '../fields/path.ts';
import { editAll, editFields } from '../fields/walk.ts';
import { HELM_GENERATED } from '../resources/notes.ts';
import type { ResourceSet } from '../resources/resource-set.ts';
import { forEach, perType, type Resource } from '../resources/resource.ts';

interface NamespaceSettings {
  namespace: string;
  specs: FieldSpecs;
  unsetOnly?: boolean;
  setRoleBindingSubjects?: string;
}

const OWN_NAMESPACE = new FieldSpec({}, 'metadata/namespace', true);
/** The field and value that mark the subjects to move, for each mode. */
const SUBJECTS = new Map([
  ['defaultOnly', ['name', 'default']],
  ['allServiceAccounts', ['kind', 'ServiceAccount']],
  ['none', undefined],
]);

const isBinding = (kind: string): boolean => kind === 'RoleBinding' || kind === 'ClusterRoleBinding';

export function namespaceSetter({
  namespace,
  specs,
  unsetOnly,
  setRoleBindingSubjects,
}: NamespaceSettings): (resource: Resource) => void {
  const mode = setRoleBindingSubjects || 'defaultOnly';
  if (!SUBJECTS.has(mode)) throw failure(`setRoleBindingSubjects must be one of ${[...SUBJECTS.keys()].join(', ')}`);
  const marker = SUBJECTS.get(mode);
  const value = new Scalar(namespace, 'str');
  const set = (field: Node): Node => (unsetOnly && stringOf(field) !== '' ? field : setScalar(field, value));

  const moveSubject = (subject: Node): Node => {
    const field = asMapping(subject).get(marker![0]);
    return field && stringOf(asScalar(field)) === marker![1]
      ? editAt(subject, ['namespace'], set, untyped(''))
      : subject;
  };
  const moveSubjects = (binding: Mapping): Mapping => {
    const subjects = fieldOf(binding, 'subjects');
    if (!subjects || isNull(subjects)) return binding;
    return binding.with(
      'subjects',
      subjects.shape === 'sequence' ? subjects.map(moveSubject) : new Sequence(itemsOf(subjects)),
    );
  };
  const specsFor = perType((type) =>
    specs.filter(
      (spec) =>
        selects(spec, type) &&
        spec.path !== 'metadata/namespace' &&
        (spec.path !== 'metadata/name' || type.apiVersion === 'v1') &&
        !(isBinding(spec.kind) && spec.path === 'subjects/namespace'),
    ),
  );
  return (resource) => {
    let { node } = resource;
    if (!resource.type.clusterScoped) node = editFields(node, OWN_NAMESPACE, set, 'none');
    if (marker && isBinding(resource.kind)) node = moveSubjects(node);
    resource.node = editAll(node, specsFor(resource.type), set, 'str');
  };
}

export function setNamespace(resources: ResourceSet, settings: NamespaceSettings): void {
  const move = namespaceSetter(settings);
  if (settings.namespace === '') return;
  forEach(resources, (resource) => {
    // A chart is told the namespace, and decides for itself.
    if (resource.note(HELM_GENERATED) === 'true') return;
    resource.remember();
    move(resource);
  });
  resources.checkUnique();
}
