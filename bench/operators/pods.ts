import type { Workload } from '../harness/bench.ts';
import { makePod } from '../inputs/make-pod.ts';
import { podDigest } from '../inputs/pod.ts';
import type { Report } from './protocol.ts';
import { inParallel, startRealServer } from './real-server.ts';
import { checked, count, PEERS, runOperator, sides, SLOW_PEERS } from './subjects.ts';

export const pods: Workload = async (bench) => {
  const server = await startRealServer(bench);
  const objects = bench.scaled(10_000);
  let checksum = 0;
  await inParallel(objects, async (index) => {
    const pod = makePod(index);
    checksum += podDigest(pod);
    const path = `/api/v1/namespaces/${pod.metadata.namespace}/pods`;
    await server.request('POST', `${path}?fieldManager=kube-controller-manager`, pod);
    await server.request('PATCH', `${path}/${pod.metadata.name}/status?fieldManager=kubelet`, { status: pod.status });
  });
  await bench.compare({
    workload: 'pods',
    size: count(objects, 'Pods'),
    ...sides(bench, 'pods', { ...PEERS, ...SLOW_PEERS }, (command) =>
      runOperator(command, server.kubeconfig, { mode: 'pods', objects }, async (program) =>
        checked(await program.reached<Report>('done'), checksum),
      ),
    ),
  });
};
