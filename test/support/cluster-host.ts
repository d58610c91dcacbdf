import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

/** Runs in vitest's main process and lends control planes to the test files; see `sharedCluster`. */
export default async function setup({ provide }) {
  const clusters = new Map();

  async function lend({ options, crds }) {
    const { startCluster } = await import('../../src/testing/cluster.ts');
    const variant = JSON.stringify(options);
    if (!clusters.has(variant)) clusters.set(variant, startCluster(options));
    const cluster = await clusters.get(variant);
    if (crds) await cluster.installCrds(crds);
    return cluster;
  }

  const host = createServer((request, response) => {
    json(request)
      .then((body: any) => lend(body))
      .then(
        (cluster) => response.end(JSON.stringify(cluster)),
        (error) => response.writeHead(500).end(error.message),
      );
  }).listen(0, '127.0.0.1');
  await once(host, 'listening');
  provide('clusterHost', `http://127.0.0.1:${(host.address() as AddressInfo).port}`);

  return async () => {
    host.close().closeAllConnections();
    await Promise.allSettled([...clusters.values()].map(async (cluster) => (await cluster).stop()));
  };
}
