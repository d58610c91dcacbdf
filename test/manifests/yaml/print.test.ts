import fc from 'fast-check';
import { expect, test } from 'vitest';
import { printYaml } from '../../../src/manifests/yaml/print.ts';
import { readYaml } from '../../../src/manifests/yaml/read.ts';

test('documents are printed with sorted keys, and lists are not indented', () => {
  const values = [{ b: [{ y: 1n << 60n, x: [] }], a10: 'yes', a2: 'a: b', skipped: undefined }, { text: 'x\ny\n' }];
  expect(printYaml(values)).toBe(
    `a2: 'a: b'\na10: "yes"\nb:\n- x: []\n  "y": 1152921504606846976\n---\ntext: |\n  x\n  y\n`,
  );
});

test('a circular value is refused', () => {
  const value: any = {};
  value.self = value;
  expect(() => printYaml([value])).toThrow(expect.objectContaining({ code: 'INVALID_YAML' }));
});

test('what is printed reads back the same', () => {
  const pieces = [
    ...Array.from('\n\n\t\r  "\'\\#:-?[{,é中😀\0'),
    'lorem ipsum dolor sit amet ',
    ': ',
    '---',
    'yes',
    '1',
    '0x',
    '.5',
    'null',
  ];
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 14 }).map((parts) => parts.join(''));
  const { map } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      text,
      fc.integer(),
      fc.constantFrom(null, true, 1.5, 1e-7, 1e21),
      fc.array(tie('value'), { maxLength: 3 }),
      tie('map'),
    ),
    map: fc.dictionary(text, tie('value'), { maxKeys: 3, noNullPrototype: true }),
  }));
  fc.assert(
    fc.property(map, (value) => {
      expect(readYaml(printYaml([value]))[0].value).toEqual(value);
    }),
    { seed: 1, numRuns: 1500 },
  );
});

test('values are taken as JSON.stringify takes them', () => {
  const value = { url: new URL('https://example.com/'), date: new Date(0), call() {}, list: [() => 1, undefined] };
  value.list.length = 3;
  expect(printYaml([value])).toBe(printYaml([JSON.parse(JSON.stringify(value))]));
});
