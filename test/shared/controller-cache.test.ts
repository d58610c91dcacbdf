import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { defineIndex } from '../../src/api/cache.ts';
import { controller } from '../../src/api/controller.ts';
import { formatKey } from '../../src/api/object.ts';
import { Burst } from '../../src/main/informer/burst.ts';
import { ObjectCache } from '../../src/main/informer/object-cache.ts';
import { Partition } from '../../src/main/informer/partition.ts';
import { ControllerCache, queryMatcher } from '../../src/shared/controller-cache.ts';
import { HeapWriter } from '../../src/shared/heap-writer.ts';
import { Heap } from '../../src/shared/heap.ts';
import { createLogger } from '../../src/shared/logger.ts';

const kind = { apiVersion: 'v1', kind: 'Thing' };
const byTag = defineIndex(kind, 'tag', (object: any) => object.tag);

async function things() {
  const heap = new HeapWriter(2 ** 30, 0);
  const log = createLogger('error', (line) => expect.fail(line));
  const objects = new ObjectCache(heap, kind, {}, log);
  objects.indexes.push(byTag);
  objects.store.setNamespaced(true);
  const partition = new Partition('', objects, new Burst());
  partition.beginList();
  await partition.endList('1');

  const { definition } = controller('things').for(kind).indexes(byTag);
  const parse = vi.fn(JSON.parse);
  const indexLabels = vi.fn();
  const cache = new ControllerCache(definition, new Heap(heap.buffer), parse, { log: () => log, indexLabels });
  const stores = [cache.attach(definition.declarations[0], { root: objects.store.root, indexes: [0] })];
  let version = 1;
  function event(deleted, { metadata, ...rest }) {
    const object = { metadata: { uid: 'u', resourceVersion: String(++version), ...metadata }, ...rest };
    const bytes = Buffer.from(JSON.stringify(object));
    partition.apply(deleted, bytes, 0, bytes.length);
    objects.settle();
  }
  return { heap, objects, partition, cache, stores, parse, indexLabels, event };
}

test('lists and keys agree with a filter before, while and after labels are indexed, and nothing leaks', async () => {
  const value = fc.constantFrom('x', 'y', '');
  const step = fc.record({
    deleted: fc.nat(3).map((n) => n === 0),
    name: fc.nat(20).map((n) => `n${n}`),
    namespace: fc.constantFrom('a', 'b'),
    labels: fc.option(fc.dictionary(fc.constantFrom('app', 'tier'), value), { nil: undefined }),
    owner: value,
    tag: value,
  });
  const steps = fc.array(step, { maxLength: 60, size: 'max' });
  const selectors = [undefined, 'app=x', 'app=', 'app=y,tier=x', 'app=x,tier!=x', 'app in (x,y)', '!tier', 'no=x'];
  const scopes = [{}, { namespace: 'a' }, { owner: { metadata: { uid: 'x' } } }];
  const queries = selectors.flatMap((labels) =>
    scopes.flatMap((scope) => [{}, { index: byTag, value: 'y' }].map((by) => ({ kind, labels, ...scope, ...by }))),
  );

  const property = fc.asyncProperty(steps, steps, steps, async (before, during, after) => {
    const { heap, objects, partition, cache, stores, event } = await things();
    const model = new Map<string, any>();
    function play(changes) {
      for (const { deleted, owner, tag, ...metadata } of changes) {
        const object = { metadata: { ...metadata, ownerReferences: [{ uid: owner, name: 'owner' }] }, tag };
        event(deleted, object);
        if (deleted) model.delete(formatKey(metadata.namespace, metadata.name));
        else model.set(formatKey(metadata.namespace, metadata.name), object);
      }
      for (const query of queries) {
        const expected = [...model.keys()].filter((key) => queryMatcher(query)(model.get(key))).sort();
        const keys = cache.keys(stores, query).map(({ namespace, name }) => formatKey(namespace, name));
        expect([[...cache.list(stores, query).keys()].sort(), keys.sort()]).toEqual([expected, expected]);
      }
    }
    play(before);
    const indexing = objects.indexLabels();
    play(during);
    await indexing;
    play(after);
    await partition.close('evicted');
    objects.store.dispose();
    expect(heap.usedBytes).toBe(0);
  });
  await fc.assert(property, { seed: 7, numRuns: 20 });
});

test('the first list by label asks for the index, after which a list looks only at its rarest label', async () => {
  const { objects, cache, stores, parse, indexLabels, event } = await things();
  for (let n = 0; n < 100; n++) {
    event(false, { metadata: { namespace: 'a', name: `n${n}`, labels: { app: 'shop', pair: `p${n >> 1}` } } });
  }
  const query = { kind, namespace: 'a', labels: { app: 'shop', pair: 'p7' } };
  const labelsRead = () => {
    const spy = vi.spyOn(JSON, 'parse');
    const keys = cache.keys(stores, query);
    const { length } = spy.mock.calls;
    spy.mockRestore();
    expect(keys.map(({ name }) => name).sort()).toEqual(['n14', 'n15']);
    return length;
  };
  expect([labelsRead(), labelsRead()]).toEqual([100, 100]);
  expect(indexLabels.mock.calls).toEqual([[objects.store.root]]);
  await objects.indexLabels();
  expect(labelsRead()).toBe(2);
  expect(parse).not.toHaveBeenCalled();
});
