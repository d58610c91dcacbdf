// Prints as go-yaml 3 prints a tree that it has read: keys in order, styles and comments kept, and no line broken.
import { classifyComments, columnOf, type Comment } from './comments.ts';
import { childrenOf, type Mapping, type Node, Scalar, type Style } from './node.ts';
import { mayBeTyped, tagOf } from './resolve.ts';
import { fitsBlock, fitsSingleQuotes, naturalStyle, scalarText } from './scalar-text.ts';
import type { Source } from './source.ts';

/** The file that the tree was read from, and where its comments start. */
interface Original {
  source: Source;
  comments: ReadonlySet<number>;
}

export function printStyled(root: Node, original?: Original): string {
  return root.shape === 'scalar' ? `${scalar(root, '\n  ', false)}\n` : new Printer(original).document(root);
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
  readonly #comments: Comment[];
  /** The text up to the last entry, which no comment can go into, and the rest. */
  #done = '';
  #out = '';
  /** Where a comment on the last printed line goes, which for a block scalar is its first line. */
  #lineEnd = 0;
  /** The entries that enclose what was printed last: their columns in the original, and their margins now. */
  readonly #open: { column: number; margin: string }[] = [];
  /** How far the original has been printed, to within a line. */
  #offset = -1;
  /** The margin of a comment that closed an entry. Another entry at that margin follows a blank line. */
  #closed: string | undefined;

  constructor(original: Original | undefined) {
    this.#text = original?.source.text ?? '';
    this.#comments = original ? classifyComments(this.#text, original.comments).reverse() : [];
  }

  document(root: Node): string {
    if (this.#isInline(root)) return `${this.#inline(root, '\n  ', false)}\n`;
    this.#block(root, '\n', false);
    this.#flushComments(Infinity, '\n');
    return `${(this.#done + this.#out).replace(/^\n+/, '')}\n`;
  }

  #isInline(node: Node): boolean {
    return node.shape === 'scalar' || node.flow || childrenOf(node).length === 0;
  }

  #inline(node: Node, margin: string, inFlow: boolean): string {
    if (node.shape === 'scalar') return scalar(node, margin, inFlow);
    if (node.shape !== 'mapping') return `[${node.items.map((item) => this.#inline(item, margin, true)).join(', ')}]`;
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
        this.#startLine(margin);
      }
      if (child.offset >= 0) this.#offset = this.#endOf(child);
      this.#open.length = depth;
      this.#open.push({ column: child.offset < 0 ? Infinity : columnOf(this.#text, child.offset), margin });
      const isMapping = node.shape === 'mapping';
      this.#done += this.#out;
      this.#out = isMapping ? `${this.#key(node, index, false)}:` : '-';
      this.#lineEnd = this.#out.length;
      if (this.#isInline(child)) {
        const text = this.#inline(child, `${margin}  `, false);
        if (text !== '') this.#out += ` ${text}`;
        this.#lineEnd = /^[|>]/.test(text) ? this.#lineEnd + 1 + `${text}\n`.indexOf('\n') : this.#out.length;
      } else if (isMapping) this.#block(child, child.shape === 'mapping' ? `${margin}  ` : margin, false);
      else {
        this.#out += ' ';
        this.#block(child, `${margin}  `, true);
      }
    });
  }

  #endOf(node: Node): number {
    const lines =
      node.shape === 'scalar' && node.style === 'literal'
        ? node.text.split('\n').length - (node.text.endsWith('\n') ? 1 : 0)
        : 0;
    let end = node.offset;
    for (let line = 0; line <= lines && end >= 0; line++) end = this.#text.indexOf('\n', end + 1);
    return end < 0 ? this.#text.length : end;
  }

  #startLine(margin: string): void {
    this.#out += margin === this.#closed ? `\n${margin}` : margin;
    this.#closed = undefined;
  }

  /** Prints the comments before an entry. Before a new one, which has no offset, only those that end the last. */
  #flushComments(offset: number, margin: string): void {
    for (let comment; (comment = this.#comments.at(-1)); this.#comments.pop()) {
      const { role, column, text } = comment;
      const owner = this.#open.findLast((entry) => entry.column <= column)?.margin ?? '\n';
      const endsLast = role === 'line' || (role === 'foot' && owner.length >= margin.length);
      if (offset >= 0 ? comment.offset > offset : !endsLast || comment.after > this.#offset) return;
      if (role === 'line') this.#out = `${this.#out.slice(0, this.#lineEnd)} ${text}${this.#out.slice(this.#lineEnd)}`;
      else if (role === 'foot') {
        // Above the first entry of a block there is no entry to close.
        const opening = margin.length > (this.#open.at(-1)?.margin.length ?? 0);
        this.#startLine(opening ? margin : owner);
        this.#out += text.replaceAll('\n', opening ? margin : owner);
        this.#closed = opening ? undefined : owner;
      } else {
        if (offset === Infinity) this.#closed = margin;
        this.#startLine(margin);
        this.#out += text.replaceAll('\n', margin) + (comment.spaced && offset !== Infinity ? '\n' : '');
      }
    }
  }
}
