// The values of a kustomization's fields, and the files that they name.
import { CONTAINERS, IMAGES, LABELS, NAMESPACES, Objects } from './objects.ts';
import { awkwardString, Dice, Raw, writeFile, writeYaml } from './yaml-styles.ts';

export type Files = Record<string, string>;

/** An object that a layer can name, as it was first written. */
export interface Known {
  type: string;
  kind: string;
  name: string;
  namespace?: string;
  generated?: boolean;
}

export class Fields {
  files: Files = {};
  dice: Dice;
  make: Objects;
  /** How likely each feature is, as a factor: sparse trees are more often valid, and dense ones mix more. */
  density: number;
  taken = new Set<string>();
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
    const text = isJson
      ? this.jsonPatch(id)
      : [id, ...dice.some(known, 0, dice.chance(15) ? 2 : 0)].map((each) => this.mergePatch(each)).join('---\n');
    return {
      ...(dice.chance(50) ? { patch: text } : { path: this.file(folder, text) }),
      target: dice.maybe(isJson ? 100 : text.includes('\n---\n') ? 5 : 50, () => this.selector(id)),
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
      if (id.kind === 'Widget')
        paths.push('spec.json.a.b', 'spec.yaml.a.b', 'spec.yaml.list.[name=n].v', 'spec.ref', 'spec.data');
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
      id.kind === 'Widget' ? dice.pick(['spec.replicas', 'spec.ref', 'spec.data', 'spec.json']) : 'metadata.name',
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
      [
        'ReplicaCountTransformer',
        () => ({
          replica: { name: dice.pick(known).name, count: 7 },
          fieldSpecs: [{ path: 'spec/replicas', create: true }],
        }),
      ],
      [
        'ValueAddTransformer',
        () => ({
          value: dice.maybe(70, 'added'),
          targets: [
            {
              selector: this.selector(dice.pick(known)),
              fieldPath: dice.pick(['metadata/namespace', 'spec/path']),
              filePathPosition: dice.maybe(40, dice.between(1, 3)),
            },
          ],
        }),
      ],
      ['PatchStrategicMergeTransformer', () => ({ patches: this.mergePatch(dice.pick(known)) })],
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
}
