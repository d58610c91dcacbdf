import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from 'kubeloom/testing';
import type { Fault, Match } from '../../test/support/fault-proxy.ts';
import type { Replica } from './replica.ts';

export interface Target {
  cluster: Cluster;
  replica: Replica;
  /** How long the fault lasts, if it is one that lasts. */
  duration: number;
  /** Sets a Task that takes down the worker that next runs it. */
  crashWorker(): Promise<void>;
}

async function during({ replica, duration }: Target, match: Match, fault: Fault): Promise<void> {
  const rule = replica.proxy.inject(match, fault);
  await sleep(duration);
  rule.remove();
}

/** Each resolves when the fault is over. */
export const FAULTS = {
  kill: ({ replica }) => replica.end('SIGKILL'),
  terminate: ({ replica }) => replica.end('SIGTERM'),
  'restart-server': ({ cluster }) => cluster.restartApiServer(),
  'crash-worker': (target) => target.crashWorker(),
  pause: ({ replica, duration }) => sleep(duration).then(replica.pause()),
  async freeze({ replica, duration }) {
    // Its workers' runs go on unchecked by the main thread, as a paused replica's do when it wakes.
    replica.note({ type: 'pause' });
    replica.freeze(duration);
    await sleep(duration);
    replica.note({ type: 'resume' });
  },
  reset: ({ replica }) => replica.proxy.resetConnections(),
  stall: ({ replica }) => replica.proxy.stallConnections(),
  async refuse({ replica, duration }) {
    replica.proxy.refuse();
    await sleep(duration);
    await replica.proxy.accept();
  },
  throttle: (target) => during(target, {}, { status: 429, headers: { 'retry-after': '1' } }),
  'black-hole-leases': (target) => during(target, { path: '/leases' }, { blackHole: true }),
  'hide-answers': (target) => during(target, { method: ['POST', 'PUT', 'PATCH', 'DELETE'] }, { reset: 'after' }),
  'cut-writes': (target) => during(target, { method: 'POST', path: '/secrets' }, { reset: 'during', delay: 150 }),
  async 'lag-events'({ replica, duration }) {
    const watches = replica.proxy.watches({ path: /secrets|configmaps|tasks/ });
    for (const watch of watches) watch.fault = { eventDelay: 3000 };
    await sleep(duration);
    for (const watch of watches) watch.fault = {};
  },
} satisfies Record<string, (target: Target) => unknown>;

export type FaultName = keyof typeof FAULTS;
