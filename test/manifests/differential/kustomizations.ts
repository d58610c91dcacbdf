// A seeded tree of kustomizations that uses any built-in feature. Most trees are valid.
import { Fields, type Files, type Known } from './fields.ts';
import { LABELS, NAMESPACES, WIDGET_CRD, widgetSchema } from './objects.ts';
import { writeFile, writeYaml } from './yaml-styles.ts';

class Tree extends Fields {
  layers = 0;

  /** Writes one kustomization. A component changes `known`, and a base starts its own. */
  layer(folder: string, depth: number, known: Known[], isComponent = false) {
    const { dice, sometimes } = this;
    const child = (into: Known[], component: boolean) => {
      const name = `layer${++this.layers}`;
      const own = component ? into : [];
      this.layer(name, depth - 1, own, component);
      if (!component) into.push(...own);
      return `../${name}`;
    };
    const resources = dice.list(isComponent ? 0 : 1, 2, () =>
      depth > 0 && dice.chance(50) ? child(known, false) : this.resourceFile(folder, known),
    );
    const workloads = known.filter(({ type }) => type.startsWith('apps/v1 '));
    const several = (item) => () => dice.list(1, 2, item);
    const kustomization = {
      apiVersion: isComponent ? 'kustomize.config.k8s.io/v1alpha1' : dice.maybe(50, 'kustomize.config.k8s.io/v1beta1'),
      kind: isComponent ? 'Component' : dice.maybe(50, 'Kustomization'),
      [resources.every((path) => path.startsWith('..')) && dice.chance(15) ? 'bases' : 'resources']: resources,
      configMapGenerator: sometimes(
        30,
        several(() => this.generator(folder, 'ConfigMap', known)),
      ),
      secretGenerator: sometimes(
        15,
        several(() => this.generator(folder, 'Secret', known)),
      ),
      generators: sometimes(8, () => {
        const kind = dice.pick(['ConfigMap', 'Secret']);
        const { name, namespace, ...fields } = this.generator(folder, kind, known);
        const config = { apiVersion: 'builtin', kind: `${kind}Generator`, metadata: { name, namespace }, ...fields };
        return [this.file(folder, writeYaml(dice, config))];
      }),
      crds: sometimes(5, () => [this.file(folder, JSON.stringify(WIDGET_CRD), 'json')]),
      openapi: sometimes(4, () => ({ path: this.file(folder, JSON.stringify(widgetSchema(dice.chance(50))), 'json') })),
      generatorOptions: sometimes(10, () => this.generatorOptions()),
      components: sometimes(
        depth > 0 ? 20 : 0,
        several(() => child(known, true)),
      ),
      namespace: sometimes(30, dice.pick(NAMESPACES)),
      namePrefix: sometimes(25, dice.pick(['p-', 'q-', '1'])),
      nameSuffix: sometimes(15, dice.pick(['-s', '-x'])),
      commonLabels: sometimes(15, () => this.strings(LABELS)),
      labels: sometimes(
        20,
        several(() => ({
          pairs: this.strings(LABELS),
          includeSelectors: dice.maybe(30, true),
          includeTemplates: dice.maybe(30, true),
          fields: dice.maybe(10, () => this.fieldSpecs('spec/extra')),
        })),
      ),
      commonAnnotations: sometimes(15, () => this.strings(['note', 'k10'])),
      patches: sometimes(
        45,
        several(() => this.patch(folder, known)),
      ),
      patchesStrategicMerge: sometimes(
        12,
        several(() =>
          dice.chance(30) ? this.mergePatch(dice.pick(known)) : this.file(folder, this.mergePatch(dice.pick(known))),
        ),
      ),
      patchesJson6902: sometimes(this.make.bigIntegers ? 0 : 8, () =>
        [dice.pick(known)].map((id) => ({
          target: this.selector(id, false),
          path: this.file(folder, this.jsonPatch(id)),
        })),
      ),
      images: sometimes(
        25,
        several(() => this.image()),
      ),
      replicas: sometimes(workloads.length > 0 ? 20 : 0, () => [
        { name: dice.pick(workloads).name, count: dice.below(5) },
      ]),
      replacements: sometimes(
        15,
        several(() =>
          dice.chance(80)
            ? this.replacement(known)
            : { path: this.file(folder, writeYaml(dice, this.replacement(known))) },
        ),
      ),
      vars: sometimes(10, () => [this.variable(known)]),
      configurations: sometimes(10, () => [this.file(folder, writeYaml(dice, this.configuration()))]),
      transformers: sometimes(
        12,
        several(() => this.transformer(folder, known)),
      ),
      buildMetadata: sometimes(8, () =>
        dice.some(['originAnnotations', 'transformerAnnotations', 'managedByLabel'], 1, 2),
      ),
      sortOptions: sometimes(8, () =>
        dice.pick([
          { order: 'fifo' },
          { order: 'legacy', legacySortOptions: { orderFirst: ['Service', 'Widget'], orderLast: ['ConfigMap'] } },
        ]),
      ),
    };
    this.files[
      `${folder}/${dice.pick(['kustomization.yaml', 'kustomization.yaml', 'kustomization.yml', 'Kustomization'])}`
    ] = writeFile(dice, [kustomization]);
  }
}

/** The files of a tree whose root is the folder `root`. */
export function generateTree(seed: number): Files {
  const tree = new Tree(seed);
  tree.layer('root', tree.dice.pick([0, 1, 1, 2, 3]), []);
  return tree.files;
}
