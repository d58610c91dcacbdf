// How go-yaml writes a string: which style can hold it, and where it breaks long lines.
import type { Style } from './node.ts';
import { ESCAPES } from './scanner.ts';

/** Only double quotes can hold these. Characters past U+FFFF, emoji among them, count as unprintable. */
const NEEDS_ESCAPE = /[^\n\x20-\x7e\xa0-\ud7ff\ue000-\ufefe\uff00-\ufffd]| [\n\u2028\u2029]/;
const NOT_PLAIN = /^(?:[ #,[\]{}&*!|>'"%@`]|[-?](?: |$)|---|\.\.\.)|: | #|[: ]$|[\n\u2028\u2029]/;
const ESCAPED = /[^\x20\x21\x23-\x5b\x5d-\x7e\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd]/gu;
const LETTER_OF = new Map(Object.entries(ESCAPES).map(([letter, character]) => [character, letter]));

/** Whether a `|` or `>` scalar can hold the text. Only go-yaml 3 lets it have tabs. */
export const fitsBlock = (text: string, tabs: boolean): boolean =>
  text !== '' && !text.endsWith(' ') && !NEEDS_ESCAPE.test(tabs ? text.replaceAll('\t', '.') : text);

export const fitsSingleQuotes = (text: string): boolean => !NEEDS_ESCAPE.test(text) && !/[\n\u2028\u2029] /.test(text);

/** The style for a string that has none yet. `typed` says that it would read as another type without quotes. */
export function naturalStyle(text: string, typed: boolean): Style {
  if (text.includes('\n')) return fitsBlock(text, false) ? 'literal' : 'double';
  if (typed || NEEDS_ESCAPE.test(text)) return 'double';
  return !NOT_PLAIN.test(text) ? 'plain' : fitsSingleQuotes(text) ? 'single' : 'double';
}

/**
 * Writes a string that starts at `column`. Its further lines start with `margin`, a line feed and the indentation.
 * A line is broken at the first space past column `width`. A block scalar's last line is left unended.
 */
export function scalarText(text: string, style: Style, column: number, margin: string, width: number): string {
  switch (style) {
    case 'literal':
      return `|${blockHints(text)}${indentLines(text, margin)}`;
    case 'folded':
      return `>${blockHints(text)}${indentLines(/^\n*[ \t]/.test(text) ? text : text.replace(/(?<![^\n])[^ \t\n][^\n]*\n/g, '$&\n'), margin)}`;
    case 'single':
      return `'${singleQuoted(text.replaceAll("'", "''"), column + 1, margin, width)}'`;
    case 'double':
      return `"${doubleQuoted(text, column + 1, margin, width)}"`;
    default:
      return wrap(text, column, margin, width, false);
  }
}

function blockHints(text: string): string {
  const isBreak = (character: string | undefined): boolean =>
    character === '\n' || character === '\u2028' || character === '\u2029';
  const indent = text[0] === ' ' || isBreak(text[0]) ? '2' : '';
  if (!isBreak(text.at(-1))) return `${indent}-`;
  return text.length === 1 || isBreak(text.at(-2)) ? `${indent}+` : indent;
}

function indentLines(text: string, margin: string): string {
  const lines = `\n${text.endsWith('\n') ? text.slice(0, -1) : text}`;
  if (!/[\u2028\u2029]/.test(lines)) return lines.replace(/\n(?=[^\n])/g, margin);
  return lines.replace(/[\n\u2028\u2029](?=[^\n\u2028\u2029])/g, `$&${margin.slice(1)}`);
}

function singleQuoted(text: string, column: number, margin: string, width: number): string {
  const parts = text.split(/([\n\u2028\u2029]+)/);
  return parts
    .map((part, index) => {
      if (index % 2 === 0) return wrap(part, index === 0 ? column : margin.length - 1, margin, width, false);
      return (
        (part[0] === '\n' ? '\n' : '') +
        part +
        (index === parts.length - 2 && parts[index + 1] === '' ? '' : margin.slice(1))
      );
    })
    .join('');
}

function doubleQuoted(text: string, column: number, margin: string, width: number): string {
  // go-yaml looks for a byte order mark at the start of the string, whichever character it is writing.
  const escaped = text.replace(text[0] === '\ufeff' ? /[^]/gu : ESCAPED, (character) => {
    const letter = LETTER_OF.get(character);
    if (letter) return `\\${letter}`;
    const hex = character.codePointAt(0)!.toString(16).toUpperCase();
    return hex.length <= 2
      ? `\\x${hex.padStart(2, '0')}`
      : hex.length <= 4
        ? `\\u${hex.padStart(4, '0')}`
        : `\\U${hex.padStart(8, '0')}`;
  });
  return wrap(escaped, column, margin, width, true);
}

/** A run of spaces can be broken only where a backslash can protect the rest of it. */
function wrap(text: string, column: number, margin: string, width: number, escapes: boolean): string {
  if (column + text.length <= width) return text;
  let wrapped = '';
  let start = 0;
  let at = Math.max(1, width + 1 - column);
  while ((at = text.indexOf(' ', at)) >= 0 && at < text.length - 1) {
    const run = text[at + 1] === ' ';
    if (text[at - 1] === ' ' || (run && !escapes)) {
      at++;
      continue;
    }
    wrapped += text.slice(start, at) + margin + (run ? '\\' : '');
    start = at + 1;
    at = start + Math.max(0, width + 2 - margin.length - (run ? 1 : 0));
  }
  return wrapped + text.slice(start);
}
