import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { workspace } from '../../support/operator.ts';
import operator from './traced.js';

test("each run is a root span round the user's own, and the last are exported at shutdown", async () => {
  const { cluster, namespace, widget, start } = await workspace();
  const file = join(dirname(cluster.kubeconfig), `${namespace}.spans`);
  await Promise.all([widget('a'), widget('b', { fail: true })]);
  const { settle, stop, logged } = start(operator, { config: file, workers: 1 });
  await settle();
  await stop();

  const lines = readFileSync(file, 'utf8').trim().split('\n');
  const spans = lines.map((line) => JSON.parse(line));
  const [a, b] = ['a', 'b'].map((name) => spans.find(({ attributes }) => attributes['kubeloom.object.name'] === name));
  expect(a).toMatchObject({
    name: 'reconcile widgets',
    attributes: { 'k8s.namespace.name': namespace, 'kubeloom.result': 'success', 'kubeloom.trigger': ['initial'] },
    status: { code: 0 },
  });
  expect(b).toMatchObject({ status: { code: 2, message: 'for now' }, events: [{ name: 'exception' }] });
  expect([a.parent, b.parent]).toEqual([undefined, undefined]);
  const parents = spans.filter(({ name }) => name === 'inner').map(({ parent }) => parent);
  expect(new Set(parents)).toEqual(new Set([a.spanId, b.spanId]));
  expect(logged('will be retried')).toMatchObject([{ traceId: b.traceId }]);
});
