import fc from 'fast-check';

const KEYS = ['a', 'b', 'c', '', '0', '-', 'a/b', '~0', '~1', 'é', '__proto__', 'constructor', 'toJSON'];

/** Objects over so few keys and scalars that two of them overlap. */
export function jsonObjects({ nulls }) {
  const scalar = fc.constantFrom(0, 1.5, 9007199254740993n, 'x', '', true, false, ...(nulls ? [null] : []));
  return fc.letrec<any>((tie) => ({
    value: fc.oneof({ maxDepth: 4 }, scalar, tie('map'), fc.array(tie('value'), { maxLength: 4 })),
    map: fc.array(fc.tuple(fc.constantFrom(...KEYS), tie('value')), { maxLength: 6 }).map(Object.fromEntries),
  })).map;
}

/** A text that equal values share. `toEqual` treats `__proto__`, `constructor` and `toJSON` specially. */
export function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(',')}]`;
  if (typeof value !== 'object' || value === null) return typeof value === 'string' ? `'${value}'` : String(value);
  const entries = Object.entries(value).map(([key, child]) => `${key}:${canonical(child)}`);
  return `{${entries.sort().join(',')}}`;
}
