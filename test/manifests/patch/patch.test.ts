import fc from 'fast-check';
import { applyJsonPatch, applyMergePatch, createJsonPatch, createMergePatch } from 'kubeloom/manifests';
import { describe, expect, test } from 'vitest';
import { canonical, jsonObjects } from './json-values.ts';

describe.each([
  ['merge patch', createMergePatch, applyMergePatch, false],
  ['JSON patch', createJsonPatch, applyJsonPatch, true],
] as any[])('%s', (_, create, apply, nulls) => {
  test('the computed patch leads from one object to the other, and no argument changes', () => {
    const property = fc.property(jsonObjects({ nulls }), jsonObjects({ nulls }), (from, to) => {
      const patch = create(from, to);
      const before = canonical([from, to, patch]);
      expect(canonical(apply(from, patch))).toBe(canonical(to));
      expect(canonical([from, to, patch])).toBe(before);
      expect(Object.keys(create(to, structuredClone(to)))).toEqual([]);
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });

  test('undefined is absent, a bigint equals the same number, and a Date is a scalar', () => {
    expect(Object.keys(create({ a: undefined, n: 5n }, { b: undefined, n: 5 }))).toEqual([]);
    const from = { gone: 1, at: {} };
    const patched = apply(from, create(from, { gone: undefined, at: new Date(0) }));
    expect(JSON.stringify(patched)).toBe('{"at":"1970-01-01T00:00:00.000Z"}');
  });

  test('a value that contains itself is refused', () => {
    const loop: any = {};
    loop.loop = loop;
    expect(() => create({}, loop)).toThrow('nested more than 1000 deep');
    expect(() => apply(loop, create({}, {}))).toThrow('nested more than 1000 deep');
  });
});

test('a path never reaches a prototype', () => {
  for (const path of ['/__proto__/x', '/constructor/prototype/x']) {
    expect(() => applyJsonPatch({}, [{ op: 'add', path, value: 1 }])).toThrow('is missing');
  }
  const merged = applyMergePatch({}, JSON.parse('{"__proto__":{"x":1}}'));
  expect([JSON.stringify(merged), 'x' in merged]).toEqual(['{"__proto__":{"x":1}}', false]);
});

test('an item inserted into a list is one operation', () => {
  expect(createJsonPatch([1, 2, 3], [1, 9, 2, 3])).toEqual([{ op: 'add', path: '/1', value: 9 }]);
});

test('a failure names the operation and the cause, but no value', () => {
  const patch: any = [
    { op: 'remove', path: '/a' },
    { op: 'test', path: '/b', value: 'guess' },
  ];
  expect(() => applyJsonPatch({ a: 1, b: 'secret' }, patch)).toThrow(
    /^JSON patch operation 2 \(test \/b\) failed: the value is different\.$/,
  );
  expect(() => applyJsonPatch({}, [null] as any)).toThrow('op must be');
  expect(() => applyJsonPatch({}, {} as any)).toThrow('must be a list');
});

test('copies that double the document are refused', () => {
  const patch: any = Array.from({ length: 60 }, () => ({ op: 'copy', from: '/a', path: '/a/-' }));
  expect(() => applyJsonPatch({ a: [1] }, patch)).toThrow('copies more than');
});
