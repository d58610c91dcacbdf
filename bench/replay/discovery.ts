import { pluralOf, WIDGET } from '../inputs/widget.ts';
import type { Exchange } from './exchange.ts';

const AGGREGATED = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';
const VERBS = ['create', 'delete', 'get', 'list', 'patch', 'update', 'watch'];

function aggregated([group, kinds]: [string, string[]]): object {
  const resources = kinds.map((kind) => ({
    resource: pluralOf(kind),
    responseKind: { group, version: 'v1', kind },
    scope: 'Namespaced',
    singularResource: kind.toLowerCase(),
    verbs: VERBS,
  }));
  return { metadata: { name: group }, versions: [{ version: 'v1', resources, freshness: 'Current' }] };
}

/** Answers a request for either form of discovery, and says whether it was one. */
export function serveDiscovery(exchange: Exchange, customKinds: string[]): boolean {
  const { path } = exchange;
  const named = Object.entries({ [WIDGET.group]: customKinds, 'coordination.k8s.io': ['Lease'] });
  // kopf does not start until discovery lists Namespace.
  const core: [string, string[]] = ['', ['Namespace']];
  const one = path === '/api/v1' ? core : named.find(([group]) => path === `/apis/${group}/v1`);
  if (one) {
    const resources = one[1].map((kind) => ({
      name: pluralOf(kind),
      singularName: kind.toLowerCase(),
      namespaced: true,
      kind,
      verbs: VERBS,
    }));
    exchange.send(200, { kind: 'APIResourceList', groupVersion: path.split('/').slice(2).join('/'), resources });
  } else if (path !== '/api' && path !== '/apis') {
    return false;
  } else if (exchange.request.headers.accept?.includes(AGGREGATED)) {
    const items = (path === '/api' ? [core] : named).map(aggregated);
    exchange.send(200, { kind: 'APIGroupDiscoveryList', apiVersion: 'apidiscovery.k8s.io/v2', items }, AGGREGATED);
  } else if (path === '/api') {
    exchange.send(200, { kind: 'APIVersions', versions: ['v1'] });
  } else {
    const groups = named.map(([name]) => {
      const version = { groupVersion: `${name}/v1`, version: 'v1' };
      return { name, versions: [version], preferredVersion: version };
    });
    exchange.send(200, { kind: 'APIGroupList', apiVersion: 'v1', groups });
  }
  return true;
}
