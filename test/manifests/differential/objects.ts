// Kubernetes objects that refer to each other. Names come from short lists, so that references often resolve.
import { awkwardScalar, awkwardString, type Dice } from './yaml-styles.ts';

export const NAMES = ['app', 'app-x', 'web', 'db', 'default'];
export const NAMESPACES = ['one', 'two', 'default'];
export const IMAGES = ['nginx', 'a.b/c', 'aXb/c', 'host:5000/team/app'];
export const LABELS = ['app', 'tier', 'app.kubernetes.io/name'];
export const CONTAINERS = ['main', 'side', 'extra'];
// No set of these has the cyclic order in which kustomize's own output varies.
const KEYS = [
  'a',
  'B',
  '_x',
  'a-b',
  'a.b',
  'a_b',
  'k2',
  'k10',
  'k02',
  '9',
  '10',
  'on',
  'é',
  'a b',
  'name',
  'k'.repeat(130),
];

const ref = { 'x-kubernetes-object-ref-api-version': 'v1', 'x-kubernetes-object-ref-kind': 'ConfigMap' };
/** For `crds`: where a Widget holds a reference, labels and annotations. */
export const WIDGET_CRD = {
  'example.com/v1.Widget': {
    Schema: { properties: { apiVersion: {}, kind: {}, metadata: {}, spec: { $ref: 'example.com/v1.Spec' } } },
  },
  'example.com/v1.Spec': {
    Schema: { properties: { ref, data: { 'x-kubernetes-label-selector': '', 'x-kubernetes-annotation': '' } } },
  },
};

/** For `openapi`: a Widget whose containers merge by name. */
export function widgetSchema(isClusterScoped: boolean) {
  const type = { group: 'example.com', version: 'v1', kind: 'Widget' };
  const containers = {
    type: 'array',
    items: { type: 'object' },
    'x-kubernetes-patch-merge-key': 'name',
    'x-kubernetes-patch-strategy': 'merge',
  };
  const properties = { spec: { type: 'object', properties: { containers } } };
  return {
    definitions: { Widget: { type: 'object', properties, 'x-kubernetes-group-version-kind': [type] } },
    paths: isClusterScoped ? { '/widgets': { get: { 'x-kubernetes-group-version-kind': type } } } : undefined,
  };
}

export class Objects {
  dice: Dice;
  /** kustomize rounds these in a JSON patch, and we do not. */
  bigIntegers: boolean;

  constructor(dice: Dice, bigIntegers: boolean) {
    this.dice = dice;
    this.bigIntegers = bigIntegers;
  }

  name = () => this.dice.pick(NAMES);
  scalar = () => awkwardScalar(this.dice, this.bigIntegers);
  text = () =>
    this.dice.chance(20)
      ? `${this.dice.pick(['', 'at ', '$'])}$(${this.dice.pick(['V0', 'V1'])})`
      : awkwardString(this.dice);
  map = (keys, value, low = 0) => Object.fromEntries(this.dice.some(keys, low, 3).map((key) => [key, value()]));
  labels = () => this.map(LABELS, () => (this.dice.chance(85) ? this.name() : this.scalar()));
  annotations = () =>
    this.map(['note', 'example.com/a', 'k2'], () => (this.dice.chance(50) ? this.text() : this.scalar()));

  data(depth = 2) {
    const { dice } = this;
    const value = () => (depth > 0 && dice.chance(30) ? this.data(depth - 1) : this.scalar());
    return this.map(KEYS, () => (dice.chance(15) ? dice.list(0, 3, value) : value()));
  }

  container(name) {
    const { dice } = this;
    const reference = () => ({ name: this.name(), key: 'k' });
    return {
      name,
      image: dice.maybe(90, () => dice.pick(IMAGES) + dice.pick(['', ':1.0', ':v2', '@sha256:abc', ':1@sha256:abc'])),
      args: dice.maybe(30, () => dice.list(0, 3, this.text)),
      env: dice.maybe(60, () =>
        dice.list(0, 3, () => ({
          name: dice.pick(['A', 'B', 'C', 'D', 'E']),
          ...dice.pick([
            { value: this.text() },
            { value: this.scalar() },
            { valueFrom: { configMapKeyRef: reference() } },
            { valueFrom: { secretKeyRef: reference() } },
          ]),
        })),
      ),
      envFrom: dice.maybe(20, () => [{ [dice.pick(['configMapRef', 'secretRef'])]: { name: this.name() } }]),
      ports: dice.maybe(35, () => this.ports('containerPort')),
      volumeMounts: dice.maybe(15, () =>
        dice.some(['/a', '/b', '/c'], 0, 2).map((mountPath) => ({ name: this.name(), mountPath })),
      ),
      resources: dice.maybe(20, () => ({ limits: this.map(['cpu', 'memory'], this.scalar) })),
    };
  }

