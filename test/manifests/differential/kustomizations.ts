// A seeded tree of kustomizations that uses any built-in feature. Most trees are valid.
import { CONTAINERS, IMAGES, LABELS, NAMESPACES, Objects } from './objects.ts';
import { awkwardString, Dice, Raw, writeFile, writeYaml } from './yaml-styles.ts';

export type Files = Record<string, string>;

/** An object that a layer can name, as it was first written. */
interface Known {
  type: string;
  kind: string;
  name: string;
  namespace?: string;
  generated?: boolean;
}

class Tree {
  files: Files = {};
  dice: Dice;
  make: Objects;
  /** How likely each feature is, as a factor: sparse trees are more often valid, and dense ones mix more. */
  density: number;
  taken = new Set<string>();
  layers = 0;
  vars = 0;

  constructor(seed: number) {
    this.dice = new Dice(seed);
    this.make = new Objects(this.dice, this.dice.chance(15));
    this.density = this.dice.pick([0.4, 0.7, 1, 1.4]);
  }

  sometimes = (percent, value) => this.dice.maybe(percent * this.density, value);

  /** Writes a file into a layer and gives its name. */
  file(folder, text, extension = 'yaml') {
    const name = `f${Object.keys(this.files).length}.${extension}`;
    this.files[`${folder}/${name}`] = text;
    return name;
  }

  identity(type): Known {
    const { dice } = this;
    const kind = type.split(' ')[1];
    let name = this.make.name();
    // Equal names are mostly an error, unless namespaces or prefixes keep them apart.
    while (this.taken.has(kind + name) && dice.chance(95)) name += '-y';
    this.taken.add(kind + name);
    return { type, kind, name, namespace: dice.maybe(25, dice.pick(NAMESPACES)) };
  }

  resourceFile(folder, known: Known[]) {
    const { dice, make } = this;
    const objects = dice.list(1, 4, () => {
      const id = this.identity(make.type());
      known.push(id);
      return make.object(id.type, id.name, id.namespace);
    });
    const documents = dice.chance(6)
      ? [{ apiVersion: 'v1', kind: dice.pick(['List', 'WidgetList']), items: objects }]
      : objects;
    return this.file(folder, writeFile(dice, documents, { anchors: dice.chance(30) }));
  }

  generatorOptions() {
    const { dice } = this;
    return {
      labels: dice.maybe(40, () => this.strings(LABELS)),
      annotations: dice.maybe(30, () => this.strings(['note', 'k2'])),
      disableNameSuffixHash: dice.maybe(40, dice.chance(70)),
      immutable: dice.maybe(15, true),
    };
  }

  strings = (keys) =>
    this.make.map(keys, () => (this.dice.chance(70) ? this.make.name() : awkwardString(this.dice)), 1);

  generator(folder, kind, known: Known[]) {
    const { dice } = this;
    const earlier = known.filter((each) => each.kind === kind);
    const base = earlier.length > 0 && dice.chance(50) ? dice.pick(earlier) : undefined;
    const id = base ?? { ...this.identity(`v1 ${kind}`), generated: true };
    if (!base) known.push(id);
    const envLine = (key) =>
      dice.pick([`${key}=1`, `  ${key}="q" `, `${key}=a#b=c`, `${key}=`, '# note', '', `${key}=é\r`, key]);
    return {
      name: id.name,
      namespace: id.namespace,
      behavior: base ? dice.pick(['merge', 'merge', 'replace']) : dice.maybe(10, 'create'),
      type: kind === 'Secret' ? dice.maybe(30, 'example.com/type') : undefined,
      literals: dice.maybe(80, () =>
        dice
          .some(['a', 'B', 'k2', 'k10', dice.chance(5) ? '9' : 'a.b'], 0, 3)
          .map((key) => `${key}=${dice.chance(15) ? '"q"' : awkwardString(dice)}`),
      ),
      files: dice.maybe(30, () => [dice.pick(['', 'key=']) + this.file(folder, awkwardString(dice), 'txt')]),
      envs: dice.maybe(25, () => [this.file(folder, ['E_A', 'E_B', 'E_C'].map(envLine).join('\n'), 'env')]),
      options: dice.maybe(25, () => this.generatorOptions()),
    };
  }

