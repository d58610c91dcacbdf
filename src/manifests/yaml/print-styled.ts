// Prints as go-yaml 3 prints a tree that it has read: keys in order, styles and comments kept, and no line broken.
import { childrenOf, Mapping, type Node, Scalar, type Style } from './node.ts';
import { mayBeTyped, tagOf } from './resolve.ts';
import { fitsBlock, fitsSingleQuotes, naturalStyle, scalarText } from './scalar-text.ts';
import type { Source } from './source.ts';

/** The file that the tree was read from, and where its comments start. */
interface Original {
  source: Source;
  comments: ReadonlySet<number>;
}

export function printStyled(root: Node, original?: Original): string {
  return root instanceof Scalar ? `${scalar(root, '\n  ', false)}\n` : new Printer(original).document(root);
}

function scalar(node: Scalar, margin: string, inFlow: boolean): string {
  const { text, tag } = node;
  const implied = tagOf(text);
  const stated = tag !== 'none' && tag !== 'custom' && (node.style === 'tagged' || (tag !== 'str' && tag !== implied));
  let style: Style = node.style === 'tagged' ? 'plain' : node.style;
  if (style === 'plain' && text.includes('\n')) style = 'literal';
  else if (style === 'plain' && tag === 'str' && implied !== 'str' && !stated) style = 'double';
  else if (style === 'plain' && (naturalStyle(text, false) !== 'plain' || (inFlow && /^$|[,?:[\]{}]/.test(text))))
    style = 'single';
  if (style === 'single' ? !fitsSingleQuotes(text) : style !== 'plain' && (inFlow || !fitsBlock(text, true)))
    style = 'double';
  return (stated ? `!!${tag} ` : '') + scalarText(text, style, 0, margin, Infinity);
}

class Printer {
  readonly #text: string;
  /** Latest first. */
  readonly #comments: number[];
  #out = '';
  /** Where a comment on the last printed line goes, which for a block scalar is its first line. */
  #lineEnd = 0;
  /** The columns of the entries that enclose what was printed last, in the original and now. */
  #open: { column: number; margin: string }[] = [];

  constructor(original: Original | undefined) {
    this.#text = original?.source.text ?? '';
    this.#comments = [...(original?.comments ?? [])].sort((a, b) => b - a);
  }

  document(root: Node): string {
    if (this.#isInline(root)) return `${this.#inline(root, '\n  ', false)}\n`;
    this.#block(root, '\n', false);
    this.#flushComments(Infinity, '\n');
    return `${this.#out.replace(/^\n+/, '')}\n`;
  }

  #isInline(node: Node): boolean {
    return node instanceof Scalar || node.flow || childrenOf(node).length === 0;
  }

  #inline(node: Node, margin: string, inFlow: boolean): string {
    if (node instanceof Scalar) return scalar(node, margin, inFlow);
    if (!(node instanceof Mapping)) return `[${node.items.map((item) => this.#inline(item, margin, true)).join(', ')}]`;
    return `{${node.values.map((value, index) => `${this.#key(node, index, true)}: ${this.#inline(value, margin, true)}`).join(', ')}}`;
  }

  #key(mapping: Mapping, index: number, inFlow: boolean): string {
    const key = mapping.keys[index];
    const quote = this.#text[mapping.values[index].offset];
    const needsQuotes = mayBeTyped(key) && !mapping.bareKeys?.includes(key);
    return scalar(
      new Scalar(
        key,
        'none',
        quote === "'" ? 'single' : quote === '"' || needsQuotes || key.includes('\n') ? 'double' : 'plain',
      ),
      '',
      inFlow,
    );
  }

  /** With `continued`, the first entry goes on the current line, after a dash. */
  #block(node: Node, margin: string, continued: boolean): void {
    const depth = this.#open.length;
    childrenOf(node).forEach((child, index) => {
      if (index > 0 || !continued) {
        this.#flushComments(child.offset, margin);
        this.#out += margin;
      }
      this.#open.length = depth;
      this.#open.push({ column: this.#columnOf(child.offset), margin });
      const isMapping = node instanceof Mapping;
      this.#out += isMapping ? `${this.#key(node, index, false)}:` : '-';
      this.#lineEnd = this.#out.length;
      if (this.#isInline(child)) {
        const text = this.#inline(child, `${margin}  `, false);
        if (text !== '') this.#out += ` ${text}`;
        this.#lineEnd = /^[|>]/.test(text) ? this.#lineEnd + 1 + `${text}\n`.indexOf('\n') : this.#out.length;
      } else if (isMapping) this.#block(child, child instanceof Mapping ? `${margin}  ` : margin, false);
      else {
        this.#out += ' ';
        this.#block(child, `${margin}  `, true);
      }
    });
  }

  #columnOf(offset: number): number {
    return offset - this.#text.lastIndexOf('\n', offset) - 1;
  }

  /**
   * Prints the comments that came before `offset`. One that shares a line stays there. Those directly under an entry and
   * above a blank line, or indented past what follows, close that entry. The rest head what follows.
   */
  #flushComments(offset: number, margin: string): void {
    const text = this.#text;
    let closing = false;
    while (this.#comments.length > 0 && this.#comments.at(-1)! < offset) {
      const start = this.#comments.pop()!;
      const end = text.indexOf('\n', start);
      const lineStart = start - this.#columnOf(start);
      const comment = text.slice(start, end);
      if (text.slice(lineStart, start).trim() !== '') {
        this.#out = `${this.#out.slice(0, this.#lineEnd)} ${comment}${this.#out.slice(this.#lineEnd)}`;
        continue;
      }
      const isBlankAt = (at: number): boolean => /^[ \t]*\n/.test(text.slice(at, text.indexOf('\n', at) + 1));
      const before = lineStart > 1 ? text.lastIndexOf('\n', lineStart - 2) + 1 : 0;
      const followsComment = /^[ \t]*#/.test(text.slice(before, lineStart));
      if (!followsComment) {
        let after = end + 1;
        while (/^[ \t]*#/.test(text.slice(after, text.indexOf('\n', after) + 1))) after = text.indexOf('\n', after) + 1;
        const deeper = start - lineStart > (offset === Infinity ? 0 : this.#columnOf(offset));
        closing =
          this.#open.length > 0 && (deeper || (!isBlankAt(before) && (after >= text.length || isBlankAt(after))));
        if (offset === Infinity && !closing) this.#out += '\n';
      }
      const owner = closing
        ? (this.#open.findLast(({ column }) => column <= start - lineStart) ?? this.#open[0])
        : undefined;
      this.#out += (owner?.margin ?? margin) + comment;
      if (isBlankAt(end + 1) && (!owner || owner.margin === margin)) this.#out += '\n';
    }
  }
}
