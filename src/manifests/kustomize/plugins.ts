// The built-in generators and transformers as files under `generators`, `transformers` and `validators` configure them.
import type { Mapping, Node } from '../yaml/node.ts';
import { fromValue } from '../yaml/value.ts';
import { boolean, type Decoder, list, struct, text, textMap, texts } from './config/decode.ts';
import { fieldSpecs, type FieldSpecs } from './config/field-specs.ts';
import * as settings from './config/settings.ts';
import { failure } from './failure.ts';
import { generateChart } from './generators/chart.ts';
import { generateData } from './generators/data.ts';
import { throughJson } from './merge/through-json.ts';
import { Resource } from './resources/resource.ts';
import type { Scope } from './scope.ts';
import { addHashes } from './transformers/hash.ts';
import { setImages } from './transformers/images.ts';
import { setEntries } from './transformers/labels.ts';
import { addToNames } from './transformers/names.ts';
import { setNamespace } from './transformers/namespace.ts';
import { applyJson6902, applyPatch, applyStrategicMerge, requirePatches } from './transformers/patches.ts';
import { applyReplacements } from './transformers/replacements.ts';
import { setReplicas } from './transformers/replicas.ts';
import { addValue, valueAddSettings } from './transformers/value-add.ts';

type Plugin<Result> = (scope: Scope, config: Node) => Result | Promise<Result>;

const plugin =
  <Settings, Result>(
    decode: Decoder<Settings>,
    run: (scope: Scope, settings: Settings) => Result | Promise<Result>,
  ): Plugin<Result> =>
  (scope, config) =>
    run(scope, decode(config, 'lenient', ''));

const dataGenerator = (kind: 'ConfigMap' | 'Secret'): Plugin<Resource[]> =>
  plugin(struct({ ...settings.CONFIG_MAP_FIELDS, type: text, metadata: settings.metadata }), async (scope, config) => [
    await generateData(scope, kind, {
      ...config,
      name: config.name || config.metadata?.name,
      namespace: config.namespace || config.metadata?.namespace,
    }),
  ]);

const GENERATORS: Readonly<Record<string, Plugin<Resource[]>>> = {
  ConfigMapGenerator: dataGenerator('ConfigMap'),
  SecretGenerator: dataGenerator('Secret'),
  HelmChartInflationGenerator: plugin(settings.helmChart, generateChart),
  IAMPolicyGenerator: plugin(
    struct({
      cloud: text,
      kubernetesService: struct({ name: text, namespace: text }),
      serviceAccount: struct({ name: text, projectId: text }),
    }),
    ({ schema }, { cloud, kubernetesService: service, serviceAccount: account }) => {
      if (cloud !== 'gke') throw failure('the only cloud is gke');
      const annotations = {
        'iam.gke.io/gcp-service-account': `${account?.name ?? ''}@${account?.projectId ?? ''}.iam.gserviceaccount.com`,
      };
      const metadata = { annotations, name: service?.name, namespace: service?.namespace || undefined };
      return [
        new Resource({ node: fromValue({ apiVersion: 'v1', kind: 'ServiceAccount', metadata }) as Mapping }, schema),
      ];
    },
  ),
};

function required(specs: FieldSpecs | undefined): FieldSpecs {
  if (!specs) throw failure('fieldSpecs is missing');
  return specs;
}

const prefixer = plugin(struct({ prefix: text, fieldSpecs }), ({ resources }, config) =>
  addToNames(resources, 'prefixes', config.prefix ?? '', required(config.fieldSpecs)),
);
const suffixer = plugin(struct({ suffix: text, fieldSpecs }), ({ resources }, config) =>
  addToNames(resources, 'suffixes', config.suffix ?? '', required(config.fieldSpecs)),
);

const TRANSFORMERS: Readonly<Record<string, Plugin<void>>> = {
  AnnotationsTransformer: plugin(struct({ annotations: textMap, fieldSpecs }), ({ resources }, config) =>
    setEntries(resources, config.annotations, config.fieldSpecs ?? []),
  ),
  HashTransformer: ({ resources }) => addHashes(resources),
  ImageTagTransformer: plugin(struct({ imageTag: settings.image, fieldSpecs }), ({ resources }, config) =>
    setImages(resources, [config.imageTag ?? {}], config.fieldSpecs ?? []),
  ),
  LabelTransformer: plugin(struct({ labels: textMap, fieldSpecs }), ({ resources }, config) =>
    setEntries(resources, config.labels, config.fieldSpecs ?? []),
  ),
  NamespaceTransformer: plugin(
    struct({ metadata: settings.metadata, fieldSpecs, unsetOnly: boolean, setRoleBindingSubjects: text }),
    ({ resources }, config) =>
      setNamespace(resources, {
        ...config,
        namespace: config.metadata?.namespace ?? '',
        specs: config.fieldSpecs ?? [],
      }),
  ),
  PatchJson6902Transformer: plugin(struct({ target: settings.selector, path: text, jsonOp: text }), (scope, config) =>
    applyJson6902(scope, { ...config, patch: config.jsonOp }),
  ),
  PatchStrategicMergeTransformer: plugin(
    struct({ paths: texts, patches: text }),
    async (scope, { paths = [], patches }) => {
      let count = 0;
      for (const entry of patches ? [...paths, patches] : paths) count += await applyStrategicMerge(scope, entry);
      requirePatches(count);
    },
  ),
  PatchTransformer: plugin(settings.patch, applyPatch),
  PrefixTransformer: prefixer,
  SuffixTransformer: suffixer,
  async PrefixSuffixTransformer(scope, config) {
    await prefixer(scope, config);
    await suffixer(scope, config);
  },
  ReplacementTransformer: plugin(
    struct({ replacements: list(settings.replacement) }),
    async (scope, { replacements = [] }) => {
      for (const entry of replacements) await applyReplacements(scope, entry);
    },
  ),
  ReplicaCountTransformer: plugin(struct({ replica: settings.replica, fieldSpecs }), ({ resources }, config) =>
    setReplicas(resources, config.replica ?? {}, config.fieldSpecs ?? []),
  ),
  ValueAddTransformer: plugin(valueAddSettings, addValue),
};

function run<Result>(
  plugins: Readonly<Record<string, Plugin<Result>>>,
  role: string,
  scope: Scope,
  config: Resource,
): Result | Promise<Result> {
  const { apiVersion, kind } = config.type;
  if (apiVersion !== 'builtin')
    throw failure(`${kind} (${apiVersion}) is a function or exec plugin; only built-in plugins are run`);
  if (!Object.hasOwn(plugins, kind))
    throw failure(`${kind} is not a built-in ${role}; those are ${Object.keys(plugins).join(', ')}`);
  return plugins[kind](scope, throughJson(config.node, 'json'));
}

export const runGenerator = (scope: Scope, config: Resource): Resource[] | Promise<Resource[]> =>
  run(GENERATORS, 'generator', scope, config);

export const runTransformer = (scope: Scope, config: Resource): void | Promise<void> =>
  run(TRANSFORMERS, 'transformer', scope, config);
