// `write` and `resync`: two phases of one process, on a real API server.
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from 'kubeloom';
import type { Bench, Workload } from '../harness/bench.ts';
import type { Sample } from '../harness/rows.ts';
import { makeWidget } from '../inputs/make-widget.ts';
import { API_VERSION, widgetDigest, type Widget } from '../inputs/widget.ts';
import type { Report } from './protocol.ts';
import { inParallel, startRealServer, type RealServer } from './real-server.ts';
import { checked, count, PEERS, runOperator, sides, SLOW_PEERS, type Peers } from './subjects.ts';

const SETTLE = 300;

/** As the server counted them, failed ones included. */
async function writesServed(server: RealServer): Promise<number> {
  const lines = (await server.request('GET', '/metrics')).split('\n');
  return lines
    .filter((line) => /^apiserver_request_total.*resource="(widgets|configmaps)"/.test(line))
    .filter((line) => !/verb="(GET|LIST|WATCH)"/.test(line))
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

async function checkWritten(server: RealServer, round: string): Promise<void> {
  type Child = KubeObject & { data: Record<string, string> };
  const children = await server.list<Child>(`/api/v1/configmaps?labelSelector=round%3D${round}`);
  const byOwner = new Map(children.map((child) => [child.metadata.ownerReferences?.[0].uid, child.data]));
  for (const { metadata, spec, status } of await server.list<Widget>(`/apis/${API_VERSION}/widgets`)) {
    const data = byOwner.get(metadata.uid);
    const hasChild = data?.description === spec.description && data.image === spec.image;
    if (!hasChild || status?.round !== round || status.observedGeneration !== metadata.generation) {
      throw new Error(`Wrong result: ${metadata.name} lacks its child or its status`);
    }
  }
}

class Widgets {
  readonly #bench: Bench;
  readonly #server: RealServer;
  #objects = 0;
  #checksum = 0;
  #rounds = 0;

  constructor(bench: Bench, server: RealServer) {
    this.#bench = bench;
    this.#server = server;
  }

  /** Creates the Widgets once. Each run then has its own round, so it makes its own children and changes each status. */
  async compare(objects: number, peers: Peers): Promise<void> {
    await inParallel(objects - this.#objects, (n) => this.#create(this.#objects + n));
    this.#objects = objects;
    const rows = await this.#bench.compare({
      workload: 'write',
      size: count(objects, 'objects'),
      metrics: { writes: { unit: '', better: 'neither' } },
      ...sides(this.#bench, 'write', peers, (command) => this.#run(command, peers !== SLOW_PEERS)),
    });
    if (rows.some(({ workload, metric, oursRange }) => workload === 'resync' && metric === 'writes' && oursRange[1])) {
      throw new Error('kubeloom wrote during resync');
    }
  }

  async #create(index: number): Promise<void> {
    const widget = makeWidget({ kind: 'Widget', index, revision: 0, generation: 1, resourceVersion: 0, last: true });
    const { name, namespace, labels, annotations } = widget.metadata;
    this.#checksum += widgetDigest(widget.spec);
    const body = { ...widget, metadata: { name, labels, annotations } };
    await this.#server.request('POST', `/apis/${API_VERSION}/namespaces/${namespace}/widgets`, body);
  }

  async #run(command: string[], resyncs: boolean): Promise<Sample> {
    const server = this.#server;
    const params = { mode: 'write', objects: this.#objects, round: `r${++this.#rounds}` };
    const atStart = await writesServed(server);
    const sample = await runOperator(command, server.kubeconfig, params, async (program): Promise<Sample> => {
      const written = await program.reached<Report>('synced');
      await sleep(SETTLE);
      const atRest = await writesServed(server);
      const write = { ...checked(written, 0), writes: atRest - atStart };
      if (!resyncs) return write;
      const before = program.usage();
      program.send('resync');
      const { cpu } = checked(await program.reached<Report>('done'), this.#checksum);
      await sleep(SETTLE);
      return { ...write, 'resync/cpu': cpu - before.cpu, 'resync/writes': (await writesServed(server)) - atRest };
    });
    await checkWritten(server, params.round);
    return sample;
  }
}

export const write: Workload = async (bench) => {
  const widgets = new Widgets(bench, await startRealServer(bench));
  if (bench.wants('kopf')) await widgets.compare(bench.scaled(2000), SLOW_PEERS);
  await widgets.compare(bench.scaled(20_000), PEERS);
};
