// What an unquoted scalar means to go-yaml, the library behind kubectl and kustomize: a blend of YAML 1.1 and 1.2.

/** `none` is a scalar made by an edit, whose type follows from its text and style when it is read. */
export type Tag = 'str' | 'int' | 'float' | 'bool' | 'null' | 'timestamp' | 'binary' | 'custom' | 'none';

const words = <T>(list: string, meaning: T): [string, T][] => list.split(' ').map((word) => [word, meaning]);

const WORD_TAGS = new Map<string, Tag>([
  ...words<Tag>('true True TRUE false False FALSE', 'bool'),
  ...words<Tag>(' ~ null Null NULL', 'null'),
  ...words<Tag>('.nan .NaN .NAN .inf .Inf .INF +.inf +.Inf +.INF -.inf -.Inf -.INF', 'float'),
]);

/** Booleans in YAML 1.1 and strings in 1.2. */
export const OLD_BOOLEANS: ReadonlyMap<string, boolean> = new Map([
  ...words('y Y yes Yes YES on On ON', true),
  ...words('n N no No NO off Off OFF', false),
]);

const TYPED_WORDS = new Set([...WORD_TAGS.keys(), ...OLD_BOOLEANS.keys()]);

const DECIMAL = /^(?:0|-?[1-9]\d{0,14})$/;
const INTEGER = /^([-+]?)(?:(0[xX][\da-fA-F]+|0[bB][01]+|0[oO][0-7]+|[1-9]\d*)|0([0-7]*))$/;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?$/;
const TIMESTAMP = /^(\d{4})-(\d\d?)-(\d\d?)(?:([Tt]| +)(\d\d?):(\d\d?):(\d\d?)(?:[.,](\d+))?(Z|[-+]\d\d:\d\d)?)?$/;
const SEXAGESIMAL = /^[-+]?\d[\d_]*(?::[0-5]?\d)+(?:\.[\d_]*)?$/;

/** A digit, a sign or a dot. */
const startsNumber = (code: number): boolean => code <= 57 && code >= 43 && code !== 44 && code !== 47;

/** The type of an unquoted scalar in a resource. */
export function tagOf(text: string): Tag {
  if (!startsNumber(text.charCodeAt(0))) return text.length > 5 ? 'str' : (WORD_TAGS.get(text) ?? 'str');
  if (integerOf(text) !== undefined) return 'int';
  if (Number.isFinite(floatOf(text))) return 'float';
  return timestampOf(text) === undefined ? (WORD_TAGS.get(text) ?? 'str') : 'timestamp';
}

/** Whether some YAML version reads this text, unquoted, as other than a string. */
export function mayBeTyped(text: string): boolean {
  if (startsNumber(text.charCodeAt(0))) return tagOf(text) !== 'str' || SEXAGESIMAL.test(text);
  return text.length <= 5 && TYPED_WORDS.has(text);
}

/** The integer that the text spells, if it fits 64 bits. */
export function integerOf(text: string): number | bigint | undefined {
  if (DECIMAL.test(text)) return Number(text);
  const match = INTEGER.exec(text.replaceAll('_', ''));
  if (!match || match[0].length > 200) return undefined;
  const size = BigInt(match[2] ?? `0o0${match[3]}`);
  const limit = match[1] === '' ? 2n ** 64n - 1n : match[1] === '-' ? 2n ** 63n : 2n ** 63n - 1n;
  if (size > limit) return undefined;
  const value = match[1] === '-' ? -size : size;
  return size > Number.MAX_SAFE_INTEGER ? value : Number(value);
}

/** NaN unless the text spells a decimal number. */
export function floatOf(text: string): number {
  const digits = text.replaceAll('_', '');
  return FLOAT.test(digits) ? Number(digits) : NaN;
}

/** The timestamp that the text spells, as Go writes it in JSON. */
export function timestampOf(text: string): string | undefined {
  const match = text.charCodeAt(4) === 45 ? TIMESTAMP.exec(text) : null;
  if (!match) return undefined;
  const [, year, month, day, separator = ' ', hour = '0', minute = '0', second = '0', fraction = '', zone] = match;
  if (separator.startsWith(' ') !== (zone === undefined)) return undefined;
  // The calendar repeats every 400 years, which keeps clear of how Date treats years below 100.
  const days = new Date(Date.UTC(2000 + (+year % 400), +month, 0)).getUTCDate();
  if (+month < 1 || +month > 12 || +day < 1 || +day > days || +hour > 23 || +minute > 59 || +second > 59)
    return undefined;
  const two = (digits: string): string => digits.padStart(2, '0');
  const nanoseconds = `.${fraction.slice(0, 9)}`.replace(/\.?0*$/, '');
  const offset = zone === undefined || zone.endsWith('00:00') ? 'Z' : zone;
  return `${year}-${two(month)}-${two(day)}T${two(hour)}:${two(minute)}:${two(second)}${nanoseconds}${offset}`;
}

/** A float as Go's shortest `%g` writes it. */
export function formatFloat(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? '.nan' : value > 0 ? '.inf' : '-.inf';
  const size = Math.abs(value);
  if (size === 0 || (size >= 1e-4 && size < 1e6)) return String(value);
  return value.toExponential().replace(/e([-+])(\d)$/, (_, sign: string, digit: string) => `e${sign}0${digit}`);
}
