import { ConfigError } from './errors.ts';
import { groupKind } from './kind.ts';
import type { Operator } from './operator.ts';
import { type DefinedResource, isDefinedResource } from './resource.ts';

/**
 * The stored version of each kind whose CRD belongs to an operator: those with a schema that it declares, and those
 * among `exported`, the exports of its module.
 */
export function operatorResources(operator: Operator, exported: readonly unknown[] = []): DefinedResource<unknown>[] {
  const definitions = operator.controllers.map(({ definition }) => definition);
  const mentioned = [
    ...definitions.flatMap(({ declarations }) => declarations.map(({ kind }) => kind)),
    ...[operator, ...definitions].flatMap(({ permissions }) => permissions.map(({ target }) => target)),
    ...operator.webhooks.map(({ resource }) => resource),
    ...exported,
  ].filter(isDefinedResource);

  return [...new Set(mentioned.map(groupKind))].toSorted().map((kind) => {
    const versions = [...new Set(mentioned.filter((resource) => groupKind(resource) === kind))];
    const stored = versions.find((candidate) =>
      versions.every((other) => other === candidate || candidate.definition.otherVersions?.includes(other)),
    );
    if (stored) return stored;
    throw new ConfigError(
      `${kind} is defined more than once (${versions.map(({ version }) => version).join(', ')}). ` +
        "List the others in the stored version's otherVersions, and export that one from the operator's module",
    );
  });
}
