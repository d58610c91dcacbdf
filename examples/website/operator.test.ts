import { ConfigMap, Deployment } from 'kubeloom/kinds';
import { testOperator } from 'kubeloom/testing';
import { expect, test } from 'vitest';
import operator, { Website } from './operator.ts';

test('a Website gets its page and its server, and is ready when they are', async () => {
  const { client, settle } = await testOperator(operator);
  await client.create(Website, { metadata: { name: 'home' }, spec: { html: '<h1>Hello</h1>' } });
  await settle();
  expect((await client.get(Website, 'home'))?.status?.conditions).toMatchObject([{ reason: 'Progressing' }]);

  await client.patch(ConfigMap, 'home', { data: { 'index.html': 'defaced' } });
  // The local control plane runs no Pods, so the test reports them.
  await client.patch(Deployment, 'home', { status: { replicas: 1, readyReplicas: 1 } }, { subresource: 'status' });
  await settle();
  expect((await client.get(ConfigMap, 'home'))?.data).toEqual({ 'index.html': '<h1>Hello</h1>' });
  expect((await client.get(Website, 'home'))?.status?.conditions).toMatchObject([{ type: 'Ready', status: 'True' }]);
});
