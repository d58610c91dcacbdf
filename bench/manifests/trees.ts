// Seeded kustomizations for the build workloads.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { printYaml } from '../../src/manifests/yaml/print.ts';
import { Random } from '../harness/random.ts';

const WORDS = ['the', 'replica', 'selects', 'a', 'größe', 'of', 'each', 'volume', '名前', 'when', 'set:', 'defaults'];
const sentence = (random: Random): string => random.list(4, 60, () => random.pick(WORDS)).join(' ');

/** Four objects that refer to each other. */
function application(random: Random, name: string): object[] {
  const labels = { app: name };
  const object = (apiVersion: string, kind: string, body: object): object => ({
    apiVersion,
    kind,
    metadata: { name, labels },
    ...body,
  });
  const containers = random.list(1, 3, (i) => ({
    name: `c${i}`,
    image: `${random.pick(['web', 'example.com/api', 'cache'])}:${random.between(1, 9)}.0`,
    env: random.list(0, 6, (n) => ({ name: `SETTING_${n}`, value: random.hex(8) })),
    envFrom: [{ configMapRef: { name } }],
    ports: [{ containerPort: 8080 + i }],
  }));
  const template = { metadata: { labels }, spec: { serviceAccountName: name, containers } };
  return [
    object('apps/v1', 'Deployment', { spec: { selector: { matchLabels: labels }, template } }),
    object('v1', 'Service', { spec: { selector: labels, ports: [{ port: 80, targetPort: 8080 }] } }),
    object('v1', 'ConfigMap', { data: { note: sentence(random), 'app.ini': `id=${random.hex(12)}\nmode=fast\n` } }),
    object('v1', 'ServiceAccount', {}),
  ];
}

function schema(random: Random, depth: number): object {
  if (depth === 0) return { description: sentence(random), type: random.pick(['string', 'integer', 'boolean']) };
  const fields = random.list(3, 7, (i) => [`field${i}`, schema(random, depth - 1)]);
  return { description: sentence(random), type: 'object', properties: Object.fromEntries(fields) };
}

const definition = (random: Random, name: string): object => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${name}.example.com` },
  spec: { versions: [{ name: 'v1', schema: { openAPIV3Schema: schema(random, 4) } }] },
});

export interface TreeShape {
  seed: number;
  objects: number;
  /** Of about 200 kB each. */
  definitions?: number;
  /** Further fields of the overlay. */
  extra?: object;
}

/** Writes a base, and an overlay with a prefix, a namespace, labels, an image and a patch. Gives the overlay's folder. */
export function writeTree(folder: string, { seed, objects, definitions = 0, extra }: TreeShape): string {
  const random = new Random(seed);
  const write = (layer: string, file: string, documents: object[]): string => {
    mkdirSync(join(folder, layer), { recursive: true });
    writeFileSync(join(folder, layer, file), printYaml(documents));
    return file;
  };
  const resources: string[] = [];
  for (let i = 0; i * 4 < objects; i++) {
    resources.push(write('base', `app${i}.yaml`, application(random, `app${i}`).slice(0, objects - i * 4)));
  }
  for (let i = 0; i < definitions; i++) resources.push(write('base', `crd${i}.yaml`, [definition(random, `kind${i}`)]));
  write('base', 'kustomization.yaml', [{ resources }]);
  const spec = {
    replicas: 3,
    template: { spec: { containers: [{ name: 'c0', env: [{ name: 'STAGE', value: 'prod' }] }] } },
  };
  const path = write('overlay', 'patch.yaml', [
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'any' }, spec },
  ]);
  write('overlay', 'kustomization.yaml', [
    {
      resources: ['../base'],
      namePrefix: 'prod-',
      namespace: 'shop',
      labels: [{ pairs: { stage: 'prod' }, includeSelectors: true }],
      images: [{ name: 'web', newTag: '2.0' }],
      patches: [{ path, target: { kind: 'Deployment' } }],
      ...extra,
    },
  ]);
  return join(folder, 'overlay');
}
