import { randomUUID } from 'node:crypto';
import { json } from 'node:stream/consumers';
import type { Exchange } from './exchange.ts';

interface Lease {
  metadata: { name: string; uid?: string; resourceVersion?: string };
  spec?: { holderIdentity?: string };
}

export interface LeaseHistory {
  renewals: number;
  /** The longest time that a holder went without renewing, in milliseconds, up to now. */
  longestGap: number;
}

const TYPE = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' };

/** The one Lease of a leader election, with optimistic locking, and a record of how it was renewed. */
export class Leases {
  readonly #watchers: Exchange[] = [];
  readonly #history: LeaseHistory = { renewals: 0, longestGap: 0 };
  #lease?: Lease;
  #version = 1;
  #renewedAt?: number;

  history(): LeaseHistory {
    const open = this.#renewedAt === undefined ? 0 : performance.now() - this.#renewedAt;
    return { ...this.#history, longestGap: Math.max(this.#history.longestGap, open) };
  }

  async serve(exchange: Exchange): Promise<void> {
    const { method } = exchange.request;
    if (method === 'POST' || method === 'PUT') return this.#write(exchange, (await json(exchange.request)) as Lease);
    const items = this.#lease ? [this.#lease] : [];
    const metadata = { resourceVersion: String(this.#version) };
    if (exchange.isWatch) {
      exchange.startWatch();
      this.#watchers.push(exchange);
      if (exchange.query.get('resourceVersion') === metadata.resourceVersion) return;
      for (const lease of items) exchange.event('ADDED', lease);
    } else if (exchange.path.endsWith('/leases')) exchange.send(200, { ...TYPE, kind: 'LeaseList', metadata, items });
    else if (this.#lease) exchange.send(200, this.#lease);
    else exchange.fail(404, 'NotFound', 'lease not found');
  }

  #write(exchange: Exchange, lease: Lease): void {
    const old = this.#lease;
    if (old && lease.metadata.resourceVersion !== old.metadata.resourceVersion) {
      return exchange.fail(409, exchange.request.method === 'POST' ? 'AlreadyExists' : 'Conflict', 'lease has changed');
    }
    const metadata = { uid: randomUUID(), ...lease.metadata, resourceVersion: String(++this.#version) };
    this.#lease = { ...TYPE, ...lease, metadata };
    this.#history.longestGap = this.history().longestGap;
    this.#history.renewals++;
    this.#renewedAt = lease.spec?.holderIdentity ? performance.now() : undefined;
    exchange.send(old ? 200 : 201, this.#lease);
    for (const watcher of this.#watchers) watcher.event(old ? 'MODIFIED' : 'ADDED', this.#lease);
  }
}
