import { describe, expect, test } from 'vitest';
import { readYaml } from '../../../src/manifests/yaml/read.ts';

const values = (input) => readYaml(input, 'f.yaml').map(({ value }) => value);

describe('readYaml', () => {
  test.each([
    ['YAML 1.1 booleans, keys too', 'a: yes\non: "no"\nb: Off', { a: true, true: 'no', b: false }],
    [
      'numbers',
      '[0644, 0o17, 0x1F, 1_000, 089, 1e3, .5, 1.2.3, 12:30]',
      [420, 15, 31, 1000, 89, 1000, 0.5, '1.2.3', '12:30'],
    ],
    [
      'large integers',
      '[9007199254740991, 9007199254740993, 18446744073709551615]',
      [9007199254740991, 9007199254740993n, 18446744073709551615n],
    ],
    ['timestamps as text', 'a: 2001-01-01', { a: '2001-01-01' }],
    ['nulls', 'a:\nb: ~\nc: {d: }', { a: null, b: null, c: { d: null } }],
    ['the last of two keys', 'a: 1\na: 2', { a: 2 }],
    ['tags', '[!!str 1, !!int "2", !!binary aGk=, !x 3]', ['1', 2, 'hi', '3']],
    [
      'merge keys',
      'a: &a {p: 1, q: 1}\nb: {<<: [*a, {p: 2, r: 2}], q: 3}',
      { a: { p: 1, q: 1 }, b: { p: 1, q: 3, r: 2 } },
    ],
    ['text over several lines', 'a: 東京 x\n  more\n\n  end # c', { a: '東京 x more\nend' }],
    ['quotes and brackets at any indentation', 'a:\n  b: "x\ny"\n  c: [1,\n2]', { a: { b: 'x y', c: [1, 2] } }],
    ['block scalars', 'a: |+\n  x\n\nb: >-\n  p\n  q\n   r\nc: |1\n  z', { a: 'x\n\n', b: 'p q\n r', c: ' z' }],
    ['explicit keys', '? a\n:\n- 1\n? b', { a: [1], b: null }],
    ['JSON with tabs', '{\n\t"a":[1,{"b":"\\u00e9"}]\n}', { a: [1, { b: 'é' }] }],
  ])('reads %s', (_, text, expected) => expect(values(text)).toEqual([expected]));

  test('a file reads the same however it was saved', () => {
    const text = '---\n# c\n---\na: |\n  é\n  x\n---\n\n---\nb: 1\n...\n';
    const windows = `\ufeff${text.replaceAll('\n', '\r\n')}`;
    for (const input of [text, windows, Buffer.from(windows), Buffer.from(windows, 'utf16le')]) {
      expect(values(input)).toEqual([{ a: 'é\nx\n' }, { b: 1 }]);
    }
  });

  test('__proto__ is an ordinary key', () => {
    const [value] = values('__proto__: {polluted: 1}');
    expect(Object.keys(value as object)).toEqual(['__proto__']);
    expect(Object.getPrototypeOf(value)).toBe(Object.prototype);
  });

  test('a field is found by its line, or by that of what encloses it', () => {
    const [, document] = readYaml('a: 1\n---\n# c\nspec:\n  list:\n  - x\n  - name: y\n    port: 1\n');
    const paths = [
      ['spec', 'list'],
      ['spec', 'list', 1, 'port'],
      ['spec', 'list', 1, 'missing'],
    ];
    expect([document.line, ...paths.map((path) => document.lineOf(path))]).toEqual([4, 5, 8, 7]);
  });

  const laughs = Array.from({ length: 40 }, (_, n) => `l${n + 1}: &l${n + 1} [*l${n}, *l${n}]`).join('\n');
  const stairs = Array.from({ length: 600 }, (_, n) => `l${n + 1}: &l${n + 1} [*l${n}]`).join('\n');
  test.each([
    ['a:\n\tb: 1', ':2: a tab cannot indent'],
    ['a:\n    b: 1\n  c: 2', ':3: this line is not indented'],
    ['a: b: c', ':1: a key is not allowed here'],
    ['a: 1\nb: "hunter2\nc: 1', ':2: this quote is never closed'],
    ['a: [1,\n---\nb: 1', ':1: this "[" is never closed'],
    ['a: *hunter2', ':1: this alias names no'],
    ['a: &x 1\n---\nb: *x', ':3: this alias names no'],
    ['a: &x [*x]', ':1: this alias names no'],
    ['a: {{ hunter2 }}', ':1: a key must be a scalar'],
    ['a: 1\nb: \0', ':2: the control character U+0000'],
    ['a: .inf', ':1: JSON cannot hold'],
    ['  a: 1\nb: 2', ':2: this line is not indented'],
    [Buffer.from('a: caf\xe9', 'latin1'), ': the file is not valid UTF-8'],
    [`l0: &l0 x\n${laughs}`, 'aliases expand to too much data'],
    [`l0: &l0 x\n${stairs}`, 'nested more than 500'],
    ['['.repeat(100_000), 'nested more than 500'],
    ['- '.repeat(100_000), 'nested more than 500'],
  ])('refuses bad input %#, naming the place and no value', (input, message) => {
    expect(() => values(input)).toThrow(message);
    expect(() => values(input)).toThrow(
      expect.objectContaining({ code: 'INVALID_YAML', message: expect.stringMatching(/^f\.yaml(?!.*hunter2)/) }),
    );
  });
});
