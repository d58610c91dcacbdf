import { expect, test } from 'vitest';
import { fieldMatcher, formatFieldSelector, formatLabelSelector, labelMatcher } from '../../src/api/selector.ts';
import { api, createNamespace, sharedCluster } from '../support/cluster.ts';

test('labels and fields match as they do on the server, in their own words and in ours', async () => {
  const cluster = await sharedCluster();
  const path = `/api/v1/namespaces/${await createNamespace(cluster)}/secrets`;
  const labelSets = [undefined, { a: '' }, { a: 'x' }, { a: 'y', 'b.io/c': '5' }, { 'b.io/c': '12', in: 'in' }];
  const objects = [];
  for (const [i, labels] of labelSets.entries()) {
    objects.push(
      await api(cluster, 'POST', path, { metadata: { name: `s${i}`, labels }, type: ['a', 'a,b=\\'][i % 2] }),
    );
  }
  const onServer = async (query) => (await api(cluster, 'GET', `${path}?${new URLSearchParams(query)}`)).items;
  const names = (items) => items.map(({ metadata }) => metadata.name);

  const selectors = [
    ['', ' ', 'a', '!a', ' ! a ', 'a=', 'a==x', 'a != x', 'a in (x, y)', 'a notin(x,)', 'a in ()', 'a,b.io/c>4'],
    ['b.io/c<12', 'in in (in)', 'a in (x,y),!b.io/c', 'constructor'],
  ];
  for (const selector of selectors.flat()) {
    const ours = names(objects.filter(({ metadata }) => labelMatcher(selector)(metadata.labels)));
    expect(names(await onServer({ labelSelector: selector })), selector).toEqual(ours);
    expect(names(await onServer({ labelSelector: formatLabelSelector(selector) })), selector).toEqual(ours);
  }
  for (const selector of ['', 'type=a', 'type!=a,metadata.name==s1', 'type=a\\,b\\=\\\\', { type: 'a,b=\\' }]) {
    const ours = names(objects.filter(fieldMatcher(selector)));
    expect(ours).not.toEqual([]);
    expect(names(await onServer({ fieldSelector: formatFieldSelector(selector) }))).toEqual(ours);
  }
});

test("a Deployment's selector is written in kubectl's syntax", () => {
  const matchExpressions = [
    { key: 'b', operator: 'NotIn', values: ['1', '2'] },
    { key: 'c', operator: 'DoesNotExist' },
  ];
  expect(formatLabelSelector({ matchLabels: { a: '1' }, matchExpressions })).toBe('a=1,b notin (1,2),!c');
  expect(formatLabelSelector({ matchLabels: 'label' })).toBe('matchLabels=label');
});

test.each<any>([
  { a: 'x,b' },
  { 'a,b': 'x' },
  { a: undefined },
  { a: 1 },
  { a: 'x'.repeat(64) },
  { matchExpressions: [{ key: 'a', operator: 'In', values: [] }] },
  { matchExpressions: [{ key: 'a', operator: 'Equals', values: ['x'] }] },
  { matchExpressions: { key: 'a', operator: 'Exists' } },
  new Map([['a', 'x']]),
  null,
  'a,',
  ',a',
  ',',
  'a in (x',
  'a b',
  'a>x',
])('the label selector %j is refused', (selector) => {
  expect(() => formatLabelSelector(selector)).toThrow(expect.objectContaining({ code: 'INVALID_CONFIG' }));
});

test.each<any>([{ 'a=b,c': 'x' }, { a: undefined }, 'a', 'a=b=c', 'a=\\x'])('the field selector %j is refused', (s) => {
  expect(() => formatFieldSelector(s)).toThrow(expect.objectContaining({ code: 'INVALID_CONFIG' }));
});
