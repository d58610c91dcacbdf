import { controller, defineOperator, generationChanged, isControlledBy, NoKindMatchError } from 'kubeloom';
import type { Context, KubeClient, KubeObject, SetupContext } from 'kubeloom';
import { build, MANAGED } from './build.ts';
import { Bundle, type Config, type Entry, idOf } from './bundle.ts';

const bundles = controller('bundle', { maxConcurrentReconciles: 'auto' })
  .for(Bundle, { when: generationChanged })
  .ownsAny({ labels: MANAGED, anywhere: true, adopt: false })
  .allow({ group: '*', plural: '*' }, ['get', 'list', 'watch', 'create', 'patch', 'delete'])
  .setup(({ config }: SetupContext<Config>) => config)
  .finalizer('example.com/bundle', (bundle, { client }) => prune(bundle, bundle.status?.inventory ?? [], client))
  .reconcile(async (bundle, context) => {
    const { client, deps: config, event, status } = context;
    const fail = (reason: string, message: string): void => {
      status.condition('Ready', false, { reason, message });
      event('Warning', reason, message);
    };

    const built = await build(bundle, config, client);
    if ('objects' in built) {
      await deploy(bundle, built.objects, context).catch((error: Error) => {
        fail('ApplyFailed', error.message);
        throw error;
      });
      status.condition('Ready', true, { reason: 'Applied' });
    } else {
      fail(built.reason, built.message);
    }
    return { requeueAfter: bundle.spec.intervalSeconds * 1000 };
  });

async function deploy(bundle: Bundle, objects: KubeObject[], context: Context<Bundle>): Promise<void> {
  const { apply, cache, client, event, status } = context;
  const known = byId(bundle.status?.inventory ?? []);
  const wanted = byId(objects.map(entryOf));
  const dropped = [...known].filter(([id]) => !wanted.has(id)).map(([, entry]) => entry);

  // New objects are recorded before they exist, so that no crash can leave one that nothing would delete.
  if ([...wanted.keys()].some((id) => !known.has(id))) {
    const inventory = [...wanted.values(), ...dropped];
    await client.patch(Bundle, bundle, { status: { inventory } }, { subresource: 'status' });
  }

  const changed: string[] = [];
  for (const object of objects) {
    const before = await cache.get(object, object);
    const after = await apply(object, object);
    if (after.metadata.resourceVersion !== before?.metadata.resourceVersion) changed.push(idOf(entryOf(object)));
  }
  if (changed.length > 0) event('Normal', 'Applied', changed.join(', '));

  const pruned = await prune(bundle, dropped, client);
  if (pruned.length > 0) event('Normal', 'Pruned', pruned.join(', '));
  status.set({ inventory: [...wanted.values()] });
}

/** Deletes in reverse order, and only what is still this Bundle's. Gives the ids of what it deleted. */
async function prune(bundle: Bundle, entries: Entry[], client: KubeClient): Promise<string[]> {
  const pruned: string[] = [];
  for (const entry of entries.toReversed()) {
    const live = await client.get(entry, entry, { metadataOnly: true }).catch((error: unknown) => {
      if (!(error instanceof NoKindMatchError)) throw error;
    });
    if (!live || live.metadata.deletionTimestamp || !isControlledBy(live, bundle)) continue;
    await client.delete(entry, entry, { preconditions: { uid: live.metadata.uid }, propagationPolicy: 'Background' });
    pruned.push(idOf(entry));
  }
  return pruned;
}

function entryOf({ apiVersion, kind, metadata: { namespace, name } }: KubeObject): Entry {
  return { apiVersion, kind, namespace, name };
}

const byId = (entries: Entry[]): Map<string, Entry> => new Map(entries.map((entry) => [idOf(entry), entry]));

export default defineOperator(import.meta.url, { controllers: [bundles] });
