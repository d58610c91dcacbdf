import { printNode } from '../yaml/print.ts';
import { readCrdConfig } from './config/crds.ts';
import { DEFAULT_CONFIG } from './config/default-config.ts';
import { EMPTY_CONFIG, type FieldConfig, mergeConfigs, readFieldConfig } from './config/field-specs.ts';
import { type Field, type Kustomization, readKustomization } from './config/kustomization.ts';
import type { Variable } from './config/settings.ts';
import { failure, withTrail } from './failure.ts';
import type { Loader } from './files/loader.ts';
import { absorb } from './generators/absorb.ts';
import { chartsOf, generateChart } from './generators/chart.ts';
import { generateData } from './generators/data.ts';
import { builtInOrigin, type Origin, originAt, originText, pluginOrigin, recordTransformer } from './origin.ts';
import { runGenerator, runTransformer } from './plugins.ts';
import { ORIGIN } from './resources/notes.ts';
import { type Manifest, readInline, readManifests } from './resources/read.ts';
import { ResourceSet } from './resources/resource-set.ts';
import { Resource } from './resources/resource.ts';
import type { Scope } from './scope.ts';
import { setImages } from './transformers/images.ts';
import { labelSpecs, setEntries } from './transformers/labels.ts';
import { addToNames } from './transformers/names.ts';
import { setNamespace } from './transformers/namespace.ts';
import { applyJson6902, applyPatch, applyStrategicMerge, requirePatches } from './transformers/patches.ts';
import { applyReplacements } from './transformers/replacements.ts';
import { setReplicas } from './transformers/replicas.ts';
import { bindVariable } from './transformers/vars.ts';

/** What a kustomization hands to the one that includes it. A component adds to that of its includer. */
export class Accumulation {
  readonly resources = new ResourceSet();
  readonly variables = new Map<string, Variable>();
  config: FieldConfig = EMPTY_CONFIG;

  addVariable(variable: Variable): void {
    const { name = '' } = variable;
    if (this.variables.has(name)) throw failure(`the var ${name} is defined twice`);
    this.variables.set(name, variable);
  }
}

/** What a kustomization takes from the one that includes it. */
interface Inherited extends Omit<Scope, 'resources' | 'loader'> {
  /** The root's `buildMetadata`; that of others is ignored. */
  buildMetadata?: readonly string[];
  origin?: Origin;
  chartNamespace?: string;
}

type Work = () => unknown;

/** Most builds only ever have the defaults, none of which displaces another. */
const merged = (config: FieldConfig, added: FieldConfig): FieldConfig =>
  config === EMPTY_CONFIG && added === DEFAULT_CONFIG ? added : mergeConfigs(config, added);

/** One kustomization in a build. */
export class Layer {
  readonly kustomization: Kustomization;
  readonly #fileName: string;
  readonly #loader: Loader;
  readonly #inherited: Inherited;

