import assert from 'node:assert/strict';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Pod } from 'kubeloom/kinds';
import { applyJsonPatch, type JsonPatchOperation } from 'kubeloom/manifests';
import { Pool } from 'undici';
import { issueCertificate } from '../../src/main/webhook/certificate.ts';
import type { Workload } from '../harness/bench.ts';
import { withProgram } from '../harness/program.ts';
import { percentile, type Sample } from '../harness/rows.ts';
import { buildScripts, goPeer } from '../harness/toolchains.ts';
import { makePod } from '../inputs/make-pod.ts';
import { inParallel } from '../operators/real-server.ts';

const PODS = 500;
const PACED_PER_SECOND = 500;

interface Review {
  pod: Pod;
  body: Buffer;
}

function makeReview(index: number): Review {
  const pod = { ...makePod(index), status: {} } as unknown as Pod;
  const kind = { group: '', version: 'v1', kind: 'Pod' };
  const resource = { group: '', version: 'v1', resource: 'pods' };
  const request = {
    uid: `review-${index}`,
    kind,
    resource,
    requestKind: kind,
    requestResource: resource,
    name: pod.metadata.name,
    namespace: pod.metadata.namespace,
    operation: 'CREATE',
    userInfo: { username: 'system:serviceaccount:kube-system:replicaset-controller', groups: ['system:authenticated'] },
    object: pod,
    oldObject: null,
    dryRun: false,
    options: { apiVersion: 'meta.k8s.io/v1', kind: 'CreateOptions' },
  };
  return {
    pod,
    body: Buffer.from(JSON.stringify({ kind: 'AdmissionReview', apiVersion: 'admission.k8s.io/v1', request })),
  };
}

/** A typed peer may also add empty fields, so only what the handler touches is compared. */
function check({ pod }: Review, index: number, answer: string): void {
  const { response } = JSON.parse(answer) as { response: { uid: string; allowed: boolean; patch: string } };
  assert.deepEqual([response.uid, response.allowed], [`review-${index}`, true]);
  const patched = applyJsonPatch(
    pod,
    JSON.parse(Buffer.from(response.patch, 'base64').toString()) as JsonPatchOperation[],
  );
  assert.deepEqual(patched.metadata.labels, { ...pod.metadata.labels, 'example.com/injected': 'true' });
  assert.deepEqual(
    patched.spec!.containers.map(({ name, env }) => [name, env?.length, env?.at(-1)?.value]),
    [
      ...pod.spec!.containers.map(({ name, env = [] }) => [name, env.length + 1, name]),
      ['agent', undefined, undefined],
    ],
  );
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** The harness stands in for the API server, which on a small machine would be the bottleneck. */
export const admit: Workload = async (bench) => {
  const [flatOut, paced] = [bench.scaled(15_000), bench.scaled(1500)];
  const reviews = Array.from({ length: PODS }, (_, index) => makeReview(index));
  const folder = bench.tempDir();
  const { cert, key } = await issueCertificate(['127.0.0.1']);
  writeFileSync(join(folder, 'tls.crt'), cert);
  writeFileSync(join(folder, 'tls.key'), key);
  // A manager needs a cluster, though one with no controller never calls it.
  const KUBECONFIG = join(folder, 'config');
  const clusters = [{ name: 'none', cluster: { server: 'https://127.0.0.1:1' } }];
  const contexts = [{ name: 'none', context: { cluster: 'none' } }];
  writeFileSync(KUBECONFIG, JSON.stringify({ 'current-context': 'none', clusters, contexts }));

  async function run(command: string[]): Promise<Sample> {
    const port = await freePort();
    const pool = new Pool(`https://127.0.0.1:${port}`, { connections: 16, connect: { ca: cert } });
    const answers: [index: number, text: string][] = [];
    const send = async (turn: number): Promise<number> => {
      const [index, start] = [turn % PODS, performance.now()];
      const { body } = await pool.request({
        method: 'POST',
        path: '/mutate/pods.core/inject?timeout=10s',
        headers: { 'content-type': 'application/json' },
        body: reviews[index].body,
      });
      answers.push([index, await body.text()]);
      return performance.now() - start;
    };

    const sample = await withProgram([...command, `${port}`, folder], { KUBECONFIG }, async (program) => {
      await program.reached('ready');
      const latencies: number[] = [];
      await inParallel(flatOut, async (turn) => latencies.push(await send(turn)));
      const busy = program.usage();
      const calls: Promise<number>[] = [];
      for (const start = performance.now(); calls.length < paced;) {
        await sleep(Math.max(0, start + (calls.length * 1000) / PACED_PER_SECOND - performance.now()));
        calls.push(send(calls.length));
      }
      const pacedLatencies = await Promise.all(calls);
      const { cpu } = program.usage();
      await pool.close();
      return {
        throughput: flatOut / busy.cpu,
        p99: percentile(latencies, 0.99),
        memory: busy.memory,
        'admit:paced/throughput': paced / (cpu - busy.cpu),
        'admit:paced/p99': percentile(pacedLatencies, 0.99),
      };
    });
    for (const [index, text] of answers) check(reviews[index], index, text);
    return sample;
  }

  const scripts = buildScripts(join(import.meta.dirname, 'kubeloom'));
  await bench.compare({
    workload: 'admit',
    size: `${flatOut.toLocaleString('en')} Pods flat out, then ${paced.toLocaleString('en')} paced`,
    metrics: { throughput: { unit: 'requests/CPU s', better: 'higher' } },
    ours: () => run(bench.node('admit', join(scripts, 'main.js'))),
    peers: {
      'controller-runtime': async () => {
        const { command, version } = await goPeer('controller-runtime-webhook', 'sigs.k8s.io/controller-runtime');
        return { version, run: () => run(command) };
      },
    },
  });
};
