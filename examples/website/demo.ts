// Runs the Website operator on a real local control plane, and checks what it does.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigMap, Deployment } from 'kubeloom/kinds';
import { createClient, Manager } from 'kubeloom/manager';
import { startCluster } from 'kubeloom/testing';
import operator, { Website } from './operator.ts';

const COUNT = 300;
const namespace = 'default';
const names = Array.from({ length: COUNT }, (_, n) => `site-${n}`);
const pageOf = (name: string): string => `<h1>Welcome to ${name}</h1>`;

async function until(what: string, holds: () => Promise<boolean>): Promise<void> {
  for (const deadline = Date.now() + 120_000; !(await holds()); await sleep(100)) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${what}`);
  }
}

function showProgress(created: number, done: number): void {
  const bar = '#'.repeat(Math.floor((done / COUNT) * 30)).padEnd(30, '.');
  const line = `  [${bar}] ${created} created, ${done} reconciled`;
  process.stdout.write(process.stdout.isTTY ? `\r${line}${done === COUNT ? '\n' : ''}` : `${line}\n`);
}

console.log('Starting etcd and kube-apiserver, and installing the Website CRD (the first run downloads them)');
const cluster = await startCluster({ crds: [Website] });
const client = await createClient({ kubeConfig: cluster.kubeconfig });
// The default pool would find one worker enough for this load.
const manager = new Manager(operator, { kubeConfig: cluster.kubeconfig, workers: 2, log: { level: 'warn' } });
const stop = new AbortController();
const running = manager.run(stop.signal);

try {
  await Promise.race([manager.ready, running]);
  console.log(`Creating ${COUNT} Websites`);
  const startedAt = performance.now();
  let created = 0;
  const waiting = [...names];
  const creators = Array.from({ length: 8 }, async () => {
    for (let name; (name = waiting.shift()); created++) {
      await client.create(Website, { metadata: { name, namespace }, spec: { html: pageOf(name) } });
    }
  });
  const progress = until('the Websites', async () => {
    await sleep(400);
    const done = (await client.list(Website)).filter((site) => site.status?.conditions).length;
    showProgress(created, done);
    return done === COUNT;
  });
  await Promise.all([...creators, progress]);
  const seconds = (performance.now() - startedAt) / 1000;
  const { workers } = manager.stats();

  const configMaps = new Map((await client.list(ConfigMap, { namespace })).map((each) => [each.metadata.name, each]));
  const deployments = new Map((await client.list(Deployment, { namespace })).map((each) => [each.metadata.name, each]));
  for (const { metadata, status } of await client.list(Website)) {
    assert.equal(configMaps.get(metadata.name)?.data?.['index.html'], pageOf(metadata.name));
    assert.equal(deployments.get(metadata.name)?.spec?.replicas, 1);
    assert.equal(deployments.get(metadata.name)?.metadata.ownerReferences?.[0].uid, metadata.uid);
    assert.equal(status?.conditions?.[0].reason, 'Progressing');
    assert.equal(status?.conditions?.[0].observedGeneration, metadata.generation);
  }
  console.log('Each has its ConfigMap, its Deployment and a status ("Progressing": this cluster has no nodes)');

  const victim = { name: names[0], namespace };
  const page = async (): Promise<string | undefined> => (await client.get(ConfigMap, victim))?.data?.['index.html'];
  const defaced = await client.patch(ConfigMap, victim, { data: { 'index.html': 'defaced' } });
  console.log(`Changed ConfigMap ${victim.name} to: ${defaced.data?.['index.html']}`);
  await until('the repair', async () => (await page()) === pageOf(victim.name));
  console.log(`The operator put it back to: ${await page()}`);

  const total = workers.reduce((sum, { reconciles }) => sum + reconciles, 0);
  const rates = `${Math.round(COUNT / seconds)} Websites and ${Math.round(total / seconds)} reconciles a second`;
  console.log(`${COUNT} Websites in ${seconds.toFixed(1)} s: ${rates}, with the API server on the same machine`);
  workers.forEach(({ reconciles }, n) => {
    console.log(`  worker ${n}: ${reconciles} reconciles (${Math.round((100 * reconciles) / total)}%)`);
  });
} finally {
  stop.abort();
  await running.finally(() => client.close()).finally(() => cluster.stop());
}
console.log('Stopped the operator and removed the control plane');
