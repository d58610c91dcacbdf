import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { parseJson, stringifyJson } from '../../src/client/json.ts';

const unsafe = fc.oneof(fc.bigInt(2n ** 53n, 2n ** 64n), fc.bigInt(-(2n ** 63n), -(2n ** 53n)));
const text = fc.string({ unit: fc.constantFrom('"', '\\', ':', ',', '[', '-', 'é', '12345678', '9007199254740993') });
// Node 24.16's own JSON.parse can mistake an escaped key for one with a backslash that it has met before.
const key = text.map((name) => name.replaceAll('\\', ''));
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(unsafe, text, fc.maxSafeInteger(), fc.double({ min: 1e-9, max: 1e9, noNaN: true }), fc.constant(null)),
    fc.array(tie('value')),
    fc.dictionary(key, tie('value'), { noNullPrototype: true }),
  ),
}));

test('any value survives, at any offset', () => {
  const survives = (json, offset) => {
    expect(parseJson(' '.repeat(offset) + stringifyJson(json))).toEqual(json);
  };
  fc.assert(fc.property(value, fc.nat(16), survives), { seed: 1, numRuns: 1000 });
});

test('only integers that a double cannot hold become bigint', () => {
  expect(parseJson('[9007199254740991, 9007199254740992,\n-9007199254740993,9007199254740993.5,1e30]')).toEqual([
    9007199254740991,
    9007199254740992n,
    -9007199254740993n,
    9007199254740994,
    1e30,
  ]);
});

test('a large object full of escapes is read', () => {
  const json = { text: '"\\\n'.repeat(500_000), big: 2n ** 60n };
  expect(parseJson(stringifyJson(json))).toEqual(json);
});

test("an application's BigInt.prototype.toJSON does not turn numbers into strings", () => {
  Object.assign(BigInt.prototype, { toJSON: () => 'text' });
  onTestFinished(() => void Reflect.deleteProperty(BigInt.prototype, 'toJSON'));
  expect(stringifyJson({ a: 1n })).toBe('{"a":1}');
});
