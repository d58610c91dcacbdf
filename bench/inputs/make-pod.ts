import type { ObjectKey } from 'kubeloom';
import { Random } from '../harness/random.ts';
import type { PodFields } from './pod.ts';
import { image, NAMES, sentence, timestamp, uid } from './text.ts';
import { widgetKey } from './widget.ts';

const TOKEN = { name: 'kube-api-access', mountPath: '/var/run/secrets/kubernetes.io/serviceaccount', readOnly: true };

function container(random: Random, name: string, position: number) {
  const port = 8080 + position;
  const probe = (path: string): object => ({ httpGet: { path, port }, periodSeconds: random.between(5, 30) });
  return {
    name,
    image: image(random),
    args: random.list(0, 4, () => `--${random.pick(NAMES)}=${random.below(1000)}`),
    env: random.list(1, 8, (n) => ({
      name: `${random.pick(NAMES).toUpperCase()}_${n}`,
      ...(n % 4 === 3
        ? { valueFrom: { secretKeyRef: { name: random.pick(NAMES), key: 'token' } } }
        : { value: sentence(random, 1, 3) }),
    })),
    ports: [{ name: `http-${position}`, containerPort: port }],
    resources: { requests: { cpu: `${random.between(1, 9) * 100}m`, memory: '128Mi' }, limits: { memory: '512Mi' } },
    ...(position === 0 && { livenessProbe: probe('/healthz'), readinessProbe: probe('/readyz') }),
    securityContext: { allowPrivilegeEscalation: false, runAsNonRoot: true, capabilities: { drop: ['ALL'] } },
    volumeMounts: [{ name: 'config', mountPath: '/etc/app' }, TOKEN],
  };
}

/** A running Pod of a Deployment, with one to three containers and the status that a kubelet would give it. */
export function makePod(index: number): PodFields & { apiVersion: string; kind: string; metadata: ObjectKey } {
  const random = new Random(index);
  const app = random.pick(NAMES);
  const hash = random.hex(10);
  const time = timestamp(random);
  const containers = random.list(1, random.pick([1, 1, 3]), (n) => container(random, [app, 'proxy', 'logs'][n], n));
  const podIP = `10.${(index >> 16) & 255}.${(index >> 8) & 255}.${index & 255}`;
  const node = random.below(200);
  const sources = [
    { serviceAccountToken: { expirationSeconds: 3607, path: 'token' } },
    { configMap: { name: 'kube-root-ca.crt', items: [{ key: 'ca.crt', path: 'ca.crt' }] } },
    { downwardAPI: { items: [{ path: 'namespace', fieldRef: { fieldPath: 'metadata.namespace' } }] } },
  ];
  const pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: `${app}-${hash}-${index}`,
      namespace: widgetKey(index).namespace,
      labels: { 'app.kubernetes.io/name': app, 'pod-template-hash': hash },
      annotations: { 'example.com/index': String(index), 'example.com/note': sentence(random, 2, 12) },
      ownerReferences: [
        { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `${app}-${hash}`, uid: uid(random), controller: true },
      ],
    },
    spec: {
      serviceAccountName: app,
      nodeName: `node-${node}`,
      containers,
      volumes: [
        { name: 'config', configMap: { name: app } },
        { name: TOKEN.name, projected: { sources } },
      ],
    },
    status: {
      phase: 'Running',
      hostIP: `192.168.0.${node + 1}`,
      podIP,
      podIPs: [{ ip: podIP }],
      startTime: time,
      conditions: ['PodReadyToStartContainers', 'Initialized', 'Ready', 'ContainersReady', 'PodScheduled'].map(
        (type) => ({ type, status: 'True', lastTransitionTime: time }),
      ),
      containerStatuses: containers.map(({ name, image }) => ({
        name,
        image,
        imageID: `${image}@sha256:${random.hex(64)}`,
        containerID: `containerd://${random.hex(64)}`,
        ready: true,
        started: true,
        restartCount: random.below(3),
        state: { running: { startedAt: time } },
      })),
    },
  };
  return pod;
}
