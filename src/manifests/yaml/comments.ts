/** A comment after a value, or a run of lines that are comments. */
export interface Comment {
  offset: number;
  column: number;
  /** Lines are joined by line feeds, without their indentation. */
  text: string;
  /** Whether it shares a line with an entry, closes the entry above it, or heads the one below. */
  role: 'line' | 'foot' | 'head';
  /** Where the text of the last line that is no comment starts, at or before this one. */
  after: number;
  /** Whether a blank line follows. */
  spaced: boolean;
}

export const columnOf = (text: string, offset: number): number => offset - text.lastIndexOf('\n', offset) - 1;

const indentOf = (line: string): number => line.search(/[^ \t]/);

/** Decides, much as go-yaml does, which entry each comment belongs to. */
export function classifyComments(text: string, offsets: ReadonlySet<number>): Comment[] {
  const comments: Comment[] = [];
  /** The runs since the last entry, whose role depends on the next. */
  let waiting: Comment[] = [];
  let touching: Comment | undefined;
  let after = -1;
  let above: 'entry' | 'comment' | 'blank' = 'blank';
  const settle = (nextColumn: number | undefined): void => {
    for (const comment of after < 0 ? [] : waiting) {
      const closes = comment === touching && (comment.spaced || nextColumn === undefined);
      if (closes || comment.column > (nextColumn ?? 0)) comment.role = 'foot';
    }
    waiting = [];
  };

  let start = 0;
  for (const line of text.slice(0, -1).split('\n')) {
    const column = indentOf(line);
    const run = waiting.at(-1);
    if (column < 0 || line === '---') {
      if (run && column < 0) run.spaced = true;
      above = 'blank';
    } else if (!offsets.has(start + column)) {
      settle(column);
      after = start + column;
      above = 'entry';
      for (let at = line.indexOf('#'); at >= 0; at = line.indexOf('#', at + 1)) {
        if (offsets.has(start + at))
          comments.push({ offset: start + at, column, text: line.slice(at), role: 'line', after, spaced: false });
      }
    } else if (run && above === 'comment' && column >= run.column) run.text += `\n${line.slice(column)}`;
    else {
      const comment: Comment = {
        offset: start + column,
        column,
        text: line.slice(column),
        role: 'head',
        after,
        spaced: false,
      };
      if (above === 'entry') touching = comment;
      comments.push(comment);
      waiting.push(comment);
      above = 'comment';
    }
    start += line.length + 1;
  }
  settle(undefined);
  return comments;
}
