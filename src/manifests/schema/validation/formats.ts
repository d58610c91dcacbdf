// The string formats that the API server checks in custom resources. Each test accepts what the server accepts,
// which is often more than the format's standard does. The server ignores every other format.

export interface Format {
  /** Completes "must be ...". */
  description: string;
  test(text: string): boolean;
}

/** 4, 6, or 0 for no address. node:net is slow to load, and few schemas need it. */
const ipVersion = (text: string): number => process.getBuiltinModule('node:net').isIP(text);

export function isDate(text: string): boolean {
  if (!/^\d{4}-\d\d-\d\d$/.test(text)) return false;
  const date = new Date(text);
  return date.getUTCDate() === Number(text.slice(8));
}

function isDateTime(text: string): boolean {
  const [date, time = ''] = text.toLowerCase().split('t', 2);
  return isDate(date) && /^([01]\d|2[0-3]):[0-5]\d:[0-5]\d([^\n]\d+)?(z|[+-]\d\d:\d\d)$/u.test(time);
}

/**
 * Go's syntax, or any text that holds a count followed by a known unit. The micro sign and mu are escaped because one
 * character past ASCII makes the whole bundle slower to load.
 */
function isDuration(text: string): boolean {
  if (/^[+-]?(0|((\d+(\.\d*)?|\.\d+)(ns|[u\xb5\u03bc]s|ms|s|m|h))+)$/.test(text) && !/(?<![.\d])\d{19}/.test(text))
    return true;
  const terms = [...text.matchAll(/(?<!\d)(\d+)[\t\n\f\r ]*([A-Za-z\xb5]+)/g)];
  const unit = /^((ns|us|\xb5s|ms|s|m|h|hr|d|w|wk)$|nano|micro|milli|sec|min|hour|day|week)/i;
  return terms.every((term) => Number(term[1]) < 2 ** 63) && terms.some((term) => unit.test(term[2]));
}

function isHostname(text: string): boolean {
  const labels = text.split('.');
  if (Buffer.byteLength(text) > 255 || labels.some((label) => Buffer.byteLength(label) > 63)) return false;
  // A name without dots may hold one hyphen, and only as its second character.
  if (labels.length === 1) return /^[\d\p{S}\p{L}]-?[\d\p{S}\p{L}]*$/u.test(text);
  return /^\p{L}{2,}$/u.test(labels.pop()!) && labels.every((label) => /^(?!-)[-\d\p{S}\p{L}]+(?<!-)$/u.test(label));
}

const isStrictIPv6 = (text: string): boolean => !text.includes('%') && ipVersion(text) === 6;

/** The size of an address in bits, or 0 if it is none. Leading zeros are allowed here, unlike in `ipv6`. */
function addressBits(text: string): number {
  const plain = text.replaceAll(/(?<![\da-f])0+(?=[\da-f])/gi, '');
  if (/^\d+\.\d+\.\d+\.\d+$/.test(plain)) return plain.split('.').every((part) => Number(part) < 256) ? 32 : 0;
  return isStrictIPv6(plain) ? 128 : 0;
}

function isCidr(text: string): boolean {
  const [, address = '', prefix] = /^([^/]+)\/(\d+)$/.exec(text) ?? [];
  const bits = addressBits(address);
  return bits > 0 && Number(prefix) <= bits;
}

function isMac(text: string): boolean {
  if (text.length > 59) return false;
  const grouped = /^[\da-f]{2}([:-])([\da-f]{2}\1)+[\da-f]{2}$|^([\da-f]{4}\.)+[\da-f]{4}$/i.test(text);
  return grouped && [12, 16, 40].includes(text.replaceAll(/[:.-]/g, '').length);
}

const BAD_ESCAPE = /%(?![\da-f]{2})/i;