  selector(id: Known, loose = true) {
    const { dice } = this;
    const [apiVersion] = id.type.split(' ');
    const expression = () => dice.pick(['app', '!tier', 'app=web', 'tier!=db', 'app in (web,db,app)', 'note']);
    return {
      kind: id.kind,
      name: loose ? dice.pick([id.name, id.name, undefined, 'app.*', 'web|db']) : id.name,
      group: dice.maybe(apiVersion.includes('/') ? 30 : 0, apiVersion.split('/')[0]),
      version: dice.maybe(30, apiVersion.split('/').at(-1)),
      namespace: dice.maybe(20, id.namespace),
      labelSelector: dice.maybe(loose ? 12 : 0, expression),
      annotationSelector: dice.maybe(loose ? 6 : 0, expression),
    };
  }

  mergePatch(id: Known) {
    const { dice, make } = this;
    const patch = make.asPatch(make.object(id.type, id.name, id.namespace));
    return writeYaml(dice, patch, { anchors: dice.chance(10) });
  }

  jsonPatch(id: Known) {
    const { dice, make } = this;
    const value = () => (dice.chance(60) ? make.scalar() : make.data(1));
    const steps = [
      () => [
        { op: dice.pick(['add', 'replace']), path: dice.pick(['/extra', '/a~1b', '/metadata/extra']), value: value() },
      ],
      () => [{ op: 'add', path: dice.pick(['/metadata/labels', '/metadata/annotations']), value: make.labels() }],
      () => [{ op: 'replace', path: '/metadata/name', value: `${id.name}-renamed` }],
      () => [{ op: 'add', path: '/metadata/namespace', value: dice.pick(NAMESPACES) }],
      () => [{ op: 'copy', from: dice.pick(['/metadata/name', '/spec', '/metadata/labels']), path: '/copied' }],
      () => [{ op: 'test', path: '/kind', value: id.kind }],
      () => [
        { op: 'add', path: '/list', value: [1, value()] },
        {
          op: dice.pick(['add', 'add', 'remove', 'replace']),
          path: `/list/${dice.pick(['0', '1', '-1', '-'])}`,
          value: value(),
        },
        { op: 'move', from: '/list/0', path: '/moved' },
      ],
      () =>
        /Deployment|StatefulSet/.test(id.kind)
          ? [{ op: 'add', path: '/spec/template/spec/containers/-', value: make.container('added') }]
          : [],
    ];
    const operations = [...steps[0](), ...dice.list(0, 2, () => dice.pick(steps)()).flat()];
    const asJson = (_, each) => (each instanceof Raw ? 1.5 : each);
    return dice.chance(25) ? JSON.stringify(operations, asJson) : writeYaml(dice, operations);
  }

  patch(folder, known: Known[]) {
    const { dice } = this;
    const id = dice.pick(known);
    const isJson = !this.make.bigIntegers && dice.chance(35);
    const text = isJson ? this.jsonPatch(id) : this.mergePatch(id);
    return {
      ...(dice.chance(50) ? { patch: text } : { path: this.file(folder, text) }),
      target: dice.maybe(isJson ? 100 : 50, () => this.selector(id)),
      options: dice.maybe(8, { allowNameChange: true, allowKindChange: dice.chance(50) }),
    };
  }

  replacement(known: Known[]) {
    const { dice } = this;
    const container = `spec.template.spec.containers.${dice.pick(['0', '*', `[name=${dice.pick(CONTAINERS)}]`])}`;
    const target = () => {
      const id = dice.pick(known);
      const paths = [
        'metadata.annotations.[example.com/a]',
        'metadata.labels.app',
        'spec.replicas',
        'data.a',
        'extra.list.0.x',
        'more.[name=n].v',
      ];
      if (/Deployment|StatefulSet/.test(id.kind))
        paths.push(`${container}.image`, `${container}.env.[name=A].value`, `${container}.args.0`);
      const options = {
        create: dice.maybe(97, true),
        ...dice.maybe(20, { delimiter: dice.pick([':', '/', '-']), index: dice.between(-1, 2) }),
      };
      const select = dice.chance(60)
        ? this.selector(id, false)
        : { kind: id.kind, labelSelector: dice.maybe(20, 'app') };
      return {
        select,
        reject: dice.maybe(15, () => [{ name: this.make.name() }]),
        fieldPaths: dice.some(paths, 1, 2),
        options,
      };
    };
    const id = dice.pick(known);
    const fieldPath = dice.pick([
      undefined,
      'metadata.name',
      'kind',
      'apiVersion',
      id.kind === 'Widget' ? dice.pick(['spec.replicas', 'spec.ref']) : 'metadata.name',
    ]);
    const source = { ...this.selector(id, false), fieldPath, options: dice.maybe(15, { delimiter: '-', index: 0 }) };
    return {
      ...(dice.chance(12) ? { sourceValue: awkwardString(dice) } : { source }),
      targets: dice.list(1, 2, target),
    };
  }

