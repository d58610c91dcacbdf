import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { defineIndex } from '../../src/api/cache.ts';
import { Burst } from '../../src/main/informer/burst.ts';
import { ObjectCache } from '../../src/main/informer/object-cache.ts';
import { Partition } from '../../src/main/informer/partition.ts';
import { HeapWriter } from '../../src/shared/heap-writer.ts';
import { Heap } from '../../src/shared/heap.ts';
import { createLogger } from '../../src/shared/logger.ts';
import { indexTerm, namespaceTerm, ownerTerm, StoreReader } from '../../src/shared/store.ts';

const kind = { apiVersion: 'v1', kind: 'Thing' };

async function store({ maxBytes = 2 ** 30, readers = 0 } = {}) {
  const heap = new HeapWriter(maxBytes, readers);
  const cache = new ObjectCache(
    heap,
    kind,
    {},
    createLogger('error', (line) => expect.fail(line)),
  );
  cache.indexes.push(defineIndex(kind, 'tags', (object: any) => object.tags));
  const changes: string[] = [];
  const partition = new Partition('', cache, new Burst());
  let version = 1;
  const wire = (metadata, rest = {}): [Buffer, number, number] => {
    const bytes = Buffer.from(JSON.stringify({ metadata: { uid: 'u', ...metadata }, ...rest }));
    return [bytes, 0, bytes.length];
  };
  const list = (at, objects) => {
    partition.beginList();
    for (const metadata of objects) partition.listed(...wire(metadata));
    return partition.endList(at);
  };
  await list('1', []);
  return {
    heap,
    cache,
    partition,
    list,
    reader: new StoreReader(new Heap(heap.buffer), cache.store.root),
    next: () => ++version,
    event: (deleted, metadata, rest?) => partition.apply(deleted, ...wire(metadata, rest)),
    watchChanges() {
      cache.listeners.add(({ type, stored }) => changes.push(`${type} ${stored.key}`));
      return () => changes.splice(0);
    },
  };
}

function seeded(seed) {
  return (below) => ((seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) >>> 8) % below;
}

test('gets and lookups by namespace, owner and index agree with a plain map, and an empty store takes no room', async () => {
  const few = fc.array(fc.constantFrom('x', 'y', 'é'), { maxLength: 3 });
  const step = fc.record({
    deleted: fc.boolean(),
    name: fc.nat(25),
    namespace: fc.constantFrom('a', 'b'),
    uid: fc.constantFrom('1', '1', '2'),
    owners: few,
    tags: few,
    size: fc.nat(900),
  });
  const property = fc.asyncProperty(fc.array(step, { maxLength: 200, size: 'max' }), async (steps) => {
    const { heap, reader, partition, event, next, cache } = await store();
    const model = new Map<string, any>();
    for (const { deleted, name, namespace, uid, owners, tags, size } of steps) {
      const ownerReferences = owners.map((uid) => ({ uid, name: uid }));
      const metadata = { uid, name: `n${name}`, namespace, resourceVersion: String(next()), ownerReferences };
      event(deleted, metadata, { tags, pad: '.'.repeat(size) });
      cache.settle();
      const key = `${namespace}/n${name}`;
      if (deleted) model.delete(key);
      else model.set(key, { metadata, tags, pad: '.'.repeat(size) });
      expect(JSON.parse(reader.get(key) ?? 'null')).toEqual(model.get(key) ?? null);
    }
    const agree = (term, where) => {
      const versions = (objects) => objects.map(({ metadata }) => metadata.resourceVersion).sort();
      expect(versions(reader.list({ term }).map((json) => JSON.parse(json)))).toEqual(
        versions([...model.values()].filter(where)),
      );
    };
    agree(undefined, () => true);
    agree(namespaceTerm('a'), ({ metadata }) => metadata.namespace === 'a');
    for (const value of ['x', 'é']) {
      agree(ownerTerm(value), ({ metadata }) => metadata.ownerReferences.some(({ uid }) => uid === value));
      agree(indexTerm(0, value), ({ tags }) => tags.includes(value));
    }
    await partition.close('evicted');
    cache.store.dispose();
    expect(heap.usedBytes).toBe(0);
  });
  await fc.assert(property, { seed: 4, numRuns: 60 });
});

test('memory stays flat under endless churn, while names, owners and sizes keep changing', async () => {
  const { heap, event, next, cache } = await store();
  const roll = seeded(5);
  const sizes: number[] = [];
  for (let round = 0; round < 120; round++) {
    for (let n = 0; n < 400; n++) {
      const ownerReferences = [{ uid: `o${round}-${n}`, name: 'o' }];
      const pad = '.'.repeat(((round * 137) % 3000) + roll(200));
      event(
        false,
        { name: `${round}-${n}`, resourceVersion: String(next()), ownerReferences },
        { pad, tags: [`t${round}`] },
      );
      event(true, { name: `${round - 1}-${n}`, resourceVersion: String(next()) });
      cache.settle();
    }
    sizes.push(heap.buffer.byteLength);
  }
  expect(sizes.at(-1)).toBe(sizes[30]);
});

