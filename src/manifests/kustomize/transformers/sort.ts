import { compareText, FIRST_KINDS, gvkOrder, LAST_KINDS } from '../config/gvk.ts';
import type { SortOptions } from '../config/settings.ts';
import { failure } from '../failure.ts';
import type { Resource } from '../resources/resource.ts';
import type { ResourceType } from '../schema/schema.ts';

export function sortResources(
  resources: Iterable<Resource>,
  { order, legacySortOptions: kinds }: SortOptions,
): Resource[] {
  if (order !== 'legacy' && order !== 'fifo') throw failure('the order must be legacy or fifo');
  if (order === 'fifo' && kinds) throw failure('legacySortOptions need the order legacy');
  if (order === 'fifo') return [...resources];

  const byType = new Map<ResourceType, { resource: Resource; key: string }[]>();
  for (const resource of resources) {
    const entry = { resource, key: `${resource.namespace || '~X'}|${resource.name || '~N'}` };
    if (!byType.get(resource.type)?.push(entry)) byType.set(resource.type, [entry]);
  }
  const compare = kinds ? gvkOrder(kinds.orderFirst ?? [], kinds.orderLast ?? []) : gvkOrder(FIRST_KINDS, LAST_KINDS);
  // The core group comes last, except that its Namespace precedes any other kind of that name.
  const reversed = (a: ResourceType, b: ResourceType): boolean =>
    a.kind === 'Namespace' && b.kind === 'Namespace' && (a.group === '' || b.group === '');
  return [...byType.keys()]
    .sort((a, b) => (reversed(a, b) ? compare(b, a) : compare(a, b)))
    .flatMap((type) =>
      byType
        .get(type)!
        .sort((a, b) => compareText(a.key, b.key))
        .map(({ resource }) => resource),
    );
}
