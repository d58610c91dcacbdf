import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, tempProject, typeErrors } from '../support/project.ts';

const mistakes = `
import { anyOf, controller, controllerFactory, defineIndex, defineOperator, generationChanged, labelsChanged } from 'kubeloom';
import type { SetupContext } from 'kubeloom';
import { ConfigMap, Deployment, Secret } from 'kubeloom/kinds';
import { Manager } from 'kubeloom/manager';
import { Website } from './operator.ts';

const byHtml = defineIndex(Website, 'html', (site) => site.spec.html);
// @ts-expect-error an indexer is synchronous
defineIndex(Website, 'html', async (site) => site.spec.html);

// @ts-expect-error a predicate is synchronous
controller('a').for(Website, { when: async () => true });
// @ts-expect-error a mapper is synchronous
controller('a').for(Website).watches(Secret, { map: async () => [] });
// @ts-expect-error a misspelt option
controller('a', { maxConcurrentReconcile: 2 });
// @ts-expect-error not a duration
controller('a').for(Website).reconcile(() => ({ requeueAfter: 'soon' }));

const sites = controller('a')
  .for(Website, { when: anyOf(generationChanged, labelsChanged, (site, old) => site.spec.html !== old?.spec.html) })
  .owns(ConfigMap)
  .watches(Secret, { map: (secret, { cache }) => cache.list(byHtml, secret.metadata.name) })
  .indexes(byHtml)
  .setup(async ({ config }: SetupContext<{ zone: string }>) => ({ zone: config.zone }))
  .finalizer('example.com/dns', (site, { deps }) => deps.zone + site.spec.html)
  // @ts-expect-error there is nothing left to own a child
  .deleted((_key, { apply }) => apply)
  .reconcile(async (site, { apply, status, cache, deps }) => {
    const replicas: number = site.spec.replicas;
    const map: ConfigMap = await apply(ConfigMap, { metadata: { name: deps.zone }, data: { a: 'b' } });
    const secret: Secret | undefined = await cache.get(Secret, map.metadata.name);
    const others: { spec: { html: string } }[] = await cache.list(byHtml, 'x');
    // @ts-expect-error a misspelt field of the object
    void site.spec.htlm;
    // @ts-expect-error a misspelt field of a child
    await apply(ConfigMap, { metadata: { name: 'a' }, dta: {} });
    // @ts-expect-error a misspelt field deep in a child
    await apply(ConfigMap, { metadata: { name: 'a', lables: {} } });
    // @ts-expect-error a child needs a name
    await apply(ConfigMap, { metadata: {} });
    // @ts-expect-error not in .owns
    await apply(Secret, { metadata: { name: 'a' } });
    // @ts-expect-error not declared
    await cache.get(Deployment, 'a');
    // @ts-expect-error a misspelt status field
    status.set({ readyReplica: 1 });
    // @ts-expect-error the view has no way to write or to add an index
    void [cache.set, cache.addIndex];
    status.set({ readyReplicas: replicas + others.length });
    return secret ? undefined : { requeueAfter: '30s' };
  });

const anything = controllerFactory('any', (data: { kind: string }) =>
  controller(data.kind).for(Website).ownsAny().reconcile(async (_site, { apply }) => {
    await apply({ apiVersion: 'v1', kind: data.kind }, { metadata: { name: 'a' }, spec: { free: 1 } });
    await apply(Secret, { metadata: { name: 'a' } });
  }),
);

const operator = defineOperator(import.meta.url, { controllers: [sites], factories: [anything] });
const manager = new Manager(operator, { config: { zone: 'a' } });
void manager.add(anything, { kind: 'Pod' });
// @ts-expect-error the factory's data
void manager.add(anything, { knd: 'Pod' });
// @ts-expect-error the config that setup needs
new Manager(operator, { config: { zone: 1 } });
// @ts-expect-error no config at all
new Manager(operator);
`;

test('the types accept the example and catch mistakes', async () => {
  const example = (name) => readFileSync(join(ROOT, 'examples/website', name), 'utf8');
  const folder = tempProject({
    'operator.ts': example('operator.ts'),
    'main.ts': example('main.ts'),
    'mistakes.ts': mistakes,
  });
  expect(await typeErrors(folder)).toBe('');
});
