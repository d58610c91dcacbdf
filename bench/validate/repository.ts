// A seeded repository of applications, each one file of built-in and custom objects, some with a planted mistake.
import { Random } from '../harness/random.ts';

const WORDS = ['checkout', 'ledger', 'search', 'Zürich', 'mail', '東京', 'billing', 'media'];

const text = { type: 'string' };
const backend = {
  type: 'object',
  required: ['service'],
  properties: {
    service: { type: 'string', pattern: '^[a-z]([-a-z0-9]*[a-z0-9])?$' },
    weight: { type: 'integer', minimum: 0, maximum: 100 },
  },
};
const rule = {
  type: 'object',
  properties: {
    path: { type: 'string', maxLength: 1024 },
    match: { type: 'string', enum: ['Exact', 'Prefix'] },
    backends: { type: 'array', items: backend },
  },
};
const spec = { type: 'object', properties: { host: text, rules: { type: 'array', items: rule } } };

export const ROUTE_CRD = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'routes.example.com' },
  spec: {
    group: 'example.com',
    scope: 'Namespaced',
    names: { kind: 'Route', plural: 'routes' },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', properties: { spec } } },
      },
    ],
  },
};

/** Exactly one of the objects is invalid if `broken`. */
export function application(index: number, broken: boolean): object[] {
  const random = new Random(index);
  const name = `app-${index}`;
  const labels = { 'app.kubernetes.io/name': name, team: `team-${random.below(40)}` };
  const sentence = (): string => random.list(1, 12, () => random.pick(WORDS)).join(' ');
  const object = (apiVersion: string, kind: string, fields: object): object => ({
    apiVersion,
    kind,
    metadata: { name, namespace: labels.team, labels, annotations: { 'example.com/note': sentence() } },
    ...fields,
  });
  const containers = random.list(1, 3, (number) => ({
    name: `c${number}`,
    image: `example.com/${name}:${random.hex(8)}`,
    env: random.list(1, 15, (variable) => ({ name: `SETTING_${variable}`, value: sentence() })),
    ports: [{ name: 'http', containerPort: 8000 + number }],
    readinessProbe: { httpGet: { path: '/ready', port: 'http' }, periodSeconds: random.between(1, 30) },
    resources: { requests: { cpu: `${random.between(1, 900)}m`, memory: `${random.between(16, 999)}Mi` } },
  }));
  const backends = (): object[] => random.list(1, 3, () => ({ service: name, weight: random.below(101) }));
  const rules = random.list(1, 6, () => ({ path: `/${random.hex(6)}`, match: 'Prefix', backends: backends() }));
  const mistake = (place: number): object => (broken && index % 2 === place ? { replicaz: 2 } : {});
  const template = { metadata: { labels }, spec: { containers } };
  return [
    object('apps/v1', 'Deployment', { spec: { selector: { matchLabels: labels }, template, ...mistake(0) } }),
    object('v1', 'Service', { spec: { selector: labels, ports: [{ port: 80, targetPort: 'http' }] } }),
    object('v1', 'ConfigMap', {
      data: Object.fromEntries(random.list(1, 8, (key) => [`file-${key}`, random.list(1, 9, sentence).join('\n')])),
    }),
    object('example.com/v1', 'Route', { spec: { host: `${name}.example.com`, rules, ...mistake(1) } }),
  ];
}
