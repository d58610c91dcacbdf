import fc from 'fast-check';
import { expect, test } from 'vitest';
import { blankManagedFields } from '../../../src/client/body.ts';
import { JsonCursor } from '../../../src/shared/json-cursor.ts';
import { Scanner } from '../../../src/main/informer/scanner.ts';
import { EventSplitter, splitPage } from '../../../src/main/informer/wire.ts';
import { HeapWriter } from '../../../src/shared/heap-writer.ts';
import { FIELDS } from '../../../src/shared/stored-object.ts';

const heap = new HeapWriter(2 ** 26, 0);
const JUNK = Buffer.from('],"a\n[');
const LOOK_ALIKES = [...FIELDS, 'metadata', 'managedFields', 'object', 'type', 'items', 'status', 'names', 'Name', ''];
const text = fc.oneof(
  fc.string({ unit: 'grapheme', maxLength: 8 }),
  fc.constantFrom(
    '"',
    '\\',
    '\\"',
    '\n',
    '}',
    '"metadata":{"name":"x"}',
    '],',
    '[',
    ']',
    ']},{',
    '],"a',
    '[]',
    ...LOOK_ALIKES,
  ),
);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, fc.integer(), fc.constantFrom(true, false, null, 1.5e-7)),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.dictionary(text, tie('value'), { maxKeys: 3 }),
  ),
}));
const strings = fc.dictionary(text, text, { maxKeys: 3 });
const metadata = fc.record(
  {
    name: text.filter(Boolean),
    namespace: text,
    uid: text,
    resourceVersion: text,
    generation: fc.nat(),
    labels: strings,
    annotations: strings,
    ownerReferences: fc.array(strings, { maxLength: 2 }),
    deletionTimestamp: fc.option(text),
    managedFields: value,
    names: value,
  },
  { requiredKeys: ['name'] },
);
const object = fc.record(
  { data: value, metadata, spec: value, name: value, status: value },
  { requiredKeys: ['metadata'] },
);
const dice = fc.infiniteStream(fc.nat(1000));

