import { Random } from '../harness/random.ts';
import { image, NAMES, sentence, timestamp, uid } from './text.ts';
import { API_VERSION, GROUP_SIZE, widgetKey, type Widget, type WidgetSpec } from './widget.ts';

export interface Revision {
  kind: string;
  index: number;
  revision: number;
  generation: number;
  resourceVersion: number;
  last: boolean;
  sentAt?: string;
  /** Adds about this many bytes, as many small fields. */
  padding?: number;
}

const fieldSet = (fields: object): object => Object.fromEntries(Object.keys(fields).map((key) => [`f:${key}`, {}]));

/** About 1.8 KB on average, with its keys in alphabetical order as the API server writes a custom resource. */
export function makeWidget({ kind, index, revision, generation, resourceVersion, last, ...more }: Revision): Widget {
  const random = new Random(index);
  const time = timestamp(random);
  const annotations = {
    'example.com/commit': random.hex(40),
    ...(random.below(2) === 0 && { 'example.com/note': sentence(random, 3, 12) }),
  };
  const labels = {
    'app.kubernetes.io/name': random.pick(NAMES),
    group: `g${Math.floor(index / GROUP_SIZE)}`,
    ...(random.below(3) > 0 && { tier: random.pick(['backend', 'batch', 'edge']) }),
  };
  const padded = Math.round((more.padding ?? 0) / 75);
  const spec: WidgetSpec = {
    description: sentence(random, 3, 24),
    env: random.list(padded, padded + 5, (n) => ({
      name: `${random.pick(NAMES).toUpperCase()}_${n}`,
      value: sentence(random, 1, padded > 0 ? 10 : 3),
    })),
    image: image(random),
    index,
    last,
    ports: random.list(1, 3, (n) => ({ name: ['http', 'grpc', 'metrics'][n], port: random.between(1024, 9999) })),
    replicas: 1 + ((index + revision) % 9),
    resources: { cpu: `${random.between(1, 20) * 50}m`, memory: `${random.between(1, 16) * 64}Mi` },
    revision,
    sentAt: more.sentAt,
  };
  const entry = (manager: string, operation: string, fieldsV1: Record<string, object>, subresource?: string) => ({
    apiVersion: API_VERSION,
    fieldsType: 'FieldsV1',
    fieldsV1,
    manager,
    operation,
    subresource,
    time,
  });
  const { name, namespace } = widgetKey(index);
  return {
    apiVersion: API_VERSION,
    kind,
    metadata: {
      annotations,
      creationTimestamp: time,
      generation,
      labels,
      managedFields: [
        entry('deployer', 'Apply', {
          'f:metadata': { 'f:annotations': fieldSet(annotations), 'f:labels': fieldSet(labels) },
          'f:spec': fieldSet(spec),
        }),
        entry('operator', 'Update', { 'f:status': { 'f:conditions': {}, 'f:observedGeneration': {} } }, 'status'),
      ],
      name,
      namespace,
      resourceVersion: String(resourceVersion),
      uid: uid(random),
    },
    spec,
    status: {
      conditions: [
        {
          lastTransitionTime: time,
          message: sentence(random, 1, 6),
          reason: 'Available',
          status: 'True',
          type: 'Ready',
        },
      ],
      observedGeneration: generation,
    },
  };
}
