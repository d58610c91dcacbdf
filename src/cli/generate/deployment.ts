import type { Draft } from '../../api/object.ts';
import type { Container, Deployment } from '../../kinds.ts';
import { placementArgs } from '../placement.ts';
import { type Installation, labelsOf } from './installation.ts';
import type { WebhookParts } from './webhooks.ts';

const METRICS_PORT = 8080;
const HEALTH_PORT = 8081;
const NON_ROOT_ID = 65532;

/** Meets the `restricted` Pod Security Standard. The image's entry point is `kubeloom run OPERATOR`. */
export function deploymentManifest(installation: Installation, webhooks: WebhookParts | undefined): Draft<Deployment> {
  const { name, namespace, image, replicas, cpus, placement } = installation;
  const labels = labelsOf(installation);
  const memory = `${512 + 256 * cpus}Mi`;
  const { args = [], ports = [], volumeMounts = [], ...overrides } = webhooks?.container ?? {};
  const container: Container = {
    name: 'operator',
    image,
    args: [
      `--leader-elect=${name}`,
      ...placementArgs(placement),
      '--bind-address=$(POD_IP)',
      `--metrics-port=${METRICS_PORT}`,
      `--health-port=${HEALTH_PORT}`,
      ...args,
    ],
    // The Pod's own address suits IPv4 and IPv6 clusters alike.
    env: [{ name: 'POD_IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } }],
    ports: [{ name: 'metrics', containerPort: METRICS_PORT }, { name: 'health', containerPort: HEALTH_PORT }, ...ports],
    startupProbe: { httpGet: { path: '/healthz', port: 'health' }, periodSeconds: 2, failureThreshold: 60 },
    livenessProbe: { httpGet: { path: '/healthz', port: 'health' }, periodSeconds: 20, timeoutSeconds: 5 },
    readinessProbe: { httpGet: { path: '/readyz', port: 'health' }, periodSeconds: 5, timeoutSeconds: 5 },
    // The CPU limit also sizes the pool: without one there would be a worker for each core of the node.
    resources: { requests: { cpu: '100m', memory: '256Mi' }, limits: { cpu: String(cpus), memory } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
    volumeMounts: [{ name: 'tmp', mountPath: '/tmp' }, ...volumeMounts],
    ...overrides,
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name, namespace, labels },
    spec: {
      replicas,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: {
          serviceAccountName: name,
          // The manager waits 30 s for its reconciles, and then releases the Lease.
          terminationGracePeriodSeconds: 45,
          securityContext: {
            runAsNonRoot: true,
            runAsUser: NON_ROOT_ID,
            runAsGroup: NON_ROOT_ID,
            seccompProfile: { type: 'RuntimeDefault' },
          },
          topologySpreadConstraints: [
            {
              maxSkew: 1,
              topologyKey: 'kubernetes.io/hostname',
              whenUnsatisfiable: 'ScheduleAnyway',
              labelSelector: { matchLabels: labels },
            },
          ],
          containers: [container],
          volumes: [{ name: 'tmp', emptyDir: {} }, ...(webhooks?.volumes ?? [])],
        },
      },
    },
  };
}
