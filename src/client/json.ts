/** Every integer with fewer digits fits a double. */
const UNSAFE_DIGITS = 16;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const INTEGER = /^-?[1-9]\d*$/;
const BEFORE_NUMBER = ':,[ \t\r\n';

const isDigit = (code: number): boolean => code >= 48 && code <= 57;

/** Never wrongly false. A run of 16 digits covers one of every 16th character, so the rest need no look. */
function mayHoldUnsafeInteger(text: string): boolean {
  for (let probe = UNSAFE_DIGITS - 1; probe < text.length; probe += UNSAFE_DIGITS) {
    if (!isDigit(text.charCodeAt(probe))) continue;
    let start = probe;
    while (start > 0 && isDigit(text.charCodeAt(start - 1))) start--;
    while (probe < text.length && isDigit(text.charCodeAt(probe))) probe++;
    if (probe - start < UNSAFE_DIGITS) continue;
    if (text[start - 1] === '-') start--;
    if (start === 0 || BEFORE_NUMBER.includes(text[start - 1])) return true;
  }
  return false;
}

/** `JSON.parse`, except that an integer which a double cannot hold exactly is a `bigint`. */
export function parseJson(text: string): unknown {
  return mayHoldUnsafeInteger(text) ? parseExact(text) : JSON.parse(text);
}

/** The slow path of `parseJson`. Big integers pass through `JSON.parse` as strings, under a mark no input can guess. */
function parseExact(text: string): unknown {
  const mark = crypto.randomUUID();
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    INTEGER.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token,
  );
  if (marked.length === text.length) return JSON.parse(text);
  return JSON.parse(marked, (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

/** `JSON.stringify`, except that a `bigint` is written as a number. */
export function stringifyJson(value: unknown): string {
  // Applications often give bigint a toJSON, which would silently turn these numbers into strings.
  if ('toJSON' in BigInt.prototype) return stringifyExact(value);
  try {
    return JSON.stringify(value);
  } catch {
    return stringifyExact(value);
  }
}

function stringifyExact(value: unknown): string {
  const mark = crypto.randomUUID();
  const text = JSON.stringify(value, function (this: Record<string, unknown>, key, converted: unknown) {
    const original = this[key];
    return typeof original === 'bigint' ? `${mark}${original}` : converted;
  });
  return text.replace(new RegExp(`"${mark}(-?\\d+)"`, 'g'), '$1');
}
