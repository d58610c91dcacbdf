import { Scalar } from './node.ts';
import type { Source } from './source.ts';

export const TAB = 9;
export const NEWLINE = 10;
export const SPACE = 32;
export const HASH = 35;
export const COLON = 58;

// Runs of characters are crossed by regular expressions, which are machine code from their first use, while a loop
// over characters would be interpreted for most of a short command's life.
const SPACES = / */y;
const BLOCK_PLAIN = /[^\n:#]*/y;
const FLOW_PLAIN = /[^\n:#,?[\]{}]*/y;
const SINGLE_QUOTED = /[^']*/y;
const DOUBLE_QUOTED = /[^"\\]*/y;
const BLOCK_HEADER = /[|>](?:([-+])([1-9])?|([1-9])([-+])?)?[ \t]*(?:#[^\n]*)?\n/y;
const DOCUMENT_MARKER = /\n(?:---|\.\.\.)[ \t\n]/;
const SINGLE_ESCAPE = /''|(?<![ \t])[ \t]*[\n\u2028\u2029][ \t\n\u2028\u2029]*/g;
const DOUBLE_ESCAPE =
  /\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|\n[ \t\n]*|[^])|(?:(?<![ \t])|(?<=\\[ \t]))[ \t]*[\n\u2028\u2029][ \t\n\u2028\u2029]*/g;

/** The character for each letter that may follow a backslash. */
export const ESCAPES: Readonly<Record<string, string>> = {
  0: '\0',
  a: '\x07',
  b: '\b',
  t: '\t',
  n: '\n',
  v: '\v',
  f: '\f',
  r: '\r',
  e: '\x1b',
  '"': '"',
  '\\': '\\',
  N: '\x85',
  _: '\xa0',
  L: '\u2028',
  P: '\u2029',
};

export const isBlank = (code: number): boolean => code === SPACE || code === NEWLINE || code === TAB;

const lineBreaksIn = (whitespace: string): string => whitespace.replace(/[ \t]+/g, '');

/** One line feed reads as a space, and more as one fewer. Unicode's line and paragraph separators are kept. */
const fold = (whitespace: string): string => lineBreaksIn(whitespace).replace(/^\n/, '') || ' ';

/** A position in YAML text, and the reading of scalars from it. */
export class Scanner {
  protected readonly source: Source;
  protected readonly text: string;
  protected position = 0;
  protected lineStart = 0;
  /** Where the first token of the current line starts. */
  protected firstToken = -1;
  /** What the last `skip` crossed. */
  #lineBreaks = 0;
  #crossedComment = false;

  readonly #comments: Set<number> | undefined;

  constructor(source: Source, comments: Set<number> | undefined) {
    this.#comments = comments;
    this.source = source;
    this.text = source.text;
  }

  protected fail(reason: string, offset = this.position): never {
    throw this.source.error(reason, offset);
  }

  protected endOf(run: RegExp, from: number): number {
    run.lastIndex = from;
    run.test(this.text);
    return run.lastIndex;
  }

  /** Moves to the next token, across blanks, comments and line ends. */
  protected skip(inFlow: boolean): void {
    const { text } = this;
    let at = this.position;
    let first = at === this.lineStart;
    let tab = false;
    this.#lineBreaks = 0;
    this.#crossedComment = false;
    while (at < text.length) {
      const code = text.charCodeAt(at);
      if (code === NEWLINE) {
        this.lineStart = ++at;
        this.#lineBreaks++;
        first = true;
        tab = false;
      } else if (code === SPACE) {
        at = first ? this.endOf(SPACES, at) : at + 1;
      } else if (code === HASH) {
        this.#comments?.add(at);
        at = text.indexOf('\n', at);
        this.#crossedComment = true;
      } else if (code === TAB) {
        at++;
        tab = first;
      } else break;
    }
    this.position = at;
    if (first) this.firstToken = at;
    if (tab && !inFlow) this.fail('a tab cannot indent a line; use spaces');
  }

  /** The column of the current token, or -1 where the document ends. */
  protected column(): number {
    const column = this.position - this.lineStart;
    return column === 0 && (this.position >= this.text.length || this.atMarker('---') || this.atMarker('...'))
      ? -1
      : column;
  }

  protected atMarker(marker: string): boolean {
    return this.text.startsWith(marker, this.position) && isBlank(this.text.charCodeAt(this.position + marker.length));
  }

  /** Where unquoted text that starts at `from` stops on its line: at a line end, a comment or an indicator. */
  protected plainEnd(from: number, inFlow: boolean): number {
    const { text } = this;
    for (let at = from; ; at++) {
      at = this.endOf(inFlow ? FLOW_PLAIN : BLOCK_PLAIN, at);
      const code = text.charCodeAt(at);
      if (code === COLON ? isBlank(text.charCodeAt(at + 1)) : code !== HASH || isBlank(text.charCodeAt(at - 1)))
        return at;
    }
  }

  /** Takes the text up to `end`, less the blanks before it. */
  protected take(end: number): string {
    let last = end;
    while (isBlank(this.text.charCodeAt(last - 1))) last--;
    const taken = this.text.slice(this.position, last);
    this.position = end;
    return taken;
  }

  /** Reads an unquoted scalar whose first line stops at `end`. It goes on in lines indented past `indent`. */
  protected plain(end: number, indent: number, inFlow: boolean): string {
    let value = this.take(end);
    while (this.text.charCodeAt(this.position) === NEWLINE) {
      const lineEnd = this.position;
      // A tab may follow the indentation of a line that continues the scalar.
      this.skip(true);
      if (this.#crossedComment || this.column() <= (inFlow ? -1 : indent)) {
        if (this.text.charCodeAt(this.position - 1) === TAB) this.position = lineEnd;
        break;
      }
      if (!inFlow && this.endOf(SPACES, this.lineStart) - this.lineStart <= indent)
        this.fail('a tab cannot indent a line; use spaces');
      const next = this.plainEnd(this.position, inFlow);
      if (next === this.position) break;
      value += (this.#lineBreaks === 1 ? ' ' : '\n'.repeat(this.#lineBreaks - 1)) + this.take(next);
    }
    return value;
  }

  protected quoted(offset: number): Scalar {
    const { text, position: start } = this;
    const single = text[start] === "'";
    let end = start + 1;
    let escaped = false;
    for (; ; end += 2, escaped = true) {
      end = this.endOf(single ? SINGLE_QUOTED : DOUBLE_QUOTED, end);
      if (end >= text.length - 2 && text[end] !== text[start]) this.fail('this quote is never closed', start);
      if (single ? text[end + 1] !== "'" : text[end] === '"') break;
    }
    let value = text.slice(start + 1, end);
    if (/[\n\u2028\u2029]/.test(value)) {
      if (DOCUMENT_MARKER.test(value)) this.fail('this quote is not closed before the document ends', start);
      this.lineStart = text.lastIndexOf('\n', end) + 1;
      escaped = true;
    }
    if (escaped) {
      value = single
        ? value.replace(SINGLE_ESCAPE, (match) => (match === "''" ? "'" : fold(match)))
        : value.replace(DOUBLE_ESCAPE, (match, at: number) => this.#unescape(match, start + 1 + at));
    }
    this.position = end + 1;
    return new Scalar(value, 'str', single ? 'single' : 'double', offset);
  }

  #unescape(match: string, offset: number): string {
    if (match[0] !== '\\') return fold(match);
    const letter = match[1];
    if (letter === '\n') return lineBreaksIn(match.slice(2));
    if (match.length === 2) {
      if (" \t'/".includes(letter)) return letter;
      return ESCAPES[letter] ?? this.fail('a backslash between double quotes must start a known escape', offset);
    }
    const code = parseInt(match.slice(2), 16);
    if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
      this.fail('this escape is not a Unicode character', offset);
    return String.fromCodePoint(code);
  }

  /** Reads a `|` or `>` scalar inside a collection at `parentIndent`. */
  protected blockScalar(parentIndent: number, offset: number): Scalar {
    const { text } = this;
    BLOCK_HEADER.lastIndex = this.position;
    const header = BLOCK_HEADER.exec(text) ?? this.fail('the text of a block scalar must start on the next line');
    if (header[0].includes('#')) this.#comments?.add(this.position + header[0].indexOf('#'));
    const chomping = header[1] ?? header[4];
    const stated = header[2] ?? header[3];
    let at = BLOCK_HEADER.lastIndex;
    const indent = stated ? Math.max(parentIndent, 0) + Number(stated) : this.#detectIndent(at, parentIndent);

    const lines: string[] = [];
    let filled = 0;
    while (at < text.length) {
      const content = this.endOf(SPACES, at);
      const end = text.indexOf('\n', content);
      if (content - at < indent && content < end) break;
      const line = end - at > indent ? text.slice(at + indent, end) : '';
      lines.push(line);
      if (line !== '') filled = lines.length;
      at = end + 1;
    }
    this.position = this.lineStart = at;

    const unterminated = at === text.length && !this.source.terminated;
    const breaks = Math.max(0, lines.length - filled + (filled > 0 ? 1 : 0) - (unterminated ? 1 : 0));
    lines.length = filled;
    const literal = header[0][0] === '|';
    const kept = chomping === '+' ? breaks : chomping === '-' || filled === 0 ? 0 : Math.min(breaks, 1);
    const value = (literal ? lines.join('\n') : foldLines(lines)) + '\n'.repeat(kept);
    return new Scalar(value, 'str', literal ? 'literal' : 'folded', offset);
  }

  /** The deepest indentation up to the first line with text. */
  #detectIndent(from: number, parentIndent: number): number {
    let indent = Math.max(parentIndent + 1, 1);
    for (let at = from; at < this.text.length;) {
      const content = this.endOf(SPACES, at);
      indent = Math.max(indent, content - at);
      const code = this.text.charCodeAt(content);
      if (code === TAB) this.fail('a tab cannot indent a line; use spaces', content);
      if (code !== NEWLINE) break;
      at = content + 1;
    }
    return indent;
  }
}

/** Joins the lines of a `>` scalar. Breaks next to an indented line are kept. */
function foldLines(lines: string[]): string {
  let value = '';
  let breaks = 0;
  let foldable = false;
  for (const line of lines) {
    if (line !== '') {
      const flush = !isBlank(line.charCodeAt(0));
      value += (foldable && flush ? '\n'.repeat(breaks - 1) || ' ' : '\n'.repeat(breaks)) + line;
      foldable = flush;
      breaks = 0;
    }
    breaks++;
  }
  return value;
}
