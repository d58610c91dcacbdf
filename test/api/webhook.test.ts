import { expect, test } from 'vitest';
import { z } from 'zod';
import { conversionWebhook, defineOperator, defineResource } from '../../src/index.ts';
import { mutatingWebhook, validatingWebhook } from '../../src/index.ts';
import { Pod } from '../../src/kinds.ts';
import { webhookManifests } from '../../src/manifests/webhooks.ts';
import { api, sharedCluster, uniqueName } from '../support/cluster.ts';

const handle = () => {};
const names = { group: 'example.com', kind: 'Box', plural: 'boxes', spec: z.object({}) };
const Old = defineResource({ ...names, version: 'v1alpha1' });
const Box = defineResource({ ...names, version: 'v1', otherVersions: [Old] });
const converter = { toStored: (box) => box, fromStored: (box) => box };
const operatorOf = (...webhooks) => defineOperator(import.meta.url, { webhooks });

test.each<[RegExp, () => unknown]>([
  [/the name must be/, () => mutatingWebhook('a/b', Pod, { handle })],
  [/must come from defineResource/, () => mutatingWebhook('a', { apiVersion: 'v1', kind: 'Pod' } as any, { handle })],
  [/needs a handle/, () => mutatingWebhook('a', Pod, {} as any)],
  [/unknown option 'reinvoke'/, () => validatingWebhook('a', Pod, { handle, reinvoke: true } as any)],
  [/operations must be CREATE or UPDATE$/, () => mutatingWebhook('a', Pod, { handle, operations: ['DELETE'] as any })],
  [/operations must be/, () => validatingWebhook('a', Pod, { handle, operations: [] })],
  [/timeout, in seconds/, () => validatingWebhook('a', Pod, { handle, timeout: '31s' })],
  [/cannot compare/, () => validatingWebhook('a', Pod, { handle, labels: 'a>1' })],
  [/not a further version/, () => conversionWebhook(Box).version(Pod, converter)],
  [/lacks the version v1alpha1/, () => operatorOf(conversionWebhook(Box))],
  [/takes the stored version/, () => operatorOf(conversionWebhook(Old).version(Box, converter))],
  [/two mutating webhooks/, () => operatorOf(...[1, 2].map(() => mutatingWebhook('a', Pod, { handle })))],
  [/webhooks come from/, () => operatorOf(handle)],
])('a wrong declaration is refused: %s', (message, declare) => {
  expect(declare).toThrow(message);
});

test('the server accepts the configurations, and one on Pods cannot keep its own Pod from starting', async () => {
  const matchConditions = [{ name: 'people', expression: '!request.userInfo.username.startsWith("system:")' }];
  const operator = operatorOf(
    mutatingWebhook('a', Pod, { handle, labels: 'app in (a,b),!skip', reinvoke: true, matchConditions }),
    mutatingWebhook('a', Box, { handle, subresource: 'status', timeout: '3s', sideEffects: true }),
    validatingWebhook('a', Pod, { handle, namespaceLabels: { team: 'a' }, operations: ['DELETE'] }),
    validatingWebhook('b', Pod, { handle, failurePolicy: 'Ignore' }),
  );
  const name = uniqueName();
  const cluster = await sharedCluster();
  const accepted = [];
  for (const configuration of webhookManifests(operator, { name, namespace: 'ops' }).configurations) {
    const path = `/apis/${configuration.apiVersion}/${configuration.kind.toLowerCase()}s?dryRun=All&fieldValidation=Strict`;
    accepted.push(...(await api(cluster, 'POST', path, configuration)).webhooks);
  }
  expect(accepted.map(({ namespaceSelector }) => namespaceSelector.matchExpressions)).toEqual([
    [{ key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: ['kube-system', 'ops'] }],
    undefined,
    [{ key: 'team', operator: 'In', values: ['a'] }],
    undefined,
  ]);
  expect(accepted).toMatchObject([
    {
      clientConfig: { service: { name, namespace: 'ops', port: 443 } },
      reinvocationPolicy: 'IfNeeded',
      matchConditions,
    },
    { rules: [{ resources: ['boxes/status'] }], timeoutSeconds: 3, sideEffects: 'NoneOnDryRun', failurePolicy: 'Fail' },
    { rules: [{ operations: ['DELETE'] }] },
    { failurePolicy: 'Ignore' },
  ]);
});
