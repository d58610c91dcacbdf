import { controller, defineOperator, defineResource, type Draft, generationChanged, type ObjectOf } from 'kubeloom';
import { ConfigMap, Deployment } from 'kubeloom/kinds';
import { z } from 'zod';

export const Website = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Website',
  plural: 'websites',
  spec: z.object({ html: z.string(), replicas: z.int().min(0).default(1) }),
  status: z.object({ readyReplicas: z.int().optional() }),
});

const websites = controller('website', { maxConcurrentReconciles: 'auto' })
  .for(Website, { when: generationChanged })
  .owns(ConfigMap)
  .owns(Deployment)
  .reconcile(async (site, { apply, status }) => {
    const { name } = site.metadata;
    await apply(ConfigMap, { metadata: { name }, data: { 'index.html': site.spec.html } });
    const deployment = await apply(Deployment, { metadata: { name }, spec: webServer(site) });
    const readyReplicas = deployment.status?.readyReplicas ?? 0;
    const ready = readyReplicas >= site.spec.replicas;
    status.set({ readyReplicas });
    status.condition('Ready', ready, { reason: ready ? 'Available' : 'Progressing' });
  });

function webServer({ metadata: { name, uid }, spec }: ObjectOf<typeof Website>): Draft<Deployment['spec']> {
  // A name can be too long for a label.
  const labels = { 'example.com/website': uid };
  const volumeMounts = [{ name: 'html', mountPath: '/usr/share/nginx/html' }];
  return {
    replicas: spec.replicas,
    selector: { matchLabels: labels },
    template: {
      metadata: { labels },
      spec: {
        containers: [{ name: 'nginx', image: 'nginx:1.29-alpine', volumeMounts }],
        volumes: [{ name: 'html', configMap: { name } }],
      },
    },
  };
}

export default defineOperator(import.meta.url, { controllers: [websites] });
