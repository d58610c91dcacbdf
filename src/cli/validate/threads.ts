// The threads that share a large input with the main one. A ManifestPool would leave the main thread idle, and each of
// its workers takes longer to load than the command's own bundle, whose compiled code is cached.
import { createRequire } from 'node:module';
import { MessageChannel, Worker, workerData, type MessagePort } from 'node:worker_threads';
import type { RawReader } from '../../manifests/schema/validation/cluster-schemas.ts';
import { runInputJob, type InputJob } from '../../manifests/schema/validation/input-job.ts';
import { bindOnce, createOnceMemory, OnceScope, reclaimOnce, type OnceMemory } from '../../shared/once.ts';
import { connect, serve } from '../../shared/rpc.ts';
import type { Runner } from './rounds.ts';

interface ThreadData {
  memory: OnceMemory;
  jobs: MessagePort;
  /** Leads to the main thread's client, if it has one. */
  cluster: MessagePort | undefined;
}

export interface Threads {
  runners: Runner[];
  close(): Promise<unknown>;
}

/** What each of the threads runs. */
export function serveJobs(): void {
  const { memory, jobs, cluster } = workerData as ThreadData;
  bindOnce(new OnceScope(memory));
  const call = cluster && connect<RawReader>(cluster);
  const client = call && { raw: (path: string) => call('raw', path) };
  serve({ run: (job: InputJob) => runInputJob(job, client) }, jobs);
}

function startThread(memory: OnceMemory, client: RawReader | undefined): { worker: Worker; run: Runner } {
  const jobs = new MessageChannel();
  const cluster = client && new MessageChannel();
  if (cluster) serve(client, cluster.port1);
  const worker = new Worker(createRequire(import.meta.url).resolve('#bin'), {
    // See validate-entry.ts.
    argv: ['validate', '\0'],
    workerData: { memory, jobs: jobs.port2, cluster: cluster?.port2 } satisfies ThreadData,
    transferList: cluster ? [jobs.port2, cluster.port2] : [jobs.port2],
  });
  const { threadId } = worker;
  // Its jobs fail when its port closes, which does not say why.
  worker.on('error', console.error).on('exit', () => reclaimOnce(memory, threadId));
  const call = connect<{ run: Runner }>(jobs.port1);
  return { worker, run: (job) => call('run', job) };
}

export function startThreads(count: number, client: RawReader | undefined): Threads {
  const memory = createOnceMemory();
  bindOnce(new OnceScope(memory));
  const threads = Array.from({ length: count }, () => startThread(memory, client));
  const runners = threads.map(({ run }) => run);
  return {
    // The main thread hands out jobs only between its own, so each of the others has a second one waiting.
    runners: [...runners, ...runners],
    close: () => Promise.all(threads.map(({ worker }) => worker.terminate())),
  };
}