  constructor(loader: Loader, inherited: Inherited) {
    inherited.budget.enter(loader.root);
    const { name, value } = loader.readKustomization(readKustomization);
    for (const warning of value.warnings) inherited.options.onWarning?.(warning);
    this.kustomization = value;
    this.#fileName = name;
    this.#loader = loader;
    const buildMetadata = inherited.buildMetadata ?? value.buildMetadata ?? [];
    this.#inherited = {
      ...inherited,
      buildMetadata,
      origin: inherited.origin ?? (buildMetadata.length > 0 ? {} : undefined),
      chartNamespace: value.namespace || inherited.chartNamespace,
    };
  }

  /** The order of these steps is kustomize's, whatever the order of the fields. */
  async accumulate(into: Accumulation): Promise<void> {
    const { openapi, resources, bases, components, vars } = this.kustomization;
    const { schema, options, budget } = this.#inherited;
    const scope: Scope = { resources: into.resources, loader: this.#loader, schema, options, budget };
    if (openapi) {
      await this.#at('openapi', undefined, () => schema.choose(openapi, this.#loader));
      into.resources.reindex();
    }
    if (resources) await this.#each('resources', resources, (path) => this.#include(path, into));
    if (bases) await this.#each('bases', bases, (path) => this.#include(path, into));
    await this.#configure(into);
    await this.#generate(scope);
    if (components) await this.#each('components', components, (path) => this.#enter(path, into, true));
    await this.#transform(scope, into.config);
    if (this.kustomization.validators) await this.#validate(scope);
    if (vars) {
      await this.#each('vars', vars, (variable) => {
        bindVariable(into.resources, variable);
        into.addVariable(variable);
      });
    }
  }

  /** Does the work of one field, and names the field in any error. */
  async #at(field: Field, index: number | undefined, work: Work): Promise<void> {
    try {
      await work();
    } catch (error) {
      throw withTrail(error, this.kustomization.describe(field, index));
    }
  }

  async #each<T>(field: Field, entries: readonly T[], work: (entry: T) => unknown): Promise<void> {
    let index = 0;
    try {
      for (; index < entries.length; index++) await work(entries[index]);
    } catch (error) {
      throw withTrail(error, this.kustomization.describe(field, index));
    }
  }

  async #include(path: string, into: Accumulation): Promise<void> {
    const manifests = await this.#loader.readOr(path, readManifests, () => this.#enter(path, into, false));
    if (manifests)
      this.#add(manifests, into.resources, this.#inherited.origin && (await originAt(this.#inherited.origin, path)));

    into.resources.checkUnique();
  }

  #add(manifests: readonly Manifest[], resources: ResourceSet, origin: Origin | undefined): void {
    this.#inherited.budget.addObjects(manifests.length);
    const text = origin && originText(origin);
    for (const manifest of manifests) {
      const resource = new Resource(manifest, this.#inherited.schema);
      if (text !== undefined) resource.setNote(ORIGIN, text);
      resources.add(resource);
    }
  }

  #enter(path: string, into: Accumulation, asComponent: boolean): Promise<void> {
    return this.#loader.enter(path, async (loader) => {
      const { origin } = this.#inherited;
      const layer = new Layer(
        loader,
        origin ? { ...this.#inherited, origin: await originAt(origin, path) } : this.#inherited,
      );
      if (asComponent !== (layer.kustomization.kind === 'Component')) {
        throw failure(
          `${loader.root} ${asComponent ? 'is not a Component; list it under resources' : 'is a Component; list it under components'}`,
        );
      }
      if (asComponent) {
        await layer.accumulate(into);
        // kustomize moves the result to a new accumulation, and the field specs may displace each other on the way.
        into.config = merged(EMPTY_CONFIG, into.config);
        return;
      }
      const base = new Accumulation();
      const { isCustom } = this.#inherited.schema;
      await layer.accumulate(base);
      if (this.#inherited.schema.isCustom !== isCustom) into.resources.reindex();
      for (const resource of base.resources) into.resources.add(resource);
      into.config = merged(into.config, base.config);
      for (const variable of base.variables.values()) into.addVariable(variable);
    });
  }

  async #configure(into: Accumulation): Promise<void> {
    const { configurations, crds } = this.kustomization;
    let [custom, described] = [EMPTY_CONFIG, EMPTY_CONFIG];
    if (configurations)
      await this.#each(
        'configurations',
        configurations,
        async (path) => (custom = mergeConfigs(custom, await this.#loader.read(path, readFieldConfig))),
      );
    if (crds)
      await this.#each(
        'crds',
        crds,
        async (path) => (described = mergeConfigs(described, await this.#loader.read(path, readCrdConfig))),
      );
    const combine = (): unknown =>
      (into.config = mergeConfigs(merged(into.config, mergeConfigs(DEFAULT_CONFIG, custom)), described));
    if (configurations || crds) await this.#at(configurations ? 'configurations' : 'crds', undefined, combine);
    else combine();
  }

  #originOf(kind: string): Origin | undefined {
    return this.#inherited.origin && builtInOrigin(this.#inherited.origin, this.#fileName, kind);
  }

  async #generate(scope: Scope): Promise<void> {
    const { kustomization } = this;
    const take = (generated: readonly Resource[], origin: Origin | undefined): void => {
      scope.budget.addObjects(generated.length);
      for (const resource of generated) {
        if (origin && resource.note(ORIGIN) === undefined) resource.setNote(ORIGIN, originText(origin));
        absorb(scope.resources, resource);
      }
    };
    for (const [field, kind] of [
      ['configMapGenerator', 'ConfigMap'],
      ['secretGenerator', 'Secret'],
    ] as const) {
      if (!kustomization[field]) continue;
      await this.#each(field, kustomization[field], async (entry) => {
        const settings = entry.env ? { ...entry, envs: [...(entry.envs ?? []), entry.env] } : entry;
        take(
          [await generateData(scope, kind, settings, kustomization.generatorOptions)],
          this.#originOf(`${kind}Generator`),
        );
      });
    }
    for (const { chart, field, index } of chartsOf(kustomization)) {
      const namespace = chart.namespace || this.#inherited.chartNamespace;
      await this.#at(field, index, async () =>
        take(await generateChart(scope, { ...chart, namespace }), this.#originOf('HelmChartInflationGenerator')),
      );
    }
    if (kustomization.generators)
      await this.#eachPlugin('generators', async (config) =>
        take(await runGenerator(scope, config), pluginOrigin(config)),
      );
  }

  async #transform(scope: Scope, config: FieldConfig): Promise<void> {
    const { resources } = scope;
    const k = this.kustomization;
    const record = (origin: Origin | undefined): void =>
      origin && recordTransformer(resources, origin, this.#inherited.buildMetadata!.includes('transformerAnnotations'));
    const ran = (kind: string): void => record(this.#originOf(`${kind}Transformer`));
    const one = (field: Field, kind: string, work: Work): Promise<void> =>
      this.#at(field, undefined, work).then(() => ran(kind));
    const each = <T>(field: Field, kind: string, entries: readonly T[], work: (entry: T) => unknown): Promise<void> =>
      this.#each(field, entries, async (entry) => {
        await work(entry);
        ran(kind);
      });

    if (k.patchesStrategicMerge?.length) {
      let count = 0;
      await this.#each(
        'patchesStrategicMerge',
        k.patchesStrategicMerge,
        async (entry) => (count += await applyStrategicMerge(scope, entry)),
      );
      await one('patchesStrategicMerge', 'PatchStrategicMerge', () => requirePatches(count));
    }
    if (k.patches) await each('patches', 'Patch', k.patches, (entry) => applyPatch(scope, entry));
    if (k.namespace)
      await one('namespace', 'Namespace', () =>
        setNamespace(resources, { namespace: k.namespace!, specs: config.namespace }),
      );
    if (k.namePrefix)
      await one('namePrefix', 'Prefix', () => addToNames(resources, 'prefixes', k.namePrefix!, config.namePrefix));
    if (k.nameSuffix)
      await one('nameSuffix', 'Suffix', () => addToNames(resources, 'suffixes', k.nameSuffix!, config.nameSuffix));
    if (k.labels)
      await each('labels', 'Label', k.labels, (label) => setEntries(resources, label.pairs, labelSpecs(label, config)));
    if (k.labels?.length || k.commonLabels?.size)
      await one('commonLabels', 'Label', () => setEntries(resources, k.commonLabels, config.commonLabels));
    if (k.commonAnnotations?.size)
      await one('commonAnnotations', 'Annotations', () =>
        setEntries(resources, k.commonAnnotations, config.commonAnnotations),
      );
    if (k.patchesJson6902)
      await each('patchesJson6902', 'PatchJson6902', k.patchesJson6902, (entry) => applyJson6902(scope, entry));
    if (k.replicas)
      await each('replicas', 'ReplicaCount', k.replicas, (entry) => setReplicas(resources, entry, config.replicas));
    const images = [...(k.images ?? []), ...(k.imageTags ?? [])];
    if (images.length > 0)
      await this.#at(k.images ? 'images' : 'imageTags', undefined, () => setImages(resources, images, config.images));
    for (const _ of images) ran('ImageTag');
    if (k.replacements?.length) {
      await this.#each('replacements', k.replacements, (entry) => applyReplacements(scope, entry));
      ran('Replacement');
    }
    if (k.transformers) {
      await this.#eachPlugin('transformers', async (plugin) => {
        await runTransformer(scope, plugin);
        record(pluginOrigin(plugin));
      });
    }
  }

  /** A validator is a transformer that must change nothing. */
  #validate(scope: Scope): Promise<void> {
    const snapshot = (): string =>
      Array.from(scope.resources, ({ annotated }) => printNode(annotated).replace(/^ +validated-by: .*\n/m, '')).join();
    return this.#eachPlugin('validators', async (plugin) => {
      const before = snapshot();
      await runTransformer(scope, plugin);
      if (snapshot() !== before) throw failure('a validator must not change the objects');
    });
  }

  /** Plugins are configured by objects, which are themselves built. Those written in place come first. */
  async #eachPlugin(
    field: 'generators' | 'transformers' | 'validators',
    run: (config: Resource) => Promise<void>,
  ): Promise<void> {
    const entries = this.kustomization[field]!;
    const configs = new Accumulation();
    const inline = new Set<string>();
    const { origin } = this.#inherited;
    await this.#each(field, entries, async (entry) => {
      const manifests = readInline(entry);
      if (!manifests) return;
      inline.add(entry);
      this.#add(manifests, configs.resources, origin && (await originAt(origin, this.#fileName)));
      configs.resources.checkUnique();
    });
    await this.#each(field, entries, (entry) => inline.has(entry) || this.#include(entry, configs));
    for (const config of configs.resources) {
      await this.#at(field, undefined, () =>
        run(config).catch((error: unknown) => {
          throw withTrail(error, config.describe());
        }),
      );
    }
  }
}
