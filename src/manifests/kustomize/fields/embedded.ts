import type { Node } from '../../yaml/node.ts';
import { parseDocuments } from '../../yaml/parser.ts';
import { printStyled } from '../../yaml/print-styled.ts';
import { NodeError, Source } from '../../yaml/source.ts';
import { toValue } from '../../yaml/value.ts';
import { goJson } from '../merge/through-json.ts';

/** YAML or JSON inside a string, such as a file in a ConfigMap. */
interface Embedded {
  root: Node;
  /** The string again, with a changed root. */
  write(root: Node): string;
}

export function readEmbedded(text: string): Embedded {
  const source = new Source(text, 'the text in the field');
  const comments = new Set<number>();
  const [root] = parseDocuments(source, 'first', comments);
  if (root === undefined) throw new NodeError('the path goes through a field that is empty');
  const isJson = /^\s*[{[]/.test(text);
  return {
    root,
    write: (changed) =>
      isJson
        ? goJson(toValue(changed, 'kustomize'), text.includes('\n') && text.includes('  ') ? '  ' : '')
        : printStyled(changed, { source, comments }).trim(),
  };
}