function isAuthority(authority: string): boolean {
  const at = authority.lastIndexOf('@');
  const host = authority.slice(at + 1);
  const user = authority.slice(0, Math.max(at, 0));
  if (BAD_ESCAPE.test(user) || /[^\w.:~!$&'()*+,;=%@-]/.test(user)) return false;
  // Whatever precedes an address in brackets is ignored.
  if (host.includes('[')) {
    const [, address = '', zone = ''] = /^\[([^%]*)(%25.+)?\](:\d*)?$/.exec(host.slice(host.lastIndexOf('['))) ?? [];
    return ipVersion(address) === 6 && !/[ #/?@\\^`{|}]/.test(zone);
  }
  const port = host.includes(':') ? host.slice(host.lastIndexOf(':') + 1) : '';
  // In a host, only a percent sign or bytes outside ASCII may be escaped.
  return /^\d*$/.test(port) && !BAD_ESCAPE.test(host) && !/[ #\\^`{|}]|%(?!25)[0-7]/.test(host);
}

/** What may follow the method in an HTTP request: an absolute URI or an absolute path. */
function isRequestUri(text: string): boolean {
  if (text === '*') return true;
  if (/[^ -~\u0080-\uffff]/.test(text)) return false;
  const [, scheme, rest] = /^([a-z][a-z\d+.-]*:)?([^?]*)/i.exec(text)!;
  if (!rest.startsWith('/')) return scheme !== undefined;
  const authority = (scheme && /^\/\/[^/]*/.exec(rest)?.[0]) ?? '';
  return !BAD_ESCAPE.test(rest.slice(authority.length)) && isAuthority(authority.slice(2));
}

const ATOM = String.raw`[\w!#$%&'*+/=?^\x60{|}~\u0080-\uffff-]`;
const DOTTED = String.raw`${ATOM}+(?:\.${ATOM}+)*`;
const QUOTED = String.raw`(?:[\t !#-\[\]-~\u0080-\uffff]|\\[\t -~\u0080-\uffff])`;
const ADDRESS = String.raw`[ \t]*(?:${DOTTED}|"${QUOTED}+")@[ \t]*(?:${DOTTED}|\[([\da-fA-F:.]+)\])`;
const COMMENTS = String.raw`[ \t]*(?:\([^()]*\)[ \t]*)*`;
const PHRASE = String.raw`(?:${ATOM}|[. \t]|"${QUOTED}*")`;
const MAILBOX = `(?:${ADDRESS}|${PHRASE}*<${ADDRESS}>)${COMMENTS}`;
/** One mailbox of RFC 5322, bare, with a display name, or as the only member of a group. */
const EMAIL = new RegExp(`^(?:${MAILBOX}|${PHRASE}+:${MAILBOX};${COMMENTS})$`);

function isEmail(text: string): boolean {
  const literals = EMAIL.exec(text)?.slice(1);
  return literals !== undefined && literals.every((address) => !address || ipVersion(address) > 0);
}

function isIsbn(text: string, length: 10 | 13): boolean {
  const plain = text.replaceAll(/[\t\n\f\r -]/g, '');
  if (!(length === 10 ? /^\d{9}[\dX]$/ : /^\d{13}$/).test(plain)) return false;
  const weight = (index: number): number => (length === 10 ? index + 1 : 1 + 2 * (index % 2));
  const sum = plain.split('').reduce((total, digit, index) => total + weight(index) * (digit === 'X' ? 10 : +digit), 0);
  return sum % (length === 10 ? 11 : 10) === 0;
}

function isCreditCard(text: string): boolean {
  const digits = text.replaceAll(/\D/g, '');
  const issued =
    /^(4\d{12}(\d{3})?|5[1-5]\d{14}|6(011|5\d\d)\d{12}|3[47]\d{13}|3(0[0-5]|[68]\d)\d{11}|(2131|1800|35\d{3})\d{11})$/;
  if (!issued.test(digits)) return false;
  const luhn = Array.from(digits, (digit, index) => Number(digit) * ((digits.length - index) % 2 ? 1 : 2));
  return luhn.reduce((total, term) => total + (term > 9 ? term - 9 : term), 0) % 10 === 0;
}

function isRgbColor(text: string): boolean {
  const parts = /^rgb\(([^)]*)\)$/.exec(text)?.[1].split(',');
  const isChannel = (part: string): boolean => /^[\t\n\f\r ]*(0|[1-9]\d*)[\t\n\f\r ]*$/.test(part) && +part < 256;
  return parts?.length === 3 && parts.every(isChannel);
}

export const isBase64 = (text: string): boolean => text.length % 4 === 0 && /^[A-Za-z\d+/]*={0,2}$/.test(text);

const matching = (description: string, pattern: RegExp): Format => ({
  description,
  test: (text) => pattern.test(text),
});

function uuid(version = '', variant = '[\\da-f]'): Format {
  const groups = [
    '[\\da-f]{8}',
    '[\\da-f]{4}',
    `${version || '[\\da-f]'}[\\da-f]{3}`,
    `${variant}[\\da-f]{3}`,
    '[\\da-f]{12}',
  ];
  return matching(version ? `a version ${version} UUID` : 'a UUID', new RegExp(`^${groups.join('-?')}$`, 'i'));
}

const FORMATS: ReadonlyMap<string, Format> = new Map(
  Object.entries({
    bsonobjectid: matching('a BSON object ID', /^[\da-f]{24}$/i),
    byte: { description: 'base64', test: (text) => text !== '' && isBase64(text) },
    cidr: { description: 'a CIDR range such as 10.0.0.0/8', test: isCidr },
    creditcard: { description: 'a credit card number', test: isCreditCard },
    date: { description: 'a date such as 2025-01-31', test: isDate },
    datetime: { description: 'a time such as 2025-01-31T12:00:00Z', test: isDateTime },
    duration: { description: 'a duration such as 1h30m', test: isDuration },
    email: { description: 'an email address', test: isEmail },
    hexcolor: matching('a colour such as #ff8800', /^#?([\da-f]{3}){1,2}$/i),
    hostname: { description: 'a host name', test: isHostname },
    ipv4: { description: 'an IPv4 address', test: (text) => text.includes('.') && addressBits(text) > 0 },
    ipv6: { description: 'an IPv6 address', test: isStrictIPv6 },
    isbn: { description: 'an ISBN', test: (text) => isIsbn(text, 10) || isIsbn(text, 13) },
    isbn10: { description: 'an ISBN of 10 digits', test: (text) => isIsbn(text, 10) },
    isbn13: { description: 'an ISBN of 13 digits', test: (text) => isIsbn(text, 13) },
    mac: { description: 'a MAC address', test: isMac },
    password: { description: 'a string', test: () => true },
    rgbcolor: { description: 'a colour such as rgb(255,136,0)', test: isRgbColor },
    ssn: matching('a social security number', /^\d{3}[- ]\d\d[- ]\d{4}$/),
    uri: { description: 'an absolute URI or path', test: isRequestUri },
    uuid: uuid(),
    uuid3: uuid('3'),
    uuid4: uuid('4', '[89ab]'),
    uuid5: uuid('5', '[89ab]'),
  } satisfies Record<string, Format>),
);

export const formatNamed = (name: string): Format | undefined => FORMATS.get(name.replaceAll('-', ''));
