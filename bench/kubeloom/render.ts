import { basename, join } from 'node:path';
import { controller, defineOperator } from 'kubeloom';
import { kustomize } from 'kubeloom/manifests';
import { renderedDigest, type Rendered } from '../inputs/rendered.ts';
import { params, tallied, Widget } from './common.ts';

const base = params.base!;

const widgets = controller('widget')
  .for(Widget)
  .setup(tallied)
  .reconcile(async ({ metadata: { name, namespace }, spec }, { deps: tally }) => {
    const overlay = `resources: [../${basename(base)}]
namespace: ${namespace}
namePrefix: ${name}-
labels: [{pairs: {widget: ${name}}}]
images: [{name: app, newName: registry.example.com/app, newTag: v${spec.index}}]
patches:
- patch: '{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"app-0"},"spec":{"replicas":${spec.replicas}}}'
`;
    tally.count();
    const objects = await kustomize(join(base, '../overlay'), { files: { 'kustomization.yaml': overlay } });
    const digest = objects.reduce((sum, object) => sum + renderedDigest(object as unknown as Rendered), 0);
    tally.mark('done', spec.index, digest);
  });

export default defineOperator(import.meta.url, { controllers: [widgets] });