  ports(key) {
    const { dice } = this;
    return dice.list(0, 3, () => ({
      [key]: dice.pick([53, 80, 443]),
      protocol: dice.pick([undefined, 'TCP', 'UDP']),
      name: dice.maybe(40, this.name),
    }));
  }

  podSpec() {
    const { dice } = this;
    const source = () =>
      dice.pick([
        { configMap: { name: this.name() } },
        { secret: { secretName: this.name() } },
        { persistentVolumeClaim: { claimName: this.name() } },
        { projected: { sources: [{ configMap: { name: this.name() } }, { secret: { name: this.name() } }] } },
        { emptyDir: dice.pick([{}, null]) },
      ]);
    return {
      containers: dice.some(CONTAINERS, 1, 3).map((name) => this.container(name)),
      initContainers: dice.maybe(15, () => [this.container('init')]),
      volumes: dice.maybe(40, () => dice.some(NAMES, 0, 3).map((name) => ({ name, ...source() }))),
      serviceAccountName: dice.maybe(30, this.name),
      priorityClassName: dice.maybe(10, this.name),
      imagePullSecrets: dice.maybe(15, () => [{ name: this.name() }]),
      tolerations: dice.maybe(10, () => [{ key: this.name() }]),
      topologySpreadConstraints: dice.maybe(10, () => [
        { topologyKey: 'zone', labelSelector: { matchLabels: this.labels() } },
      ]),
    };
  }

  workload(extra = {}) {
    const { dice } = this;
    const labels = this.labels();
    const metadata = dice.maybe(85, () => ({
      labels,
      annotations: dice.maybe(20, this.annotations),
      creationTimestamp: dice.maybe(10, null),
    }));
    return {
      replicas: dice.maybe(50, dice.below(4)),
      selector: dice.maybe(70, { matchLabels: labels }),
      template: { metadata, spec: this.podSpec() },
      ...extra,
    };
  }

