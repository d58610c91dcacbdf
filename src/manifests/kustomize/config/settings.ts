// The settings of each generator and transformer, which a kustomization and a plugin's own file share.
import { anyObject, boolean, type Decoded, integer, list, struct, text, textMap, texts } from './decode.ts';

export const GVK_FIELDS = { group: text, version: text, kind: text };
const ID_FIELDS = { ...GVK_FIELDS, name: text, namespace: text };

export const metadata = struct({ name: text, namespace: text, labels: textMap, annotations: textMap });

export const selector = struct({ ...ID_FIELDS, labelSelector: text, annotationSelector: text });
export type Selector = Decoded<typeof selector>;

export const patch = struct({
  path: text,
  patch: text,
  target: selector,
  options: struct({ allowNameChange: boolean, allowKindChange: boolean }),
});
export type PatchSettings = Decoded<typeof patch>;

export const image = struct({ name: text, newName: text, newTag: text, tagSuffix: text, digest: text });
export type ImageSettings = Decoded<typeof image>;

export const replica = struct({ name: text, count: integer });
export type ReplicaSettings = Decoded<typeof replica>;

const fieldOptions = struct({ delimiter: text, index: integer, encoding: text, create: boolean });
export const replacement = struct({
  path: text,
  source: struct({ ...ID_FIELDS, fieldPath: text, options: fieldOptions }),
  sourceValue: text,
  targets: list(struct({ select: selector, reject: list(selector), fieldPaths: texts, options: fieldOptions })),
});
export type ReplacementSettings = Decoded<typeof replacement>;

export const variable = struct({
  name: text,
  objref: struct({ ...ID_FIELDS, apiVersion: text }),
  fieldref: struct({ fieldPath: text }),
});
export type Variable = Decoded<typeof variable>;

export const generatorOptions = struct({
  labels: textMap,
  annotations: textMap,
  disableNameSuffixHash: boolean,
  immutable: boolean,
});
export type GeneratorOptions = Decoded<typeof generatorOptions>;

export const CONFIG_MAP_FIELDS = {
  name: text,
  namespace: text,
  behavior: text,
  literals: texts,
  files: texts,
  envs: texts,
  env: text,
  options: generatorOptions,
};
export const secret = struct({ ...CONFIG_MAP_FIELDS, type: text });
export type DataSettings = Decoded<typeof secret>;

export const HELM_GLOBAL_FIELDS = { chartHome: text, configHome: text };
export const HELM_CHART_FIELDS = {
  name: text,
  version: text,
  repo: text,
  releaseName: text,
  namespace: text,
  additionalValuesFiles: texts,
  valuesFile: text,
  valuesInline: anyObject,
  valuesMerge: text,
  includeCRDs: boolean,
  skipHooks: boolean,
  apiVersions: texts,
  kubeVersion: text,
  nameTemplate: text,
  skipTests: boolean,
  debug: boolean,
  devel: boolean,
};
export const helmChart = struct({ ...HELM_CHART_FIELDS, ...HELM_GLOBAL_FIELDS });
export type ChartSettings = Decoded<typeof helmChart>;

export const sortOptions = struct({ order: text, legacySortOptions: struct({ orderFirst: texts, orderLast: texts }) });
export type SortOptions = Decoded<typeof sortOptions>;
