// A Mirror lists kinds, and every object of those kinds in one namespace is copied to another. The kinds are known only
// at run time, so the Mirror's reconciler starts and stops a controller for each.
import { isDeepStrictEqual } from 'node:util';
import { controller, controllerFactory, defineOperator, defineResource, generationChanged } from 'kubeloom';
import { isControlledBy, type Kind, KubeloomError, type ManagerHandle } from 'kubeloom';
import { z } from 'zod';

/** It is cluster-scoped, because whoever may create one can read any namespace. */
export const Mirror = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Mirror',
  plural: 'mirrors',
  scope: 'Cluster',
  spec: z.object({
    from: z.string().max(63),
    to: z.string().max(63),
    kinds: z.array(z.object({ apiVersion: z.string(), kind: z.string() })),
  }),
  status: z.object({ mirrored: z.array(z.string()).optional() }),
  rules: [{ rule: 'self.spec.from != self.spec.to', message: 'from and to must differ' }],
});

interface Route {
  mirror: string;
  kind: Kind;
  from: string;
  to: string;
}

/** Copies stay when their controller stops, and so does one whose original is deleted while the operator is down. */
const copier = controllerFactory('copier', ({ mirror, kind, from, to }: Route) =>
  controller(`mirror ${mirror} ${kind.kind} ${kind.apiVersion}`)
    .for(kind, { namespaces: [from] })
    .owns(kind, { namespaces: [to], anywhere: true, adopt: false })
    .reconcile(async ({ metadata: { name, labels }, status: _status, ...content }, { apply, event }) => {
      try {
        await apply(kind, { ...content, metadata: { name, namespace: to, labels } });
      } catch (error) {
        if (!(error instanceof KubeloomError && error.code === 'ALREADY_OWNED')) throw error;
        event('Warning', 'NotMirrored', error.message);
        return { requeueAfter: '10m' };
      }
    })
    .deleted(async (original, { client }) => {
      const copy = await client.get(kind, { name: original.name, namespace: to });
      if (!copy || !isControlledBy(copy, { ...kind, metadata: original })) return;
      await client.delete(kind, copy, { preconditions: { uid: copy.metadata.uid } });
    }),
);

const mirrors = controller('mirror')
  .for(Mirror, { when: generationChanged })
  .allow({ group: '*', plural: '*' }, ['get', 'list', 'watch', 'create', 'patch', 'delete'])
  .reconcile(async ({ metadata, spec: { from, to, kinds } }, { client, manager, status }) => {
    const wanted = kinds.map((kind) => ({ mirror: metadata.name, kind, from, to }));
    const running = await stopOthers(manager, metadata.name, wanted);
    const problems: string[] = [];
    for (const route of wanted) {
      if (includes(running, route)) continue;
      try {
        if ((await client.discover(route.kind)).scope === 'Cluster') throw new Error('It is not namespaced');
        await manager.add(copier, route);
        running.push(route);
      } catch (error) {
        problems.push(`${route.kind.kind}: ${(error as Error).message}`);
      }
    }
    const ready = problems.length === 0;
    status.set({ mirrored: running.map(({ kind }) => kind.kind).sort() });
    status.condition('Ready', ready, { reason: ready ? 'Mirroring' : 'KindUnavailable', message: problems.join('\n') });
    return ready ? undefined : { requeueAfter: '5s' };
  })
  // Controllers end with the process, so a deletion that is missed leaves nothing to stop.
  .deleted(({ name }, { manager }) => stopOthers(manager, name, []));

const includes = (routes: Route[], route: Route): boolean => routes.some((other) => isDeepStrictEqual(other, route));

/** Stops a Mirror's controllers that are not wanted, and gives the routes of the rest. */
async function stopOthers(manager: ManagerHandle, mirror: string, wanted: Route[]): Promise<Route[]> {
  const handles = (await manager.running(copier)).filter(({ data }) => data.mirror === mirror);
  await Promise.all(handles.filter(({ data }) => !includes(wanted, data)).map((handle) => handle.stop()));
  return handles.map(({ data }) => data).filter((route) => includes(wanted, route));
}

export default defineOperator(import.meta.url, { controllers: [mirrors], factories: [copier] });