  binding(roleKind) {
    const { dice } = this;
    const subject = () => ({
      kind: dice.pick(['ServiceAccount', 'ServiceAccount', 'User']),
      name: this.name(),
      namespace: dice.maybe(60, dice.pick(NAMESPACES)),
    });
    return {
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: roleKind, name: this.name() },
      subjects: dice.list(0, 3, subject),
    };
  }

  service = () => ({ name: this.name(), namespace: this.dice.maybe(80, this.dice.pick(NAMESPACES)) });
  rules = () => ({
    rules: [{ resources: [this.dice.pick(['secrets', 'configmaps'])], resourceNames: this.dice.some(NAMES, 0, 2) }],
  });
  custom = () => ({
    spec: {
      data: this.data(),
      ref: { name: this.name() },
      replicas: 1,
      json: this.dice.pick(['{"z": 1.0, "a": {"b": "c"}}', '{\n  "a": {\n    "b": 1\n  }\n}\n']),
      yaml: this.dice.pick(['# note\nz: "1"\na:\n    b: c\nlist:\n  - name: n\n    v: 1\n', 'a: {b: true}']),
      containers: this.dice.maybe(40, () => [this.container('main')]),
    },
  });

  bodies = {
    'apps/v1 Deployment': () => ({ spec: this.workload() }),
    'apps/v1 StatefulSet': () => ({
      spec: this.workload({
        serviceName: this.name(),
        volumeClaimTemplates: this.dice.maybe(40, [{ metadata: { name: 'v' } }]),
      }),
    }),
    'apps/v1beta2 DaemonSet': () => ({ spec: this.workload() }),
    'batch/v1 Job': () => ({ spec: this.workload() }),
    'batch/v1 CronJob': () => ({ spec: { schedule: '*/5 * * * *', jobTemplate: { spec: this.workload() } } }),
    'v1 Pod': () => ({ spec: this.podSpec() }),
    'v1 Service': () => ({ spec: { selector: this.dice.maybe(70, this.labels), ports: this.ports('port') } }),
    'v1 ConfigMap': () => ({ data: this.dice.maybe(90, () => this.map(KEYS, this.scalar)) }),
    'v1 Secret': () => ({ type: this.dice.maybe(50, 'Opaque'), stringData: this.map(KEYS, this.text) }),
    'v1 ServiceAccount': () => ({ imagePullSecrets: this.dice.maybe(30, [{ name: this.name() }]) }),
    'v1 PersistentVolumeClaim': () => ({ spec: { storageClassName: this.name(), volumeName: this.name() } }),
    'v1 Namespace': () => ({}),
    'rbac.authorization.k8s.io/v1 Role': this.rules,
    'rbac.authorization.k8s.io/v1 ClusterRole': this.rules,
    'rbac.authorization.k8s.io/v1 RoleBinding': () => this.binding(this.dice.pick(['Role', 'ClusterRole'])),
    'rbac.authorization.k8s.io/v1 ClusterRoleBinding': () => this.binding('ClusterRole'),
    'networking.k8s.io/v1 Ingress': () => ({
      spec: {
        tls: [{ secretName: this.name() }],
        rules: [{ http: { paths: [{ backend: { service: { name: this.name() } } }] } }],
      },
    }),
    'networking.k8s.io/v1 NetworkPolicy': () => ({
      spec: { podSelector: { matchLabels: this.dice.maybe(50, this.labels) } },
    }),
    'policy/v1 PodDisruptionBudget': () => ({ spec: { selector: { matchLabels: this.labels() } } }),
    'autoscaling/v2 HorizontalPodAutoscaler': () => ({
      spec: {
        scaleTargetRef: {
          apiVersion: 'apps/v1',
          kind: this.dice.pick(['Deployment', 'StatefulSet']),
          name: this.name(),
        },
      },
    }),
    'scheduling.k8s.io/v1 PriorityClass': () => ({ value: 1000000 }),
    'storage.k8s.io/v1 StorageClass': () => ({ parameters: { secretName: this.name() } }),
    'admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration': () => ({
      webhooks: [{ name: 'w', clientConfig: { service: this.service() } }],
    }),
    'apiregistration.k8s.io/v1 APIService': () => ({ spec: { service: this.service() } }),
    'apiextensions.k8s.io/v1 CustomResourceDefinition': () => ({
      spec: { conversion: this.dice.maybe(60, { webhook: { clientConfig: { service: this.service() } } }) },
    }),
    'example.com/v1 Widget': this.custom,
    'serving.knative.dev/v1 Service': this.custom,
  };

  type() {
    const common = ['apps/v1 Deployment', 'v1 ConfigMap', 'v1 Service', 'example.com/v1 Widget', 'v1 ServiceAccount'];
    return this.dice.pick(this.dice.chance(45) ? common : Object.keys(this.bodies));
  }

  object(type, name, namespace) {
    const { dice } = this;
    const [apiVersion, kind] = type.split(' ');
    const local = { 'config.kubernetes.io/local-config': dice.pick(['true', 'false', 'no']) };
    const metadata = {
      name,
      namespace,
      labels: dice.maybe(45, this.labels),
      annotations: dice.maybe(35, () => (dice.chance(8) ? local : this.annotations())),
      finalizers: dice.maybe(10, () => dice.some(NAMES, 0, 3)),
    };
    return { apiVersion, kind, metadata, ...this.bodies[type]() };
  }

  /** Turns an object into a strategic merge patch: parts are left out, nulled or given directives. */
  asPatch(value, key = '') {
    const { dice } = this;
    if (Array.isArray(value)) {
      const items = value.map((item) => this.asPatch(item));
      return dice.chance(4) && items[0]?.name ? [...items, { $patch: 'replace' }] : items;
    }
    if (value?.constructor !== Object) return value;
    const isKey = (field) =>
      ['apiVersion', 'kind', 'name', 'namespace', 'port', 'containerPort', 'mountPath', 'topologyKey'].includes(field);
    const entries = Object.entries(value).map(([field, child]) => {
      if (isKey(field) || child === undefined) return [field, child];
      const essential = ['metadata', 'spec', 'template', 'containers'].includes(field);
      return [field, essential || dice.chance(70) ? this.asPatch(child, field) : dice.maybe(25, null)];
    });
    if (key !== 'metadata' && dice.chance(4))
      entries.push(['$patch', dice.pick(['delete', 'delete', 'replace', 'merge'])]);
    return Object.fromEntries(entries);
  }
}