test('readers on real threads see no torn, missing or older object while the store is rewritten and grown', async () => {
  const { heap, event, next, cache } = await store({ readers: 2 });
  const roll = seeded(6);
  const permanent = 40;
  const put = (name, length) => {
    const version = next();
    const fill = String.fromCharCode(97 + (version % 26)).repeat(length);
    event(false, { name, namespace: 'ns', resourceVersion: String(version) }, { fill, length });
    cache.settle();
  };
  for (let n = 0; n < permanent; n++) put(`kept-${n}`, 10);
  const control = new Int32Array(new SharedArrayBuffer(12));
  const workers = [0, 1].map((place) => {
    const workerData = { buffer: heap.buffer, root: cache.store.root, place, control, permanent };
    return new Worker(new URL('./fixtures/store-reader.js', import.meta.url), { workerData });
  });
  const exits = Promise.all(workers.map((worker) => once(worker, 'exit')));
  let failed = false;
  exits.catch(() => (failed = true));
  await Promise.all(workers.map((worker) => once(worker, 'message')));
  const before = heap.buffer.byteLength;
  for (let step = 0; !failed && (step < 60_000 || Math.min(control[1], control[2]) < 60); step++) {
    put(`kept-${roll(permanent)}`, roll(3000));
    const name = `passing-${roll(Math.min(1500, 10 + (step >> 4)))}`;
    if (roll(3) === 0) event(true, { name, namespace: 'ns', resourceVersion: String(next()) });
    else put(name, roll(4000));
    if (step % 1000 === 0) await setImmediate();
  }
  Atomics.store(control, 0, 1);
  expect(await exits).toEqual([[0], [0]]);
  expect(heap.buffer.byteLength).toBeGreaterThan(before);
});

test('a reader that died inside a read holds memory back only until it is forgotten', async () => {
  const { heap, event, next, cache } = await store({ readers: 1 });
  const rewrite = () => {
    for (let n = 0; n < 50; n++) event(false, { name: 'a', resourceVersion: String(next() + 100) });
    cache.settle();
    return heap.usedBytes;
  };
  const steady = rewrite();
  new Heap(heap.buffer, 0).enter();
  expect(rewrite()).toBeGreaterThan(steady);
  heap.forgetReader(0);
  expect(rewrite()).toBe(steady);
});

test('objects past the first 2 GiB of the heap are read whole', async () => {
  const { heap, event, next, reader } = await store({ maxBytes: 2 ** 32 });
  // Pages that are never written take no memory.
  heap.allocate(2 ** 29 + 2 ** 28);
  const metadata = { name: 'é', namespace: 'far', resourceVersion: String(next()), uid: 'u' };
  event(false, { ...metadata, managedFields: [] }, { tags: ['t'] });
  event(false, { ...metadata, resourceVersion: String(next()), managedFields: [] }, { tags: ['t'] });
  await setImmediate();
  const found = [reader.get('far/é')!, ...reader.list({ term: indexTerm(0, 't') })].map((json) => JSON.parse(json));
  expect(found).toMatchObject([0, 1].map(() => ({ metadata: { name: 'é', resourceVersion: '3' }, tags: ['t'] })));
  expect(reader.version('far')).toBe('3');
});

test('a full cache says which option to raise', async () => {
  const { event, next } = await store({ maxBytes: 2 ** 21 });
  const fill = () => {
    for (let n = 0; n < 3; n++)
      event(false, { name: `n${n}`, resourceVersion: String(next()) }, { pad: '.'.repeat(1e6) });
  };
  expect(fill).toThrow(/limit of 2 MiB\. Raise cache\.maxBytes/);
});

test('a relist gives the adds, updates and deletes, and a name made again is a delete and an add', async () => {
  const { list, watchChanges } = await store();
  const at = (name, resourceVersion, uid = 'u') => ({ name, resourceVersion, uid });
  await list('10', [at('same', '2'), at('changed', '3'), at('gone', '4'), at('again', '5')]);
  const changes = watchChanges();
  await list('20', [at('same', '2'), at('changed', '11'), at('again', '12', 'other'), at('new', '13')]);
  expect(changes()).toEqual(['modified changed', 'deleted again', 'added again', 'added new', 'deleted gone']);
});

test('a late event or a stale list takes no object back, brings none back and deletes none', async () => {
  const { list, event, partition, watchChanges } = await store();
  await list('20', [
    { name: 'a', resourceVersion: '15' },
    { name: 'b', resourceVersion: '16' },
  ]);
  const changes = watchChanges();
  event(false, { name: 'a', resourceVersion: '9' });
  event(true, { name: 'a', resourceVersion: '10' });
  event(false, { name: 'deleted-earlier', resourceVersion: '11' });
  partition.bookmark('12');
  expect(partition.version).toBe('20');
  expect(
    list('12', [
      { name: 'a', resourceVersion: '9' },
      { name: 'deleted-earlier', resourceVersion: '11' },
    ]),
  ).toBeUndefined();
  expect(changes()).toEqual([]);
  expect(partition.version).toBeUndefined();
});

test('once the server is known to have gone back, its list is the truth', async () => {
  const { list, partition, watchChanges } = await store();
  await list('20', [
    { name: 'a', resourceVersion: '15' },
    { name: 'b', resourceVersion: '16' },
  ]);
  const changes = watchChanges();
  expect(partition.agreesWith('12')).toBe(false);
  await list('12', [{ name: 'a', resourceVersion: '9' }]);
  expect([changes(), partition.version]).toEqual([['modified a', 'deleted b'], '12']);
});

test('versions with no order are only told apart', async () => {
  const { list, event, partition, watchChanges } = await store();
  await list('zz', [{ name: 'a', resourceVersion: 'zz' }]);
  const changes = watchChanges();
  event(false, { name: 'a', resourceVersion: 'aa' });
  expect([changes(), partition.version]).toEqual([['modified a'], 'aa']);
});