  variable(known: Known[]) {
    const id = this.dice.pick(known);
    const fieldref = this.dice.maybe(50, { fieldpath: id.kind === 'Widget' ? 'spec.replicas' : 'metadata.name' });
    return {
      name: `V${this.vars++}`,
      objref: { apiVersion: id.type.split(' ')[0], kind: id.kind, name: id.name },
      fieldref,
    };
  }

  image() {
    const { dice } = this;
    return {
      name: dice.pick(IMAGES),
      newName: dice.maybe(50, dice.pick(IMAGES)),
      newTag: dice.maybe(60, dice.pick(['v3', '1.10'])),
      digest: dice.maybe(25, 'sha256:def'),
    };
  }

  fieldSpecs = (...paths) =>
    this.dice
      .some(paths, 1, 2)
      .map((path) => ({ path, kind: this.dice.maybe(70, 'Widget'), create: this.dice.maybe(50, true) }));

  configuration() {
    const { dice } = this;
    return {
      nameReference: [
        {
          kind: dice.pick(['ConfigMap', 'Secret', 'Service']),
          fieldSpecs: [{ kind: 'Widget', path: dice.pick(['spec/ref/name', 'spec/ref']) }],
        },
      ],
      commonLabels: dice.maybe(30, () => this.fieldSpecs('spec/selector', 'spec/containers[]/labels')),
      namespace: dice.maybe(30, () => this.fieldSpecs('spec/ref/namespace')),
      namePrefix: dice.maybe(20, () => this.fieldSpecs('spec/ref/name')),
      varReference: dice.maybe(30, () => this.fieldSpecs('spec/containers/args', 'data')),
      replicas: dice.maybe(20, () => this.fieldSpecs('spec/replicas')),
      images: dice.maybe(20, () => this.fieldSpecs('spec/ref/name')),
    };
  }

  transformer(folder, known: Known[]) {
    const { dice } = this;
    const [kind, fields] = dice.pick<any>([
      [
        'LabelTransformer',
        () => ({
          labels: this.strings(LABELS),
          fieldSpecs: this.fieldSpecs('metadata/labels', 'spec/template/metadata/labels'),
        }),
      ],
      [
        'AnnotationsTransformer',
        () => ({ annotations: this.strings(['note']), fieldSpecs: this.fieldSpecs('metadata/annotations') }),
      ],
      [
        'PrefixSuffixTransformer',
        () => ({ prefix: 'tp-', suffix: dice.maybe(50, '-ts'), fieldSpecs: [{ path: 'metadata/name' }] }),
      ],
      [
        'NamespaceTransformer',
        () => ({
          unsetOnly: dice.chance(50),
          setRoleBindingSubjects: dice.pick(['defaultOnly', 'allServiceAccounts', 'none']),
          fieldSpecs: [{ path: 'metadata/namespace', create: true }],
        }),
      ],
      ['ImageTagTransformer', () => ({ imageTag: this.image() })],
      ['PatchTransformer', () => this.patch(folder, known)],
      ['ReplacementTransformer', () => ({ replacements: [this.replacement(known)] })],
    ]);
    const metadata = {
      name: `t${dice.below(1000)}`,
      namespace: kind === 'NamespaceTransformer' ? dice.pick(NAMESPACES) : undefined,
    };
    const text = writeYaml(dice, { apiVersion: 'builtin', kind, metadata, ...fields() });
    return dice.chance(30) ? text : this.file(folder, text);
  }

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
