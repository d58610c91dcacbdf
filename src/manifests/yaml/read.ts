import { isNull, type Node } from './node.ts';
import { parseDocuments } from './parser.ts';
import { Source } from './source.ts';
import { toValue } from './value.ts';

export interface YamlDocument {
  /** Plain data. Integers past 2^53 are bigints. */
  value: unknown;
  /** The line on which the document's content starts, counting from 1. */
  line: number;
  /** The line of the field at `path`, or of the nearest enclosing field that exists. */
  lineOf(path: readonly (string | number)[]): number;
}

/** Reads the documents of a YAML or JSON file as kubectl does, leaving out empty ones. `file` names it in errors. */
export function readYaml(input: string | Uint8Array, file = 'YAML'): YamlDocument[] {
  const source = new Source(input, file);
  return parseDocuments(source, 'strict')
    .filter((root) => !isNull(root))
    .map((root) => new Document(source, root));
}

class Document implements YamlDocument {
  readonly value: unknown;
  readonly #source: Source;
  readonly #root: Node;

  constructor(source: Source, root: Node) {
    this.value = source.reading(() => toValue(root, 'kubectl'));
    this.#source = source;
    this.#root = root;
  }

  get line(): number {
    return this.lineOf([]);
  }

  lineOf(path: readonly (string | number)[]): number {
    return this.#source.lineAt(nearest(this.#root, path).offset);
  }
}

function nearest(root: Node, path: readonly (string | number)[]): Node {
  let node = root;
  for (const step of path) {
    const child: Node | undefined =
      node.shape === 'mapping'
        ? node.values[node.keys.lastIndexOf(String(step))]
        : node.shape === 'sequence'
          ? node.items[Number(step)]
          : undefined;
    if (child === undefined) break;
    node = child;
  }
  return node;
}
