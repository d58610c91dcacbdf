// The replay server's process. It lives as long as its channel to the harness.
import { createSecureServer } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { pluralOf } from '../inputs/widget.ts';
import { Collection } from './collection.ts';
import { serveDiscovery } from './discovery.ts';
import { Exchange } from './exchange.ts';
import { Leases, type LeaseHistory } from './leases.ts';
import { objectOf, record, type Script } from './recording.ts';

export interface Setup {
  scripts: Script[];
  key: string;
  cert: string;
}

export interface Ready {
  port: number;
  checksums: number[];
  /** The mean size of the first kind's objects. */
  objectBytes: number;
}

export type Command = 'rewind' | 'play' | 'state';

export interface State {
  lease: LeaseHistory;
  /** Seconds since the last rewind. */
  cpu: number;
}

const { scripts, key, cert } = await new Promise<Setup>((resolve) => process.once('message', resolve));
process.on('disconnect', () => process.exit());
const recordings = scripts.map(record);
const kinds = scripts.map(({ kind }) => kind);

const rewound = () => ({
  collections: new Map(recordings.map((recording) => [pluralOf(recording.script.kind), new Collection(recording)])),
  leases: new Leases(),
  cpu: process.cpuUsage(),
});
let run = rewound();

async function serve(exchange: Exchange): Promise<void> {
  if (serveDiscovery(exchange, kinds)) return;
  if (exchange.path.includes('/leases')) return run.leases.serve(exchange);
  const collection = run.collections.get(exchange.path.split('/')[4]);
  if (!collection) return exchange.fail(404, 'NotFound', `the replay server does not serve ${exchange.path}`);
  return exchange.isWatch ? collection.watch(exchange) : collection.list(exchange);
}

const server = createSecureServer(
  { key, cert, allowHTTP1: true, noDelay: true, maxSessionMemory: 4096, settings: { maxConcurrentStreams: 100 } },
  (request, response) => void serve(new Exchange(request, response)),
);

process.on('message', (command: Command) => {
  if (command === 'rewind') run = rewound();
  if (command === 'play') for (const collection of run.collections.values()) collection.play();
  const { user, system } = process.cpuUsage(run.cpu);
  process.send!({ lease: run.leases.history(), cpu: (user + system) / 1e6 } satisfies State);
});

server.listen(0, '127.0.0.1', () => {
  const items = recordings[0].first.events.slice(0, 1000).map(objectOf);
  process.send!({
    port: (server.address() as AddressInfo).port,
    checksums: recordings.map(({ checksum }) => checksum),
    objectBytes: items.reduce((sum, item) => sum + item.length, 0) / items.length,
  } satisfies Ready);
});
