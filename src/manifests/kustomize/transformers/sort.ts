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

  const byType = new Map<ResourceType, Resource[]>();
  for (const resource of resources)
    if (!byType.get(resource.type)?.push(resource)) byType.set(resource.type, [resource]);
  const compare = kinds ? gvkOrder(kinds.orderFirst ?? [], kinds.orderLast ?? []) : gvkOrder(FIRST_KINDS, LAST_KINDS);
  // The core group comes last, except that its Namespace precedes any other kind of that name.
  const reversed = (a: ResourceType, b: ResourceType): boolean =>
    a.kind === 'Namespace' && b.kind === 'Namespace' && (a.group === '' || b.group === '');
  return [...byType.keys()]
    .sort((a, b) => (reversed(a, b) ? compare(b, a) : compare(a, b)))
    .flatMap((type) => byType.get(type)!.sort(byName));
}

const sortKey = ({ namespace, name }: Resource): string => `${namespace || '~X'}|${name || '~N'}`;

/** The order of the keys, which within one namespace need not be made. */
const byName = (a: Resource, b: Resource): number =>
  a.namespace === b.namespace ? compareText(a.name || '~N', b.name || '~N') : compareText(sortKey(a), sortKey(b));
