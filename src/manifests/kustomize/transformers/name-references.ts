// Points fields that hold the name of another object at the name which that object has now.
import { childrenOf, fieldOf, isNull, type Mapping, type Node, textOf } from '../../yaml/node.ts';
import { NodeError } from '../../yaml/source.ts';
import { toValue } from '../../yaml/value.ts';
import type { FieldSpec, NameReference } from '../config/field-specs.ts';
import { type Gvk, selects } from '../config/gvk.ts';
import { setField, setScalar, untyped, wrongKind } from '../fields/edit.ts';
import { editFields } from '../fields/walk.ts';
import type { ResourceSet } from '../resources/resource-set.ts';
import { forEach, perType, type Resource } from '../resources/resource.ts';
import { CLUSTER_SCOPE, type ResourceType } from '../schema/schema.ts';

interface Rule {
  target: Gvk;
  spec: FieldSpec;
}

export function fixNameReferences(resources: ResourceSet, references: readonly NameReference[]): void {
  const rulesFor = (gvk: Gvk): Rule[] => {
    const rules: Rule[] = [];
    for (const target of references)
      for (const spec of target.referrers) if (selects(spec, gvk)) rules.push({ target, spec });
    return rules;
  };
  const rulesByType = perType<Rule[]>(rulesFor);
  const finder = new Finder(resources);
  let referrer: Resource;
  let rule: Rule;

  const fixOne = (field: Node): Node => {
    if (isNull(field)) return field;
    if (field.shape === 'scalar') {
      const found = finder.find(referrer, rule, field.text, undefined);
      return found && found.name !== field.text ? setScalar(field, untyped(found.name)) : field;
    }
    if (field.shape !== 'mapping') throw wrongKind(field, 'a name or a mapping with a name');
    const name = field.get('name');
    if (name === undefined) throw new NodeError('this reference has no name', field);
    const found = finder.find(referrer, rule, textOf(name), field);
    if (!found || (found.name === textOf(name) && found.namespace === '')) return field;
    const renamed = setField(field, 'name', untyped(found.name));
    return found.namespace === '' ? renamed : setField(renamed, 'namespace', untyped(found.namespace));
  };
  const fix = (field: Node): Node => (field.shape === 'sequence' ? field.map(fixOne) : fixOne(field));

  forEach(resources, (resource) => {
    referrer = resource;
    const blank =
      resource.kind === 'RoleBinding'
        ? accountNamespaces(resource).find((namespace) => typeof toValue(namespace, 'kustomize') !== 'string')
        : undefined;
    if (blank) throw new NodeError('the namespace of a subject must be a string', blank);
    const { kind } = resource.original;
    for (rule of kind === resource.kind ? rulesByType(resource.type) : rulesFor({ ...resource.type, kind })) {
      const fixed = editFields(resource.node, rule.spec, fix);
      if (fixed !== resource.node) resource.node = fixed;
    }
  });
}

/** A small group is read faster than it is split. */
const SPLIT_FROM = 9;

function file(groups: Map<string, Group>, key: string, resource: Resource): void {
  const group = groups.get(key);
  if (!group) groups.set(key, new Group([resource]));
  else if (group.members.at(-1) !== resource) group.members.push(resource);
}

/** A set of objects that is split when first asked, as most are never asked. A small one gives all, so callers check again. */
class Group {
  readonly members: Resource[];
  #splits: Map<(resource: Resource) => string, Map<string, Group>> | undefined;
  #byKind: Map<Gvk, Group> | undefined;

  constructor(members: Resource[]) {
    this.members = members;
  }

