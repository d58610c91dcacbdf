import { setTimeout as sleep } from 'node:timers/promises';
import { createClient, Manager } from 'kubeloom/manager';
import { onTestFailed, onTestFinished } from 'vitest';
import { Widget, widgetCrd } from '../engine/fixtures/widget.js';
import { createNamespace, sharedCluster } from './cluster.ts';
import { startFaultProxy } from './fault-proxy.ts';

/** Waits for a check to give something truthy, without throwing. The deadline only keeps a failure from hanging. */
export async function eventually(check, what = String(check)): Promise<any> {
  let failure;
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(20)) {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      failure = error;
    }
  }
  throw new Error(`Never happened: ${what}`, { cause: failure });
}

/** A namespace of its own on the shared cluster, with the Widget CRD, and a client that goes around any proxy. */
export async function workspace(clusterOptions = {}) {
  const cluster = await sharedCluster(clusterOptions);
  await cluster.installCrds([widgetCrd()]);
  const namespace = await createNamespace(cluster);
  const client: any = await createClient({ kubeConfig: cluster.kubeconfig });
  onTestFinished(() => client.close());
  const at = (name) => ({ name, namespace });
  const start = (operator, options = {}) =>
    startManager(operator, { kubeConfig: cluster.kubeconfig, namespaces: [namespace], ...options });
  return {
    cluster,
    namespace,
    client,
    at,
    widget: (name, spec = {}, metadata = {}) => client.create(Widget, { metadata: { ...at(name), ...metadata }, spec }),
    edit: (name, spec) => client.patch(Widget, at(name), { spec }),
    start,
    /** Like `start`, behind a fault proxy that `prepare` sets up first. Resolves once the manager is ready. */
    async startProxied(operator, options = {}, prepare?) {
      const proxy = await startFaultProxy(cluster);
      onTestFinished(() => proxy.stop());
      prepare?.(proxy);
      const started = start(operator, { kubeConfig: proxy.kubeconfig, ...options });
      await started.manager.ready;
      return { ...started, proxy };
    },
  };
}

/** Runs a manager until the test ends. Fixtures report what they see by logging, from whichever thread. */
export function startManager(operator, options) {
  const lines: any[] = [];
  const log = { level: 'debug', write: (line) => lines.push(JSON.parse(line)) };
  const manager: any = new Manager(operator, { workers: 2, log, watch: { maxBackoff: 1500 }, ...options } as any);
  const abort = new AbortController();
  const running: Promise<void> = manager.run(abort.signal);
  const ended = running.catch(() => {});
  const stop = () => {
    abort.abort();
    return running;
  };
  onTestFailed(() =>
    console.log(
      lines
        .slice(-30)
        .map((line) => JSON.stringify(line))
        .join('\n'),
    ),
  );
  onTestFinished(() => {
    abort.abort();
    return ended;
  });
  const logged = (msg, where = (_line) => true) => lines.filter((line) => line.msg.includes(msg) && where(line));
  return {
    manager,
    running,
    stop,
    lines,
    logged,
    /** The first line with this text, once there is one. */
    line: (msg, where?) => eventually(() => logged(msg, where)[0], `a log line '${msg}' where ${String(where)}`),
    /** Resolves when nothing waits or runs, and the caches hold all that was written before. */
    settle: () => manager.settle(),
  };
}
