// What a Node user writes today: client-node's informer and a plain queue. Any failure ends the process.
import { Agent } from 'node:https';
import * as k8s from '@kubernetes/client-node';
import { podDigest, podIndex, type PodFields } from '../../inputs/pod.ts';
import { API_VERSION, WIDGET, widgetDigest, widgetKey, type Widget } from '../../inputs/widget.ts';
import { readParams } from '../../operators/protocol.ts';
import { Tally } from '../../operators/tally.ts';
import { Queue } from './queue.ts';

const { mode, objects, concurrency, round } = readParams();
const tally = new Tally(Tally.allocate(objects));
const config = new k8s.KubeConfig();
config.loadFromDefault();

// makeApiClient would open a TLS connection for each request, at several times the CPU.
const { server, caData } = config.getCurrentCluster()!;
const agent = new Agent({ keepAlive: true, ca: Buffer.from(caData!, 'base64') });
const reuseConnections: k8s.Middleware = {
  pre: async (request) => (request.setAgent(agent), request),
  post: async (response) => response,
};
const configuration = k8s.createConfiguration({
  baseServer: new k8s.ServerConfiguration(server, {}),
  authMethods: { default: config },
  promiseMiddleware: [reuseConnections],
});
const core = new k8s.CoreV1Api(configuration);
const custom = new k8s.CustomObjectsApi(configuration);

/** Gives the function that reads the cache. */
async function watch<T extends k8s.KubernetesObject>(
  path: string,
  list: () => Promise<k8s.KubernetesListObject<T>>,
  onChange: (object: T) => void,
  selector?: string,
): Promise<(key: string) => T | undefined> {
  const informer = k8s.makeInformer(config, path, list, selector);
  const changed = (object: T): void => {
    object.metadata!.managedFields = undefined;
    onChange(object);
  };
  informer.on('add', changed);
  informer.on('update', changed);
  informer.on('error', (error) => {
    throw error;
  });
  await informer.start();
  return (key) => {
    const [namespace, name] = key.split('/');
    return informer.get(name, namespace);
  };
}

const keyOf = ({ metadata }: k8s.KubernetesObject): string => `${metadata!.namespace}/${metadata!.name}`;

async function watchWidgets(queue: Queue): Promise<(key: string) => Widget> {
  const list = (): Promise<k8s.KubernetesListObject<k8s.KubernetesObject>> => custom.listClusterCustomObject(WIDGET);
  const get = await watch(`/apis/${API_VERSION}/widgets`, list, (widget) => queue.add(keyOf(widget)));
  return get as unknown as (key: string) => Widget;
}

function read(): void {
  const queue = new Queue(concurrency, async (key) => tally.observe((await widgets)(key).spec));
  const widgets: ReturnType<typeof watchWidgets> = watchWidgets(queue);
}

function pods(): void {
  const queue = new Queue(concurrency, async (key) => {
    const pod = (await cache)(key) as PodFields;
    tally.count();
    tally.mark('done', podIndex(pod), podDigest(pod));
  });
  const list = (): Promise<k8s.V1PodList> => core.listPodForAllNamespaces();
  const cache = watch('/api/v1/pods', list, (pod): void => queue.add(keyOf(pod)));
}

function write(): void {
  const contentType = (type: string): k8s.ConfigurationOptions => k8s.setHeaderOptions('Content-Type', type);
  const queue = new Queue(concurrency, async (key) => {
    const { metadata, spec, status } = (await widgets)(key);
    const { name: owner, namespace = '', uid, generation } = metadata;
    const name = `${owner}-${round}`;
    const data = { description: spec.description, image: spec.image };
    tally.count();
    const found = (await children)(`${namespace}/${name}`)?.data;
    if (found?.description !== data.description || found.image !== data.image) {
      const ownerReferences = [{ apiVersion: API_VERSION, kind: WIDGET.kind, name: owner, uid, controller: true }];
      const body = {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name, labels: { round }, ownerReferences },
        data,
      };
      const request = { name, namespace, body, fieldManager: 'widget', force: true };
      await core.patchNamespacedConfigMap(request, contentType(k8s.PatchStrategy.ServerSideApply));
    }
    if (status?.round !== round) {
      const request = {
        ...WIDGET,
        name: owner,
        namespace,
        body: { status: { observedGeneration: generation, round } },
      };
      await custom.patchNamespacedCustomObjectStatus(request, contentType(k8s.PatchStrategy.MergePatch));
      return;
    }
    tally.mark('synced', spec.index);
    if (tally.resyncing) tally.mark('done', spec.index, widgetDigest(spec));
  });
  const widgets: ReturnType<typeof watchWidgets> = watchWidgets(queue);
  const labelSelector = `round=${round}`;
  const children = watch(
    '/api/v1/configmaps',
    () => core.listConfigMapForAllNamespaces({ labelSelector }),
    ({ metadata }): void => queue.add(`${metadata!.namespace}/${metadata!.ownerReferences![0].name}`),
    labelSelector,
  );
  process.stdin.on('data', () => {
    tally.startResync();
    for (let index = 0; index < objects; index++) queue.add(keyOf({ metadata: widgetKey(index) }));
  });
}

({ read, pods, write })[mode]!();
process.stdin.on('end', () => process.exit()).resume();
