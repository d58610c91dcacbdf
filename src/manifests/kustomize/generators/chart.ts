import { EMPTY_MAPPING, type Node, Scalar } from '../../yaml/node.ts';
import { printNode } from '../../yaml/print.ts';
import { fromValue } from '../../yaml/value.ts';
import { decodeFile } from '../config/decode.ts';
import type { Field, Kustomization } from '../config/kustomization.ts';
import type { ChartSettings } from '../config/settings.ts';
import { failure } from '../failure.ts';
import { merge } from '../merge/strategic-merge.ts';
import { HELM_GENERATED } from '../resources/notes.ts';
import { readManifests } from '../resources/read.ts';
import { Resource } from '../resources/resource.ts';
import { MergeSchema } from '../schema/schema.ts';
import type { Scope } from '../scope.ts';

/** The charts of a kustomization in either spelling, each with the global settings and the field that lists it. */
export function chartsOf(kustomization: Kustomization): { chart: ChartSettings; field: Field; index: number }[] {
  const { helmCharts = [], helmChartInflationGenerator: older = [] } = kustomization;
  const globals = kustomization.helmGlobals ?? {
    chartHome: older.findLast(({ chartHome }) => chartHome)?.chartHome,
    configHome: older.findLast(({ helmHome }) => helmHome)?.helmHome,
  };
  return [
    ...helmCharts.map((chart, index) => ({ chart: { ...globals, ...chart }, field: 'helmCharts' as const, index })),
    ...older.map(
      (
        {
          chartName: name,
          chartVersion: version,
          chartRepoUrl: repo,
          values: valuesFile,
          valuesLocal: valuesInline,
          valuesMerge,
          releaseName,
        },
        index,
      ) => ({
        chart: { ...globals, name, version, repo, valuesFile, valuesInline, valuesMerge, releaseName },
        field: 'helmChartInflationGenerator' as const,
        index,
      }),
    ),
  ];
}

export async function generateChart({ loader, schema, options }: Scope, chart: ChartSettings): Promise<Resource[]> {
  if (!options.helm)
    throw failure('a Helm chart runs the helm program, which needs the option helm: true (--enable-helm)');
  const { inflateChart } = await import('../helm/chart.ts');
  const output = await inflateChart(chart, options.helm === true ? {} : options.helm, {
    root: loader.root,
    load: (path) => loader.bytes(path),
    confine: (path) => loader.confine(path),
    mergeValues: (base, overlay) =>
      printNode(byTags(merge(valuesNode(base), valuesNode(overlay), undefined, new MergeSchema([])) ?? EMPTY_MAPPING)),
  });
  return readManifests(output, `the output of the chart ${chart.name}`).map((manifest) => {
    const resource = new Resource(manifest, schema);
    resource.setNote(HELM_GENERATED, 'true');
    return resource;
  });
}

/** Merged values keep their own types, whatever quotes they took over. */
const byTags = (node: Node): Node =>
  node.shape === 'scalar' ? new Scalar(node.text, node.tag, 'tagged') : node.map(byTags);

const valuesNode = (values: Uint8Array | object): Node =>
  values instanceof Uint8Array ? decodeFile(values, 'the values file', (root) => root) : fromValue(values);
