// kubeloom's side of every operator workload: the operator named by `mode`, with metrics on and otherwise the defaults.
import { monitorEventLoopDelay } from 'node:perf_hooks';
import type { Operator } from 'kubeloom';
import { Manager } from 'kubeloom/manager';
import { report } from '../operators/protocol.ts';
import { Tally } from '../operators/tally.ts';
import { params, type Config } from './common.ts';

const { default: operator } = (await import(new URL(`${params.mode}.js`, import.meta.url).href)) as {
  default: Operator<Config>;
};
const config = { tally: Tally.allocate(params.objects) };
const manager = new Manager(operator, {
  config,
  controller: { maxConcurrentReconciles: params.concurrency },
  metrics: { port: 0 },
  ...params.manager,
});

const loopDelay = monitorEventLoopDelay({ resolution: 1 });
const commands: Record<string, () => unknown> = {
  resync() {
    new Tally(config.tally).startResync();
    process.stdin.emit('resync');
  },
  'time-loop': () => loopDelay.enable(),
  'loop-delay': () => report({ phase: 'loop-delay', p99: loopDelay.percentile(99) / 1e6, max: loopDelay.max / 1e6 }),
  ready: () => manager.ready.then(() => report({ phase: 'ready' })),
};
const stop = new AbortController();
process.stdin.on('data', (lines) => {
  for (const command of String(lines).trim().split('\n')) commands[command]();
});
process.stdin.on('end', () => stop.abort());
await manager.run(stop.signal);
