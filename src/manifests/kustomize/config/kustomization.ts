import { childrenOf } from '../../yaml/node.ts';
import { NodeError } from '../../yaml/source.ts';
import { anyObject, boolean, type Decoded, decodeFile, list, struct, text, textMap, texts } from './decode.ts';
import { fieldSpecs } from './field-specs.ts';
import * as settings from './settings.ts';

const fields = struct({
  apiVersion: text,
  kind: text,
  metadata: settings.metadata,
  openapi: textMap,
  buildMetadata: texts,
  sortOptions: settings.sortOptions,
  resources: texts,
  bases: texts,
  components: texts,
  configurations: texts,
  crds: texts,
  configMapGenerator: list(struct(settings.CONFIG_MAP_FIELDS)),
  secretGenerator: list(settings.secret),
  generatorOptions: settings.generatorOptions,
  helmGlobals: struct(settings.HELM_GLOBAL_FIELDS),
  helmCharts: list(struct(settings.HELM_CHART_FIELDS)),
  helmChartInflationGenerator: list(
    struct({
      chartName: text,
      chartVersion: text,
      chartRepoUrl: text,
      chartHome: text,
      chartRepoName: text,
      helmBin: text,
      helmHome: text,
      values: text,
      valuesLocal: anyObject,
      valuesMerge: text,
      releaseName: text,
      releaseNamespace: text,
      extraArgs: texts,
    }),
  ),
  generators: texts,
  patchesStrategicMerge: texts,
  patches: list(settings.patch),
  namespace: text,
  namePrefix: text,
  nameSuffix: text,
  labels: list(struct({ pairs: textMap, includeSelectors: boolean, includeTemplates: boolean, fields: fieldSpecs })),
  commonLabels: textMap,
  commonAnnotations: textMap,
  patchesJson6902: list(settings.patch),
  replicas: list(settings.replica),
  images: list(settings.image),
  imageTags: list(settings.image),
  replacements: list(settings.replacement),
  transformers: texts,
  validators: texts,
  vars: list(settings.variable),
});

export type Field = keyof Decoded<typeof fields>;

export type Kustomization = Readonly<Decoded<typeof fields>> & {
  /** Such as `patches[2] at /app/kustomization.yaml:14`. */
  describe(field: Field, index?: number): string;
  warnings: string[];
};

const SUCCESSORS: [Field, Field][] = [
  ['bases', 'resources'],
  ['commonLabels', 'labels'],
  ['imageTags', 'images'],
  ['patchesJson6902', 'patches'],
  ['patchesStrategicMerge', 'patches'],
  ['vars', 'replacements'],
];

/** Lists that kustomize appends to others, so that when empty they leave no trace. */
const APPENDED = new Set(['bases', 'imageTags', 'helmChartInflationGenerator']);

export function readKustomization(content: string | Uint8Array, name: string): Kustomization {
  return decodeFile(content, name, (root, source) => {
    const decoded = fields(root, 'strict', '');
    const nodeOf = (field: Field) =>
      root.shape === 'mapping'
        ? root.values[root.keys.findLastIndex((key) => key.toLowerCase() === field.toLowerCase())]
        : undefined;

    const { apiVersion, kind, ...rest } = decoded;
    const isSet = ([field, value]: [string, unknown]): boolean =>
      APPENDED.has(field) ? (value as unknown[]).length > 0 : value !== '';
    if (!Object.entries(rest).some(isSet)) throw new NodeError('the kustomization is empty');
    if (kind && kind !== 'Kustomization' && kind !== 'Component')
      throw new NodeError('kind must be Kustomization or Component', nodeOf('kind'));
    const expected = `kustomize.config.k8s.io/${kind === 'Component' ? 'v1alpha1' : 'v1beta1'}`;
    if (apiVersion && apiVersion !== expected)
      throw new NodeError(`apiVersion must be ${expected}`, nodeOf('apiVersion'));

    return {
      ...decoded,
      describe(field, index) {
        const node = nodeOf(field) ?? root;
        return index === undefined
          ? `${field} at ${source.place(node.offset)}`
          : `${field}[${index}] at ${source.place(childrenOf(node)[index].offset)}`;
      },
      warnings: SUCCESSORS.filter(([field]) => decoded[field]).map(
        ([field, successor]) => `${name}: '${field}' is deprecated; use '${successor}' instead`,
      ),
    };
  });
}
