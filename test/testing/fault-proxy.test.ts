import { once } from 'node:events';
import { get } from 'node:https';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { api, createNamespace, restrictedUser, sharedCluster } from '../support/cluster.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';

let cluster, proxy, path;
beforeEach(async () => {
  cluster = await sharedCluster();
  proxy = await startFaultProxy(cluster);
  path = `/api/v1/namespaces/${await createNamespace(cluster)}/configmaps`;
});
afterEach(() => proxy.stop());

async function watch() {
  const { resourceVersion } = (await api(cluster, 'GET', path)).metadata;
  const options = { ca: proxy.ca, headers: { authorization: `Bearer ${proxy.token}` }, agent: false };
  const request = get(`${proxy.server}${path}?watch=true&resourceVersion=${resourceVersion}`, options);
  const [response] = await once(request, 'response');
  const chunks: Buffer[] = [];
  request.on('error', () => {});
  response.on('data', (chunk) => chunks.push(chunk)).on('error', () => {});
  const closed = new Promise((resolve) => response.on('close', () => resolve(response.complete)));
  return { chunks, closed, text: () => Buffer.concat(chunks).toString() };
}

test('an injected status is given as often as asked, and requests are recorded', async () => {
  proxy.inject({ path: 'configmaps' }, { status: 429, times: 1 });
  await expect(api(proxy, 'GET', path)).rejects.toMatchObject({ status: 429 });
  expect(await api(proxy, 'GET', path)).toMatchObject({ kind: 'ConfigMapList' });
  expect(proxy.requests.map(({ status }) => status)).toEqual([429, 200]);
  expect(proxy.connections.total).toBe(2);
});

test('a reset after forwarding hides a write that happened', async () => {
  proxy.inject({ method: 'POST' }, { reset: 'after' });
  await expect(api(proxy, 'POST', path, { metadata: { name: 'a' } })).rejects.toMatchObject({ code: 'ECONNRESET' });
  expect((await api(cluster, 'GET', path)).items).toHaveLength(1);
});

test('connections are refused until accepted again', async () => {
  proxy.refuse();
  await expect(api(proxy, 'GET', path)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  await proxy.accept();
  await api(proxy, 'GET', path);
});

test('events are rewritten, split into tiny chunks and followed by an error', async () => {
  proxy.inject({ watch: true }, { chunkBytes: 7, mapEvent: (event) => ({ ...event, type: 'MODIFIED' }) });
  const { chunks, closed, text } = await watch();
  await api(cluster, 'POST', path, { metadata: { name: 'a' }, data: { text: 'żółć' } });
  await vi.waitFor(() => expect(text()).toMatch(/"MODIFIED".*żółć.*\n/), 30_000);
  proxy.watches()[0].error(410);
  expect(await closed).toBe(true);
  expect(text()).toContain('"code":410');
  expect(Math.max(...chunks.map(({ length }) => length))).toBe(7);
});

test('an event is cut in half', async () => {
  const { closed, text } = await watch();
  proxy.watches()[0].resetMidEvent();
  await api(cluster, 'POST', path, { metadata: { name: 'a' } });
  expect(await closed).toBe(false);
  expect(text()).toMatch(/^\{"type":"ADDED"[^\n]*$/);
});

test('a restricted user may do only what its rules allow', async () => {
  const user = await restrictedUser(cluster, [{ apiGroups: [''], resources: ['configmaps'], verbs: ['list'] }]);
  await api(user, 'GET', path);
  await expect(api(user, 'POST', path, { metadata: { name: 'a' } })).rejects.toMatchObject({ status: 403 });
});