  /** The members that were ever of this kind. */
  ofKind(kind: Gvk): Group {
    if (this.members.length < SPLIT_FROM) return this;
    let group = (this.#byKind ??= new Map<Gvk, Group>()).get(kind);
    if (!group) this.#byKind.set(kind, (group = new Group(this.members.filter((member) => everOfKind(member, kind)))));
    return group;
  }

  /** The members with one of the keys. */
  narrow(keyOf: (resource: Resource) => string, keys: () => Iterable<string>): Group[] {
    if (this.members.length < SPLIT_FROM) return [this];
    let split = (this.#splits ??= new Map()).get(keyOf);
    if (!split) {
      this.#splits.set(keyOf, (split = new Map()));
      for (const member of this.members) file(split, keyOf(member), member);
    }
    return [...new Set(keys())].flatMap((key) => split.get(key) ?? []);
  }
}

const scopeOf = (resource: Resource): string => resource.scope;
const originalScopeOf = (resource: Resource): string => resource.original.scope;
const lastPrefixOf = (resource: Resource): string => resource.prefixes.at(-1) ?? '';
const lastSuffixOf = (resource: Resource): string => resource.suffixes.at(-1) ?? '';

class Finder {
  readonly #resources: ResourceSet;
  /** Only an object that has had another identity is ever referred to. */
  readonly #byPreviousName = new Map<string, Group>();
  #byOriginalScope: Map<string, Group> | undefined;
  #subjects: { of: Resource; namespaces: Set<string> } | undefined;

  constructor(resources: ResourceSet) {
    this.#resources = resources;
    for (const resource of resources) {
      for (const { name } of resource.previous) file(this.#byPreviousName, name, resource);
    }
  }

  /** The object that a field refers to. `reference` is the mapping around the name, if the spec names one. */
  find(referrer: Resource, { target, spec }: Rule, name: string, reference: Mapping | undefined): Resource | undefined {
    const named = this.#byPreviousName.get(name);
    if (!named) return undefined;
    let groups = this.#nearby(named.ofKind(target), referrer);
    const stated = reference?.get('namespace');
    const namespace = textOf(stated);
    // A stated namespace is the one that the object started in, unless nothing started there.
    const namespaceOf = stated && (this.#anyStartedIn(namespace, referrer) ? originalScopeOf : scopeOf);
    if (namespaceOf) groups = groups.flatMap((group) => group.narrow(namespaceOf, () => [namespace]));

    const role = spec.path.endsWith('roleRef/name') ? roleOf(referrer) : undefined;
    const qualifies = (candidate: Resource): boolean =>
      everOfKind(candidate, target) &&
      (!role || everOfKind(candidate, role)) &&
      (!namespaceOf || (namespaceOf(candidate) === namespace && namespace !== CLUSTER_SCOPE)) &&
      this.#sees(referrer, candidate) &&
      (referrer.type.clusterScoped ||
        candidate.type.clusterScoped ||
        candidate.kind === 'ServiceAccount' ||
        candidate.scope === referrer.scope);

    let first: Resource | undefined;
    const several = groups.some(({ members }) =>
      members.some((member) => qualifies(member) && (first ??= member) !== member),
    );
    if (!several) return first;

    // Several had the name, so prefer those that came through the same overlays as the referrer.
    for (const keyOf of [lastPrefixOf, lastSuffixOf]) {
      if (keyOf(referrer) !== '') groups = groups.flatMap((group) => group.narrow(keyOf, () => [keyOf(referrer), '']));
    }
    let candidates = groups.flatMap(({ members }) =>
      members.filter((member) => qualifies(member) && sameOverlays(member, referrer, true)),
    );
    if (candidates.length > 1) candidates = candidates.filter((candidate) => sameOverlays(candidate, referrer, false));
    if (
      candidates.some(
        (other) => other.name !== candidates[0].name || (reference && other.namespace !== candidates[0].namespace),
      )
    ) {
      throw new NodeError(`'${name}' could refer to any of ${candidates.slice(0, 5).join(', ')}`);
    }
    return candidates[0];
  }

  #nearby(group: Group, referrer: Resource): Group[] {
    return referrer.type.clusterScoped
      ? [group]
      : group.narrow(scopeOf, () => [
          referrer.scope,
          CLUSTER_SCOPE,
          ...Array.from(this.#subjectNamespaces(referrer), (namespace) => namespace || 'default'),
        ]);
  }

  #sees(referrer: Resource, other: Resource): boolean {
    return (
      referrer.type.clusterScoped ||
      other.type.clusterScoped ||
      other.scope === referrer.scope ||
      this.#subjectNamespaces(referrer).has(other.namespace)
    );
  }

  /** A RoleBinding also sees the namespaces of its ServiceAccounts. */
  #subjectNamespaces(referrer: Resource): ReadonlySet<string> {
    if (this.#subjects?.of !== referrer) {
      this.#subjects = { of: referrer, namespaces: new Set(accountNamespaces(referrer).map(textOf)) };
    }
    return this.#subjects.namespaces;
  }

  #anyStartedIn(namespace: string, referrer: Resource): boolean {
    if (!this.#byOriginalScope) {
      this.#byOriginalScope = new Map();
      for (const resource of this.#resources) file(this.#byOriginalScope, resource.original.scope, resource);
    }
    const group = this.#byOriginalScope.get(namespace);
    return (
      group !== undefined &&
      this.#nearby(group, referrer).some(({ members }) => members.some((member) => this.#sees(referrer, member)))
    );
  }
}

function everOfKind(resource: Resource, selector: Partial<Gvk>): boolean {
  const { type } = resource;
  return resource.previous.some(({ kind }) =>
    selects(selector, kind === type.kind ? type : ({ ...type, kind } satisfies ResourceType)),
  );
}

function accountNamespaces(binding: Resource): Node[] {
  const subjects = binding.kind === 'RoleBinding' ? binding.node.get('subjects') : undefined;
  return (subjects ? childrenOf(subjects) : []).flatMap(
    (subject) => (textOf(fieldOf(subject, 'kind')) === 'ServiceAccount' && fieldOf(subject, 'namespace')) || [],
  );
}

function roleOf(binding: Resource): Partial<Gvk> | undefined {
  const [group, kind] = ['apiGroup', 'kind'].map((key) => fieldOf(binding.node.get('roleRef'), key));
  return group && kind && { group: textOf(group), kind: textOf(kind) };
}

/** Whether the prefixes and suffixes of one end as those of the other. With `loosely`, having none matches any. */
function sameOverlays(a: Resource, b: Resource, loosely: boolean): boolean {
  const agree = (left: readonly string[], right: readonly string[]): boolean => {
    const shared = Math.min(left.length, right.length);
    if (shared === 0) return loosely || left.length === right.length;
    return left.slice(-shared).every((text, index) => text === right[right.length - shared + index]);
  };
  return agree(a.prefixes, b.prefixes) && agree(a.suffixes, b.suffixes);
}
