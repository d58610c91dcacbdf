import { type Node, textOf } from '../../yaml/node.ts';
import { NodeError } from '../../yaml/source.ts';
import { toValue } from '../../yaml/value.ts';
import { setMetadata } from '../fields/edit.ts';
import { goJson } from '../merge/through-json.ts';
import { NEEDS_HASH } from '../resources/notes.ts';
import type { ResourceSet } from '../resources/resource-set.ts';
import { forEach, type Resource } from '../resources/resource.ts';

/** Digits that could spell a word or be misread are swapped for consonants. */
const SWAPS: Readonly<Record<string, string>> = { 0: 'g', 1: 'h', 3: 'k', a: 'm', e: 't' };

/** Ends the name of each generated object with a hash of its data, so that a change rolls its users over. */
export function addHashes(resources: ResourceSet): void {
  forEach(resources, (resource) => {
    if (resource.note(NEEDS_HASH) !== 'enabled') return;
    const digest = process
      .getBuiltinModule('node:crypto')
      .createHash('sha256')
      .update(hashedText(resource))
      .digest('hex');
    resource.remember();
    resource.node = setMetadata(
      resource.node,
      'name',
      `${resource.name}-${digest.slice(0, 10).replace(/[013ae]/g, (digit) => SWAPS[digit])}`,
    );
  });
}

/** The name is meant to be part of this, and by a slip in kustomize is always empty. */
function hashedText({ kind, node }: Resource): string {
  if (kind !== 'ConfigMap' && kind !== 'Secret')
    throw new NodeError('only a ConfigMap or a Secret can have a hash in its name');
  const extra = kind === 'Secret' ? 'stringData' : 'binaryData';
  const keys = [
    'data',
    ...(kind === 'Secret' ? ['type'] : []),
    ...(node.get(extra)?.shape === 'mapping' ? [extra] : []),
  ];
  return goJson({ kind, name: '', ...Object.fromEntries(keys.map((key) => [key, hashedValue(node.get(key))])) });
}

/** Values pass through floats, so a large integer counts as its nearest. */
function hashedValue(node: Node | undefined): unknown {
  if (node?.shape !== 'mapping') return textOf(node);
  const entries = Object.entries(toValue(node, 'kustomize') as object);
  return Object.fromEntries(entries.map(([key, value]) => [key, typeof value === 'bigint' ? Number(value) : value]));
}
