import { styleText } from 'node:util';
import { printable } from '../printable.ts';

type Style = Parameters<typeof styleText>[0];

interface LoggedError {
  message?: string;
  stack?: string;
  code?: string;
  cause?: LoggedError;
}

const STYLES: Readonly<Record<string, Style>> = { info: 'green', warn: 'yellow', error: 'red' };

/** Further lines are indented, so that none can pass for an entry of its own. */
const indented = (text: string): string => text.split('\n').map(printable).join('\n    ');

/** One JSON log line as a person would read it: `12:00:01.250 INFO  website default/blog: message field=value`. */
export function readableLine(line: string, colors: boolean): string {
  const paint = (style: Style, text: string): string =>
    colors ? styleText(style, text, { validateStream: false }) : text;
  const { time, level, msg = '', controller, key, err, ...fields } = JSON.parse(line) as Record<string, unknown>;
  const date = new Date(time as number | string);
  const clock = `${date.toTimeString().slice(0, 8)}.${String(date.getMilliseconds()).padStart(3, '0')}`;
  const levelName = String(level);
  const show = (value: unknown): string => indented(typeof value === 'string' ? value : JSON.stringify(value));

  const parts = [paint('dim', clock), paint(STYLES[levelName] ?? 'dim', levelName.toUpperCase().padEnd(5))];
  const subject = [controller, key]
    .filter((part) => part !== undefined)
    .map(show)
    .join(' ');
  if (subject) parts.push(paint('cyan', `${subject}:`));
  parts.push(show(msg));
  for (const [name, value] of Object.entries(fields)) {
    // It tells runs apart in a log store, and is noise in a terminal.
    if (name === 'reconcileId') continue;
    const isWord = typeof value === 'string' && /^[^\s"]+$/.test(value);
    parts.push(paint('dim', `${printable(name)}=`) + printable(isWord ? value : JSON.stringify(value)));
  }
  let text = parts.join(' ');
  for (let error = err as LoggedError | undefined; error; error = error.cause) {
    // An error with a code explains itself. Any other is likely a bug, which its stack helps to find.
    text += `\n    ${error === err ? '' : 'caused by '}${show((error.code ? undefined : error.stack) ?? error.message ?? error)}`;
  }
  return `${text}\n`;
}
