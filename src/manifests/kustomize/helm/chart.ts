import { existsSync, statSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { printYaml } from '../../yaml/print.ts';
import type { ChartSettings } from '../config/settings.ts';
import { failure } from '../failure.ts';
import type { HelmOptions } from '../options.ts';
import { runProgram } from '../remote/program.ts';

/** What the build lends to a chart. */
interface ChartHost {
  /** The folder of the kustomization. */
  root: string;
  /** Reads a file or URL under the build's restrictions. */
  load(path: string): Promise<Uint8Array> | Uint8Array;
  /** Throws if the build may not touch this absolute path, which need not exist. */
  confine(path: string): void;
  /** Merges as kustomize's strategic merge does, and gives YAML. Bytes are YAML. */
  mergeValues(base: Uint8Array | object, overlay: Uint8Array | object): string;
}

type Helm = (task: string, args: string[]) => Promise<Buffer>;

/** Each value is joined to its flag, so that none can be taken for another flag. */
function flags(values: Record<string, string | string[] | boolean | undefined>): string[] {
  return Object.entries(values).flatMap(([flag, value]) => {
    if (value === true) return [`--${flag}`];
    return value ? [value].flat().map((each) => `--${flag}=${each}`) : [];
  });
}

/** Gives what `helm template` prints. A chart that is not in `chartHome` is first pulled there. */
export async function inflateChart(chart: ChartSettings, options: HelmOptions, host: ChartHost): Promise<Buffer> {
  const { name, version, repo } = chart;
  if (!name) throw failure('A Helm chart needs a name.');
  if (chart.valuesMerge && !['merge', 'override', 'replace'].includes(chart.valuesMerge)) {
    throw failure(`The valuesMerge of chart ${name} must be merge, override or replace.`);
  }
  const home = join(resolve(host.root, chart.chartHome || 'charts'), version && repo ? `${name}-${version}` : '');
  const folder = join(home, name);
  for (const path of [home, folder, ...(chart.configHome ? [resolve(chart.configHome)] : [])]) host.confine(path);

  const scratch = await mkdtemp(join(tmpdir(), 'kubeloom-helm-'));
  const config = chart.configHome || join(scratch, 'helm');
  const env = {
    ...process.env,
    HELM_CONFIG_HOME: config,
    HELM_CACHE_HOME: `${config}/.cache`,
    HELM_DATA_HOME: `${config}/.data`,
  };
  const helm: Helm = (task, args) => runProgram(`${task} chart ${name}`, options.command ?? 'helm', args, { env });
  try {
    const major = /(\d+)\.\d/.exec((await helm('render', ['version', '--short'])).toString())?.[1];
    if (major !== '3' && major !== '4')
      throw failure(`Charts need Helm 3 or 4, but this is Helm ${major ?? 'unknown'}.`);
    if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
      if (!repo) throw failure(`There is no chart at ${folder}, and no repo to pull it from.`);
      await pull(helm, { ...chart, name, repo }, home);
    }
    const contents = [await mainValues(chart, folder, host)];
    for (const file of chart.additionalValuesFiles ?? []) contents.push(await host.load(file));
    const values = contents.map((_, i) => join(scratch, `values-${i}.yaml`));
    for (const [i, file] of values.entries()) await writeFile(file, contents[i]);

    const templateFlags = flags({
      'generate-name': !chart.releaseName,
      namespace: chart.namespace,
      'name-template': chart.nameTemplate,
      values,
      'api-versions': chart.apiVersions?.length ? chart.apiVersions : options.apiVersions,
      'kube-version': chart.kubeVersion || options.kubeVersion,
      'include-crds': chart.includeCRDs,
      'skip-tests': chart.skipTests,
      'no-hooks': chart.skipHooks,
      debug: chart.debug || options.debug,
      devel: chart.devel,
    });
    const release = chart.releaseName ? [chart.releaseName] : [];
    return await helm('render', ['template', ...templateFlags, '--', ...release, folder]);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function mainValues(chart: ChartSettings, folder: string, host: ChartHost): Promise<Uint8Array | string> {
  const inline = chart.valuesInline ?? {};
  const hasInline = Object.keys(inline).length > 0;
  if (hasInline && chart.valuesMerge === 'replace') return printYaml([inline]);
  const file = await host.load(chart.valuesFile || join(folder, 'values.yaml'));
  if (!hasInline) return file;
  return chart.valuesMerge === 'merge' ? host.mergeValues(inline, file) : host.mergeValues(file, inline);
}

/** The chart is moved into place whole, since other builds may want it at the same time. */
async function pull(helm: Helm, chart: ChartSettings & { name: string; repo: string }, home: string): Promise<void> {
  const { name, repo, version, devel } = chart;
  const isOci = repo.startsWith('oci://');
  await mkdir(home, { recursive: true });
  const untardir = await mkdtemp(join(home, '.pull-'));
  try {
    const pullFlags = flags({ untar: true, untardir, repo: !isOci && repo, version, devel });
    await helm('pull', ['pull', ...pullFlags, '--', isOci ? `${repo.replace(/\/$/, '')}/${name}` : name]);
    for (const entry of await readdir(untardir)) {
      await rename(join(untardir, entry), join(home, entry)).catch((error: unknown) => {
        if (!existsSync(join(home, entry))) throw error;
      });
    }
  } finally {
    await rm(untardir, { recursive: true, force: true });
  }
}
