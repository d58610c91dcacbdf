// The flags that `run` and `generate` share. The generated Deployment passes them to `run`, and the RBAC follows them.
import { checkNamespaces } from '../api/declaration.ts';
import { formatLabelSelector } from '../api/selector.ts';
import { MAX_SHARDS } from '../main/election/options.ts';
import { usageError } from './command.ts';
import { checkFlags, integerFlag } from './flag-values.ts';

export const PLACEMENT_FLAGS = {
  namespaces: { type: 'string', multiple: true, value: 'A,B', help: 'Watch only these namespaces' },
  'namespace-selector': { type: 'string', value: 'LABELS', help: 'Watch the namespaces whose labels match' },
  shards: { type: 'string', value: 'N', help: 'Spread the objects over the replicas, in N shards' },
} as const;

export interface Placement {
  namespaces: string[] | { labels: string } | undefined;
  shards: number | undefined;
}

export function placementOf(flags: {
  namespaces?: string[];
  'namespace-selector'?: string;
  shards?: string;
}): Placement {
  const names = flags.namespaces?.flatMap((list) => list.split(','));
  const labels = flags['namespace-selector'];
  if (names && labels !== undefined) throw usageError('Give --namespaces or --namespace-selector, not both.');
  if (labels?.trim() === '') throw usageError('--namespace-selector is empty, which would match every namespace.');
  if (names) checkFlags(() => checkNamespaces('--namespaces', names));
  return {
    namespaces:
      labels === undefined ? names && [...new Set(names)] : { labels: checkFlags(() => formatLabelSelector(labels)) },
    shards: flags.shards === undefined ? undefined : integerFlag('shards', flags.shards, 1, MAX_SHARDS),
  };
}

export function placementArgs({ namespaces, shards }: Placement): string[] {
  const args = shards ? [`--shards=${shards}`] : [];
  if (!namespaces) return args;
  return [
    ...args,
    'labels' in namespaces ? `--namespace-selector=${namespaces.labels}` : `--namespaces=${namespaces.join(',')}`,
  ];
}
