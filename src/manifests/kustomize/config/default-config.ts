// The fields that kustomize 5.8.1 changes without being told, its omissions and slips included.
import { type FieldConfig, FieldSpec, type NameReference } from './field-specs.ts';
import type { Gvk } from './gvk.ts';

/** `Kind`, `version/Kind` or `group/version/Kind`, where an empty part matches anything. */
function gvk(name: string): Gvk {
  const parts = name.split('/');
  return { kind: parts.pop()!, version: parts.pop() ?? '', group: parts.join('/') };
}

/** Each path in each of the kinds. A path that ends in `+` is created when it is missing. */
function specs(kinds: string, ...paths: string[]): FieldSpec[] {
  return kinds.split(' ').flatMap((kind) => {
    const selector = gvk(kind);
    return paths.map((path) =>
      path.endsWith('+') ? new FieldSpec(selector, path.slice(0, -1), true) : new FieldSpec(selector, path),
    );
  });
}

const JOB = 'spec/jobTemplate/';
const TEMPLATE = 'spec/template/';
const POD_SPECS: Record<string, string> = {
  Pod: 'spec/',
  'v1/Pod': 'spec/',
  PodTemplate: 'template/spec/',
  CronJob: `${JOB}${TEMPLATE}spec/`,
};

/** Paths inside the pod spec of each of the kinds. */
const inPods = (kinds: string, ...paths: string[]): FieldSpec[] =>
  kinds
    .split(' ')
    .flatMap((kind) => specs(kind, ...paths.map((path) => (POD_SPECS[kind] ?? `${TEMPLATE}spec/`) + path)));

const inContainers = (...paths: string[]): string[] =>
  paths.flatMap((path) => [`containers/${path}`, `initContainers/${path}`]);

const templateMetadata = (field: string, statefulSet: string): FieldSpec[] => [
  ...specs(
    `v1/ReplicationController Deployment ReplicaSet DaemonSet ${statefulSet} batch//Job`,
    `${TEMPLATE}metadata/${field}+`,
  ),
  ...specs('batch//CronJob', `${JOB}metadata/${field}+`, `${JOB}${TEMPLATE}metadata/${field}+`),
  ...specs('', `metadata/${field}+`),
];

const templateLabels = (): FieldSpec[] => [
  ...specs('apps//StatefulSet', 'spec/volumeClaimTemplates[]/metadata/labels+'),
  ...templateMetadata('labels', 'apps//StatefulSet'),
];

const selectorLabels = (): FieldSpec[] => [
  ...specs('v1/Service v1/ReplicationController', 'spec/selector+'),
  ...specs('Deployment ReplicaSet DaemonSet apps//StatefulSet', 'spec/selector/matchLabels+'),
  ...specs('batch//Job policy//PodDisruptionBudget', 'spec/selector/matchLabels'),
  ...specs('batch//CronJob', `${JOB}spec/selector/matchLabels`),
  ...specs(
    'networking.k8s.io//NetworkPolicy',
    ...['spec', 'spec/ingress/from', 'spec/egress/to'].map((path) => `${path}/podSelector/matchLabels`),
  ),
  ...inPods(
    'apps//Deployment apps//StatefulSet',
    ...['podAffinity', 'podAntiAffinity'].flatMap((affinity) => [
      `affinity/${affinity}/preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm/labelSelector/matchLabels`,
      `affinity/${affinity}/requiredDuringSchedulingIgnoredDuringExecution/labelSelector/matchLabels`,
    ]),
    'topologySpreadConstraints/labelSelector/matchLabels',
  ),
];

const varReferences = (): FieldSpec[] => [
  ...inPods(
    'CronJob DaemonSet Deployment Job Pod ReplicaSet StatefulSet',
    ...inContainers('args', 'command', 'env/value', 'volumeMounts/mountPath'),
  ),
  ...inPods('DaemonSet Deployment Job Pod ReplicaSet', 'volumes/nfs/server'),
  ...specs('CronJob', `${JOB}${TEMPLATE}volumes/nfs/server`),
  ...specs('Deployment', `${TEMPLATE}metadata/annotations`),
  ...specs('Ingress', 'spec/rules/host', 'spec/tls/hosts', 'spec/tls/secretName'),
  ...specs('Service', 'spec/ports/port', 'spec/ports/targetPort'),
  ...specs('StatefulSet', 'spec/volumeClaimTemplates/spec/nfs/server'),
  ...specs('PersistentVolume', 'spec/nfs/server'),
  ...specs('', 'metadata/labels', 'metadata/annotations'),
];

