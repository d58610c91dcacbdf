import { stringOf } from '../../yaml/node.ts';
import { failure } from '../failure.ts';
import { metadataMap, setMetadata, stringMapping, withMetadataMap } from '../fields/edit.ts';
import { BEHAVIOR, isProtected, NEEDS_HASH, ORIGIN } from '../resources/notes.ts';
import type { ResourceSet } from '../resources/resource-set.ts';
import type { Resource } from '../resources/resource.ts';

/** Adds a generated object, or as its `behavior` says merges it into or puts it in the place of one that exists. */
export function absorb(resources: ResourceSet, generated: Resource): void {
  const behavior = generated.note(BEHAVIOR);
  const updates = behavior === 'merge' || behavior === 'replace';
  const matches = resources.withIdentity(generated.type, generated);
  const name = generated.toString();
  if (matches.length > 1) throw failure(`${name} matches more than one object: ${matches.join(', ')}`);
  if (matches.length === 0 && updates) throw failure(`there is no ${name} to ${behavior}`);
  if (matches.length === 0) return resources.add(generated);
  const [old] = matches;
  if (!updates) throw failure(`${name} exists already (${old.describe()}); its behavior must be merge or replace`);

  // The old object's history carries over, and its name has a hash only if both ask for one.
  const annotations = metadataMap(old.annotated, 'annotations');
  for (const [key, text] of metadataMap(generated.annotated, 'annotations')) {
    if (!isProtected(key) && !(key === ORIGIN && behavior === 'merge' && annotations.has(key)))
      annotations.set(key, text);
  }
  if (generated.note(NEEDS_HASH) === undefined) annotations.delete(NEEDS_HASH);
  let node = withMetadataMap(generated.node, 'annotations', annotations);
  node = withMetadataMap(node, 'labels', new Map([...metadataMap(old.node, 'labels'), ...metadataMap(node, 'labels')]));
  node = setMetadata(setMetadata(node, 'name', old.name), 'namespace', old.namespace);
  for (const field of behavior === 'merge' ? ['data', 'binaryData'] : []) {
    const data = new Map<string, string>();
    for (const part of [old.node.get(field), node.get(field)]) {
      if (part?.shape === 'mapping') part.keys.forEach((key, index) => data.set(key, stringOf(part.values[index])));
    }
    node = data.size > 0 ? node.with(field, stringMapping(data)) : node.without(field);
  }
  old.annotated = node;
}
