import { startCluster } from 'kubeloom/testing';
import { Pool } from 'undici';
import type { Bench } from '../harness/bench.ts';
import { NAMESPACES, WIDGET, widgetKey } from '../inputs/widget.ts';

const CONNECTIONS = 16;

const OPEN_OBJECT = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
const WIDGET_CRD = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${WIDGET.plural}.${WIDGET.group}` },
  spec: {
    group: WIDGET.group,
    scope: 'Namespaced',
    names: { kind: WIDGET.kind, plural: WIDGET.plural },
    versions: [
      {
        name: WIDGET.version,
        served: true,
        storage: true,
        subresources: { status: {} },
        schema: { openAPIV3Schema: { type: 'object', properties: { spec: OPEN_OBJECT, status: OPEN_OBJECT } } },
      },
    ],
  },
};

export interface RealServer {
  kubeconfig: string;
  /** Not kubeloom's client: the harness checks results by a way of its own. */
  request(method: 'GET' | 'POST' | 'PATCH', path: string, body?: object): Promise<string>;
  list<T>(path: string): Promise<T[]>;
}

/** Calls `work` for each index, as many at once as there are connections. */
export async function inParallel(count: number, work: (index: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  const lane = async (): Promise<void> => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: CONNECTIONS }, lane));
}

/** etcd and kube-apiserver, with the Widget CRD and the namespaces that the inputs use. */
export async function startRealServer(bench: Bench): Promise<RealServer> {
  // The pinned etcd cannot serve streaming lists from the watch cache, so every side lists in pages.
  const cluster = await startCluster({ garbageCollector: false, streamingLists: false, crds: [WIDGET_CRD] });
  bench.defer(() => cluster.stop());
  const pool = new Pool(cluster.server, { connections: CONNECTIONS, connect: { ca: cluster.ca } });
  bench.defer(() => pool.destroy());

  const request: RealServer['request'] = async (method, path, body) => {
    const headers = {
      authorization: `Bearer ${cluster.token}`,
      'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
    };
    const response = await pool.request({ method, path, headers, body: body && JSON.stringify(body) });
    const text = await response.body.text();
    if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${text}`);
    return text;
  };
  await inParallel(NAMESPACES, (index) =>
    request('POST', '/api/v1/namespaces', { metadata: { name: widgetKey(index).namespace } }),
  );
  return {
    kubeconfig: cluster.kubeconfig,
    request,
    list: async <T>(path: string) => (JSON.parse(await request('GET', path)) as { items: T[] }).items,
  };
}