/** In legacy order, which decides between kinds that one field may refer to. */
function nameReferences(): NameReference[] {
  const to = (kind: string, ...referrers: FieldSpec[][]): NameReference => ({
    ...gvk(kind),
    referrers: referrers.flat(),
  });
  const rbac = 'rbac.authorization.k8s.io//';
  const admission = 'admissionregistration.k8s.io//';
  const bindings = `${rbac}RoleBinding ${rbac}ClusterRoleBinding`;
  const mounting = 'v1/Pod PodTemplate Deployment ReplicaSet DaemonSet StatefulSet Job CronJob';
  const running = 'Pod StatefulSet Deployment ReplicationController CronJob Job DaemonSet';
  const scaled = specs('HorizontalPodAutoscaler', 'spec/scaleTargetRef/name');
  const nginx = 'metadata/annotations/nginx.ingress.kubernetes.io\\/';
  return [
    to(
      'storage.k8s.io/v1/StorageClass',
      specs('PersistentVolume PersistentVolumeClaim', 'spec/storageClassName'),
      specs('StatefulSet', 'spec/volumeClaimTemplates/spec/storageClassName'),
    ),
    to('v1/ServiceAccount', specs(bindings, 'subjects'), inPods(running, 'serviceAccountName')),
    to(`${rbac}Role`, specs(`${rbac}RoleBinding`, 'roleRef/name')),
    to(`${rbac}ClusterRole`, specs(bindings, 'roleRef/name')),
    to(
      'v1/ConfigMap',
      inPods(
        mounting,
        'volumes/configMap/name',
        'volumes/projected/sources/configMap/name',
        ...inContainers('env/valueFrom/configMapKeyRef/name', 'envFrom/configMapRef/name'),
      ),
      specs('Node', 'spec/configSource/configMap'),
      specs('Role ClusterRole', 'rules/resourceNames'),
      specs('Ingress', `${nginx}fastcgi-params-configmap`),
    ),
    to(
      'v1/Secret',
      inPods(
        mounting,
        'volumes/secret/secretName',
        'volumes/projected/sources/secret/name',
        'imagePullSecrets/name',
        ...inContainers('env/valueFrom/secretKeyRef/name', 'envFrom/secretRef/name'),
      ),
      specs(
        'Ingress',
        'spec/tls/secretName',
        'metadata/annotations/ingress.kubernetes.io\\/auth-secret',
        `${nginx}auth-secret`,
        `${nginx}auth-tls-secret`,
        'spec/tls/secretName',
      ),
      specs('ServiceAccount', 'imagePullSecrets/name'),
      specs(
        'StorageClass',
        ...['secretName', 'adminSecretName', 'userSecretName', 'secretRef'].map((key) => `parameters/${key}`),
      ),
      specs('Role ClusterRole', 'rules/resourceNames'),
      inPods('serving.knative.dev/v1/Service', 'containers/env/valueFrom/secretKeyRef/name'),
      specs('PersistentVolume', 'spec/azureFile/secretName'),
    ),
    to(
      'v1/Service',
      specs('apps//StatefulSet', 'spec/serviceName'),
      specs(
        'Ingress',
        'spec/rules/http/paths/backend/serviceName',
        'spec/backend/serviceName',
        'spec/rules/http/paths/backend/service/name',
        'spec/defaultBackend/service/name',
      ),
      specs('apiregistration.k8s.io//APIService', 'spec/service/name'),
      specs(
        `${admission}ValidatingWebhookConfiguration ${admission}MutatingWebhookConfiguration`,
        'webhooks/clientConfig/service',
      ),
    ),
    to('scheduling.k8s.io/v1/PriorityClass', inPods(running, 'priorityClassName')),
    to(
      'v1/PersistentVolume',
      specs('PersistentVolumeClaim', 'spec/volumeName'),
      specs('ClusterRole', 'rules/resourceNames'),
    ),
    to('v1/PersistentVolumeClaim', inPods(running, 'volumes/persistentVolumeClaim/claimName')),
    to('Deployment', scaled),
    to('StatefulSet', scaled),
    to(
      `${admission}ValidatingAdmissionPolicy`,
      specs(`${admission}ValidatingAdmissionPolicyBinding`, 'spec/policyName'),
    ),
    // The group is mistyped, so this matches no IngressClass.
    to('networking.k8s.io/v1/v1/IngressClass', specs('Ingress', 'spec/ingressClassName')),
    to('ReplicaSet', scaled),
    to('ReplicationController', scaled),
  ];
}

export const DEFAULT_CONFIG: FieldConfig = {
  namePrefix: specs('', 'metadata/name'),
  nameSuffix: specs('', 'metadata/name'),
  namespace: [
    ...specs('Namespace', 'metadata/name+'),
    ...specs(
      'apiextensions.k8s.io//CustomResourceDefinition',
      'spec/conversion/webhook/clientConfig/service/namespace',
    ),
    ...specs('apiregistration.k8s.io//APIService', 'spec/service/namespace+'),
  ],
  commonLabels: [...selectorLabels(), ...templateLabels()],
  labels: [],
  templateLabels: templateLabels(),
  commonAnnotations: templateMetadata('annotations', 'StatefulSet'),
  varReference: varReferences(),
  images: ['spec/', `${TEMPLATE}spec/`].flatMap((pod) =>
    specs('', `${pod}containers[]/image+`, `${pod}initContainers[]/image+`, `${pod}volumes[]/image/reference+`),
  ),
  replicas: specs('Deployment ReplicationController ReplicaSet StatefulSet', 'spec/replicas+'),
  nameReference: nameReferences(),
};
