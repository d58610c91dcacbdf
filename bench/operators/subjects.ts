import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { Bench, Peer } from '../harness/bench.ts';
import { withProgram, type Program, type Usage } from '../harness/program.ts';
import type { Sample } from '../harness/rows.ts';
import { buildScripts, goPeer, pythonPeer, rustPeer, type Built } from '../harness/toolchains.ts';
import type { Params, Report } from './protocol.ts';

const CONTROLLER_RUNTIME = 'sigs.k8s.io/controller-runtime';
const CONCURRENCY = 16;

export type Peers = Record<string, () => Promise<Built>>;

export const PEERS: Peers = {
  'controller-runtime': () => goPeer('controller-runtime', CONTROLLER_RUNTIME),
  'kube-rs': () => rustPeer('kube-rs', 'kube'),
  'client-node': async () => ({
    command: [process.execPath, join(buildScripts(join(import.meta.dirname, '../peers/client-node')), 'main.js')],
    version: (createRequire(import.meta.url)('@kubernetes/client-node/package.json') as { version: string }).version,
  }),
};

/** Too slow for the full sizes: all but `pods` give it a smaller input, and run kubeloom on that too. */
export const SLOW_PEERS: Peers = { kopf: () => pythonPeer('kopf') };

/** A program of its own, so that the other workloads do not pay for loading kustomize. */
export const KRUSTY_PEERS: Peers = {
  'controller-runtime': () => goPeer('controller-runtime-krusty', CONTROLLER_RUNTIME),
};

export const kubeloom = (bench: Bench, label: string): string[] =>
  bench.node(label, join(buildScripts(join(import.meta.dirname, '../kubeloom')), 'main.js'));

export function runOperator<T>(
  command: string[],
  kubeconfig: string,
  params: Omit<Params, 'concurrency'> & Partial<Params>,
  drive: (program: Program) => Promise<T>,
): Promise<T> {
  const env = { KUBECONFIG: kubeconfig, BENCH_PARAMS: JSON.stringify({ concurrency: CONCURRENCY, ...params }) };
  return withProgram(command, env, drive);
}

/** The two sides of a comparison in which kubeloom and each peer go through the same run. */
export function sides(
  bench: Bench,
  label: string,
  peers: Peers,
  run: (command: string[]) => Promise<Sample>,
): { ours: () => Promise<Sample>; peers: Record<string, Peer> } {
  const ours = kubeloom(bench, label);
  const prepare = (build: Peers[string]) => async () => {
    const { command, ...about } = await build();
    return { ...about, run: () => run(command) };
  };
  return {
    ours: () => run(ours),
    peers: Object.fromEntries(Object.entries(peers).map(([name, build]) => [name, prepare(build)])),
  };
}

/** The figures of a finished run, once its checksum is found right. */
export function checked({ checksum, reconciles, usage }: Report & { usage: Usage }, expected: number): Sample {
  if (checksum !== expected) throw new Error(`Wrong result: the checksum is ${checksum}, not ${expected}`);
  return { wall: usage.wall, cpu: usage.cpu, memory: usage.memory, reconciles };
}

export const count = (amount: number, noun: string): string => `${amount.toLocaleString('en-US')} ${noun}`;
