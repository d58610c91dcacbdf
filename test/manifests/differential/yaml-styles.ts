// Writes generated values as YAML in the many ways that people do.
import { Random } from '../../../bench/harness/random.ts';

export class Dice extends Random {
  chance(percent: number) {
    return this.below(100) < percent;
  }

  /** The value, or undefined, which is not written. */
  maybe(percent: number, value) {
    return this.chance(percent) ? (typeof value === 'function' ? value() : value) : undefined;
  }

  some<T>(items: readonly T[], low: number, high: number): T[] {
    return [...new Set(this.list(low, high, () => this.pick(items)))];
  }
}

/** A scalar that is written as it stands. */
export class Raw {
  text: string;
  constructor(text: string) {
    this.text = text;
  }
}

const RAW =
  `1 0 -5 +7 1.0 1.10 1e6 1e-5 1e20 1000000.5 -0.0 .5 5. 0644 0o644 0x1F 0b11 089 1_000 12:30 true false True FALSE
  yes no on Off y N null ~ Null 2001-01-01 2001-01-01T10:00:00Z 2001-01-01t10:00:00.500+02:00 1.2.3 100m 1Gi = -a`
    .split(/\s+/)
    .concat(
      '!!str 5',
      '!!int "6"',
      '!!float 1',
      '!!binary aGk=',
      '!custom 1',
      '!!null null',
      '"\\x41\\u00e9\\t"',
      "''",
    );
const BIG = ['9007199254740993', '18446744073709551615', '-9223372036854775808', '123456789012345678901234567890'];
const WORDS = ['alpha', 'beta', 'x', 'value', 'http://host:80/a?b=c', 'é中', "it's", 'a"b', 'a\\b', '<&>', '$(X)', '#'];
const STRINGS = RAW.filter((text) => /^[^!"']/.test(text)).concat(
  ['', ' ', ' lead', 'trail ', '*a', '&a', 'a: b', 'a #b', '{a}', '[a]', '@a', '`a', '%a', '!a', '|', '>', 'a:', '- a'],
  ['---', '...', '? a', '<<', '1,000', '${A}', '$$', '😀', 'a\tb', 'a\u00a0b', 'a\u2028b', '\u0001', 'a\r\nb'],
  ['one\ntwo', 'one\n', 'one\n\n', '\nlate', ' in\nout\n', 'a\n  b\nc\n', 'space \nend', 'tab\n\tb\n', '\n', '😀\nb\n'],
);

export function awkwardString(dice: Dice): string {
  if (dice.chance(40)) return dice.pick(WORDS);
  if (dice.chance(75)) return dice.pick(STRINGS);
  return (
    dice
      .list(8, 40, () => dice.pick(WORDS) + dice.pick([' ', ' ', ' ', ' ', ' ', '  ', dice.pick([' ', '\n'])]))
      .join('') + 'end'
  );
}

export function awkwardScalar(dice: Dice, bigIntegers = false) {
  if (bigIntegers && dice.chance(5)) return new Raw(dice.pick(BIG));
  return dice.chance(40) ? new Raw(dice.pick(RAW)) : dice.chance(4) ? null : awkwardString(dice);
}

const isCollection = (value) => typeof value === 'object' && value !== null && !(value instanceof Raw);
const entriesOf = (map) => Object.entries(map).filter(([, value]) => value !== undefined);
const itemsOf = (list) => list.filter((item) => item !== undefined);
const isPlain = (text) =>
  /^[a-z/$][\w./$()=*-]*( [a-z]+)*$/i.test(text) && !/^(y|n|yes|no|on|off|true|false|null)$/i.test(text);
const isPrintable = (text) => /^[\n -~é中😀]*$/u.test(text);

/** One document. With `anchors`, a map or list that occurs again is written as an alias or a merge. */
export function writeYaml(dice: Dice, root, { anchors = false } = {}): string {
  const step = ' '.repeat(dice.pick([2, 2, 2, 4]));
  const flowPercent = dice.pick([0, 0, 10, 40]);
  const named = new Map();

  function inline(value) {
    if (value instanceof Raw) return value.text;
    if (Array.isArray(value)) return `[${itemsOf(value).map(inline).join(', ')}]`;
    if (isCollection(value)) {
      const entry = ([key, child]) => `${inline(key)}: ${child === null && dice.chance(30) ? '' : inline(child)}`;
      return `{${entriesOf(value).map(entry).join(', ')}}`;
    }
    if (typeof value !== 'string') return String(value);
    if (isPlain(value) && dice.chance(85)) return value;
    if (isPrintable(value) && !value.includes('\n') && dice.chance(50)) return `'${value.replaceAll("'", "''")}'`;
    return JSON.stringify(value).replaceAll('\u2028', '\\L');
  }

  /** What follows `key:` or `-` at this indent. */
  function after(value, indent, inList = false) {
    const inner = indent + (inList ? '  ' : step);
    const end = dice.chance(3) ? ' # note\n' : '\n';
    if (value === null) return dice.pick(['', ' null', ' ~']) + end;
    if (
      typeof value === 'string' &&
      /^\S/.test(value) &&
      isPrintable(value) &&
      dice.chance(value.includes('\n') ? 80 : 3)
    ) {
      const lines = value.replace(/\n$/, '').split('\n');
      const header =
        (value.includes(':\n') || dice.chance(70) ? '|' : '>') + (value.endsWith('\n') ? dice.pick(['', '+']) : '-');
      return ` ${header}\n${lines.map((line) => `${line && inner + line}\n`).join('')}`;
    }
    if (!isCollection(value))
      return ` ${inline(value).replace(/(?<=[a-z]{4}) (?=[a-z])/, dice.chance(20) ? `\n${inner}` : ' ')}${end}`;
    const isList = Array.isArray(value);
    if (named.has(value))
      return isList || dice.chance(60) ? ` *${named.get(value)}\n` : `\n${inner}<<: *${named.get(value)}\n`;
    if (anchors && dice.chance(25)) named.set(value, `a${named.size}`);
    const anchor = named.has(value) ? ` &${named.get(value)}` : '';
    if ((isList ? itemsOf(value) : entriesOf(value)).length === 0 || dice.chance(flowPercent))
      return `${anchor} ${inline(value)}${end}`;
    if (inList && !anchor) return ` ${block(value, inner).trimStart()}`;
    return anchor + end + block(value, isList && !inList && dice.chance(60) ? indent : inner);
  }

  function block(value, indent) {
    if (Array.isArray(value))
      return itemsOf(value)
        .map((item) => `${indent}-${after(item, indent, true)}`)
        .join('');
    return entriesOf(value)
      .map(([key, child]) => `${indent}${inline(key)}:${after(child, indent)}`)
      .join('');
  }

  return dice.chance(3) ? `${inline(root)}\n` : block(root, '');
}

/** A file of documents, as editors save it. */
export function writeFile(dice: Dice, documents: unknown[], options?): string {
  const separator = () => dice.pick(['---\n', '---\n', '---\n', '--- # next\n', '---\n---\n', '---\n# nothing\n---\n']);
  const body = documents.map((each, i) => (i > 0 ? separator() : '') + writeYaml(dice, each, options)).join('');
  const text = dice.pick(['', '', '', '', '---\n', '# title\n', '\n']) + body;
  return dice.chance(3)
    ? text.replaceAll('\n', '\r\n')
    : dice.chance(2)
      ? `\ufeff${text}`
      : dice.chance(3)
        ? text.trimEnd()
        : text;
}
