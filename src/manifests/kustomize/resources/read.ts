import {
  childrenOf,
  describeNode,
  fieldOf,
  isEmpty,
  isNull,
  type Mapping,
  type Node,
  stringOf,
} from '../../yaml/node.ts';
import { parseDocuments } from '../../yaml/parser.ts';
import { NodeError, Source } from '../../yaml/source.ts';
import { throughJson } from '../merge/through-json.ts';
import { isNote } from './notes.ts';

/** An object as its file has it. */
export interface Manifest {
  readonly node: Mapping;
  readonly source?: Source;
  /** Whether it has annotations that kustomize takes as its own bookkeeping. */
  readonly hasNotes?: boolean;
}

export function readManifests(content: string | Uint8Array, name: string): Manifest[] {
  const source = new Source(content, name);
  return manifestsIn(source, parseDocuments(source, 'lenient'));
}

/** The objects in a file's documents, with lists replaced by their items. */
export function manifestsIn(source: Source, documents: readonly Node[]): Manifest[] {
  const misplaced = source.text.search(/\n---[ \t]*[^ \t\n#]/);
  if (misplaced >= 0) throw source.error('nothing but a comment may follow "---" on its line', misplaced + 1);
  return source.reading(() => {
    // A lone List gives way to its items. Other lists go through JSON, and their items come last.
    const queue = objectsIn(source.text.includes('\n---') ? documents : documents.flatMap(unwrapped));
    const manifests: Manifest[] = [];
    for (const node of queue) {
      const items = stringOf(node.get('kind')).endsWith('List') ? node.get('items') : undefined;
      if (items?.shape === 'sequence') {
        for (const item of items.items)
          for (const object of objectsIn(unwrapped(throughJson(item, 'json')))) queue.push(object);
      } else if (items === undefined) {
        const annotations = fieldOf(node.get('metadata'), 'annotations');
        manifests.push({ node, source, hasNotes: annotations?.shape === 'mapping' && annotations.keys.some(isNote) });
      } else if (!isNull(items)) throw new NodeError(`items must be a list, not ${describeNode(items)}`, items);
    }
    return manifests;
  });
}

function unwrapped(node: Node): readonly Node[] {
  const kind = stringOf(fieldOf(node, 'kind'));
  const items = kind === 'List' || kind === 'ResourceList' ? fieldOf(node, 'items') : undefined;
  return items ? childrenOf(items) : [node];
}

function objectsIn(documents: readonly Node[]): Mapping[] {
  const objects = documents.filter((node) => !isEmpty(node));
  for (const node of objects) checkObject(node);
  return objects as Mapping[];
}

export function checkObject(node: Node): void {
  if (node.shape !== 'mapping')
    throw new NodeError(`expected a Kubernetes object but found ${describeNode(node)}`, node);
  const kind = stringOf(node.get('kind'));
  if (kind === '') throw new NodeError('this object has no kind', node);
  if (!kind.endsWith('List') && stringOf(fieldOf(node.get('metadata'), 'name')) === '')
    throw new NodeError(`this ${kind} has no metadata.name`, node);
}

/** Reads an entry that may be YAML or the name of a file, and gives undefined for the second. */
export function readInline(entry: string): Manifest[] | undefined {
  if (entry !== '' && !/[\n{]|: /.test(entry)) return undefined;
  try {
    return readManifests(entry, 'inline YAML');
  } catch (error) {
    if (/^\{|\n/.test(entry.trim())) throw error;
    return undefined;
  }
}
