const isDigit = (code: number): boolean => code >= 48 && code <= 57;

function isLetter(code: number): boolean {
  if (code < 128) return (code | 32) >= 97 && (code | 32) <= 122;
  return /\p{L}/u.test(String.fromCodePoint(code));
}

/** go-yaml's order of keys: other characters come before letters, and runs of digits compare as numbers. */
export function compareKeys(a: string, b: string): number {
  const shared = Math.min(a.length, b.length);
  let at = 0;
  while (at < shared && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  if (at === shared) return a.length - b.length;
  if (at > 0 && a.codePointAt(at - 1)! > 0xffff) at--;
  const left = a.codePointAt(at)!;
  const right = b.codePointAt(at)!;
  const leftIsLetter = isLetter(left);
  if (leftIsLetter !== isLetter(right)) return leftIsLetter ? 1 : -1;
  if (leftIsLetter) return left - right;

  // A zero is significant when the digits before it are.
  let lead = 0;
  if (left === 48 || right === 48) {
    for (let before = at - 1; before >= 0 && isDigit(a.charCodeAt(before)); before--) if (a[before] !== '0') lead = 1;
  }
  const leftDigits = digitsAt(a, at);
  const rightDigits = digitsAt(b, at);
  const leftNumber = numberOf(lead + leftDigits);
  const rightNumber = numberOf(lead + rightDigits);
  if (leftNumber < rightNumber) return -1;
  return leftNumber > rightNumber ? 1 : leftDigits.length - rightDigits.length || left - right;
}

function digitsAt(text: string, start: number): string {
  let end = start;
  while (isDigit(text.charCodeAt(end))) end++;
  return text.slice(start, end);
}

/** Go adds the digits up in 64 bits, which overflow. */
const numberOf = (digits: string): number | bigint =>
  digits.length < 16 ? Number(digits) : BigInt.asIntN(64, BigInt(digits.slice(-64)));