/** JSON with its keys in any order, spaces anywhere, and any character escaped. */
function write(value, dice) {
  const roll = () => dice.next().value;
  const gap = () => (roll() % 7 === 3 ? ' \t' : '');
  if (typeof value === 'string' && roll() % 5 === 3) {
    return `"${value.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)}"`;
  }
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map((item) => gap() + write(item, dice) + gap()).join()}]`;
  const members = Object.entries(value).map(([key, item]) => ({
    place: roll(),
    json: `${gap()}${write(key, dice)}${gap()}:${gap()}${write(item, dice)}${gap()}`,
  }));
  return `{${members
    .sort((a, b) => a.place - b.place)
    .map(({ json }) => json)
    .join()}}`;
}

function expectScanned(bytes, start, end, source, keep) {
  const stored = new Scanner(heap, keep).scan(bytes, start, end);
  const expected = JSON.parse(JSON.stringify(source));
  if (!keep) delete expected.metadata.managedFields;
  expect(JSON.parse(stored.json)).toEqual(expected);
  expect(FIELDS.map((_, field) => stored.value(field))).toEqual(
    FIELDS.map((name) => expected.metadata[name] ?? undefined),
  );
  const { name, namespace, uid = '', resourceVersion = '' } = expected.metadata;
  expect(JSON.parse(stored.statusJson)).toEqual({ metadata: { uid, resourceVersion }, status: expected.status });
  expect(stored.key).toBe(namespace ? `${namespace}/${name}` : name);
  heap.free(stored.address);
}

test('a watch stream gives what JSON.parse gives, wherever its chunks end', () => {
  const event = fc.record({ type: fc.constantFrom('ADDED', 'MODIFIED', 'DELETED'), object });
  const property = fc.property(
    fc.array(event, { maxLength: 4 }),
    dice,
    fc.boolean(),
    fc.constantFrom(7, 1000),
    (events, dice, keep, most) => {
      const stream = Buffer.from(events.map((each) => `${write(each, dice)}\n`).join(''));
      const left = [...events];
      const splitter = new EventSplitter(
        (type, bytes, start, end) => {
          const expected = left.shift()!;
          expect(type).toBe(expected.type);
          expectScanned(bytes, start, end, expected.object, keep);
        },
        (error) => expect.fail(String(error)),
      );
      for (let at = 0; at < stream.length;) {
        const chunk = stream.subarray(at, (at += 1 + (dice.next().value % most)));
        // Around the chunk lie bytes that mean nothing.
        const padded = Buffer.concat([JUNK, chunk, JUNK]);
        splitter.push(padded, JUNK.length, JUNK.length + chunk.length);
        padded.fill(0);
      }
      expect(left).toEqual([]);
    },
  );
  fc.assert(property, { seed: 2, numRuns: 300 });
});

test('a list page gives what JSON.parse gives', () => {
  const property = fc.property(fc.array(object, { maxLength: 4 }), text, dice, (items, token, dice) => {
    const metadata = { resourceVersion: '7', continue: token };
    const page = Buffer.from(write({ kind: 'items', items, metadata }, dice));
    const split = splitPage(page);
    for (const item of items) expectScanned(page, ...(split.next().value as [number, number]), item, false);
    expect(split.next()).toEqual({ done: true, value: metadata });
  });
  fc.assert(property, { seed: 3, numRuns: 200 });
});

test("blanking an answer's managedFields changes nothing else", () => {
  const property = fc.property(object, dice, (source, dice) => {
    const body = Buffer.from(write(source, dice));
    blankManagedFields(body);
    const expected = JSON.parse(JSON.stringify(source));
    if (Array.isArray(expected.metadata.managedFields)) expected.metadata.managedFields = [];
    expect(JSON.parse(String(body))).toEqual(expected);
  });
  fc.assert(property, { seed: 5, numRuns: 300 });
});

test('a value is skipped whole, whatever brackets its strings hold', () => {
  const tricky = fc.string({ unit: fc.constantFrom(...'[]{},"\\a:'.split('')), maxLength: 4 });
  const { nested } = fc.letrec((tie) => ({
    nested: fc.oneof(
      { maxDepth: 4 },
      fc.oneof(tricky, fc.constant(1)),
      fc.array(tie('nested'), { maxLength: 3 }),
      fc.dictionary(tricky, tie('nested'), { maxKeys: 3 }),
    ),
  }));
  const property = fc.property(nested, (value) => {
    const json = JSON.stringify(value);
    const bytes = Buffer.from(`${json},"after":[]}`);
    const cursor = new JsonCursor(bytes, 0, bytes.length);
    cursor.skipValue();
    return cursor.at === json.length;
  });
  expect(fc.check(property, { seed: 4, numRuns: 20_000 }).counterexample).toBeNull();
});

test('an object that is cut anywhere in its metadata is refused, without quoting it', () => {
  const bytes = Buffer.from('{"data":{"k":"hunter2\\""},"metadata":{"labels":{"a":[1,true]},"name":"n"}');
  const used = heap.usedBytes;
  for (let end = 0; end < bytes.length; end++) {
    expect(() => new Scanner(heap, false).scan(bytes, 0, end)).toThrow(
      /^The API server sent malformed JSON: [a-z ,:{]+$/,
    );
  }
  expect(heap.usedBytes).toBe(used);
});

test.each(['{"type":"ADDED"}', '{"type":"NEW","object":{}}', 'nonsense', '{"type":"ADDED","object":{"a"'])(
  'the malformed line %s is reported, and the next event arrives',
  (line) => {
    const seen: string[] = [];
    const splitter = new EventSplitter(
      (type) => seen.push(type),
      () => seen.push('malformed'),
    );
    const bytes = Buffer.from(`${line}\n\r\n{"type":"BOOKMARK","object":{}}\r\n`);
    splitter.push(bytes, 0, bytes.length);
    expect(seen).toEqual(['malformed', 'BOOKMARK']);
  },
);
