import { KubeloomError } from '../../../api/errors.ts';
import {
  appended,
  childrenOf,
  EMPTY_MAPPING,
  fieldOf,
  isEmpty,
  type Mapping,
  type Node,
  stringOf,
  textOf,
} from '../../yaml/node.ts';
import { NodeError } from '../../yaml/source.ts';
import { failure } from '../failure.ts';
import { asMapping, stringNode } from '../fields/edit.ts';
import { CLUSTER_SCOPE, effectiveNamespace, type ResourceType, type Schema } from '../schema/schema.ts';
import { isNote, PREFIXES, PREVIOUS_KINDS, PREVIOUS_NAMES, PREVIOUS_NAMESPACES, SUFFIXES } from './notes.ts';
import type { Manifest } from './read.ts';

/** A name that an object has or had. Its group and version are always the current ones. */
export interface Identity {
  readonly kind: string;
  readonly name: string;
  /** As `effectiveNamespace` gives it. */
  readonly scope: string;
}

/** Told when an object changes, and when it may be found under another identity. */
export interface Owner {
  renamed(resource: Resource): void;
  changed(resource: Resource): void;
}

const NONE: readonly never[] = [];

/** An object in the course of one build. */
export class Resource implements Identity {
  type!: ResourceType;
  name = '';
  namespace = '';
  /** Oldest first. References and patches find an object by any of these. */
  previous: readonly Identity[] = NONE;
  prefixes: readonly string[] = NONE;
  suffixes: readonly string[] = NONE;
  /** The vars that take their value from this object. */
  variables: readonly string[] = NONE;
  owner: Owner | undefined;
  /** Rises with the order of its owner's objects. */
  position = 0;
  /** The node as the last JSON patch left it. */
  afterJson: Mapping | undefined;
  #notes: Map<string, string> | undefined;
  #node!: Mapping;
  #annotations: Node | undefined;
  readonly #manifest: Manifest;
  readonly #schema: Schema;

  constructor(manifest: Manifest, schema: Schema) {
    this.#manifest = manifest;
    this.#schema = schema;
    if (manifest.hasNotes) this.annotated = manifest.node;
    else this.node = manifest.node;
  }

  get node(): Mapping {
    return this.#node;
  }

  set node(node: Mapping) {
    // The same node may hold a linked scalar that has changed.
    this.owner?.changed(this);
    if (node === this.#node) return;
    this.#node = node;
    // Every edit comes through here, so each mapping is read once: backwards, for the first of two equal keys to count.
    let apiVersion: Node | undefined, kind: Node | undefined, metadata: Node | undefined;
    for (let index = node.keys.length - 1; index >= 0; index--) {
      const key = node.keys[index];
      if (key === 'metadata') metadata = node.values[index];
      else if (key === 'kind') kind = node.values[index];
      else if (key === 'apiVersion') apiVersion = node.values[index];
    }
    const { keys, values } = metadata?.shape === 'mapping' ? metadata : EMPTY_MAPPING;
    let name: Node | undefined, namespace: Node | undefined, annotations: Node | undefined;
    for (let index = keys.length - 1; index >= 0; index--) {
      const key = keys[index];
      if (key === 'name') name = values[index];
      else if (key === 'namespace') namespace = values[index];
      else if (key === 'annotations') annotations = values[index];
    }
    this.#annotations = annotations;
    this.#identify(textOf(apiVersion), textOf(kind), stringOf(name), stringOf(namespace));
  }

  #identify(apiVersion: string, kind: string, name: string, namespace: string): void {
    const sameType = this.type !== undefined && kind === this.type.kind && apiVersion === this.type.apiVersion;
    if (sameType && name === this.name && namespace === this.namespace) return;
    if (!sameType) this.type = this.#schema.typeOf(apiVersion, kind);
    this.name = name;
    this.namespace = namespace;
    this.owner?.renamed(this);
  }

  /** The node's `metadata.annotations`, which lacks the notes. */
  get annotations(): Node | undefined {
    return this.#annotations;
  }

  get kind(): string {
    return this.type.kind;
  }

  get scope(): string {
    return effectiveNamespace(this.type, this.namespace);
  }

  get original(): Identity {
    return this.previous.length > 0 ? this.previous[0] : this;
  }

  /** Whether the current identity or an earlier one passes the test. */
  everWas(test: (identity: Identity) => boolean): boolean {
    return test(this) || this.previous.some(test);
  }

  /** Records the current identity before it is changed. */
  remember(): void {
    this.#beforeNoting();
    this.previous = appended(this.previous, { kind: this.kind, name: this.name, scope: this.scope });
  }

  note(key: string): string | undefined {
    return this.#notes?.get(key);
  }

  setNote(key: string, value: string): void {
    this.#beforeNoting();
    (this.#notes ??= new Map()).set(key, value);
  }

  /** kustomize's first note takes the place of null annotations. */
  #beforeNoting(): void {
    if (!this.#annotations || !isEmpty(this.#annotations) || this.previous.length > 0 || this.#notes) return;
    this.node = this.#node.with('metadata', asMapping(this.#node.get('metadata')).without('annotations'));
  }

  /** The object as kustomize would have it, with the notes among its annotations. */
  get annotated(): Mapping {
    const notes = [...(this.#notes ?? [])];
    const addList = (key: string, list: readonly string[]): unknown =>
      list.length > 0 && notes.push([key, list.join(',')]);
    addList(
      PREVIOUS_NAMES,
      this.previous.map(({ name }) => name),
    );
    addList(
      PREVIOUS_NAMESPACES,
      this.previous.map(({ scope }) => scope),
    );
    addList(
      PREVIOUS_KINDS,
      this.previous.map(({ kind }) => kind),
    );
    addList(PREFIXES, this.prefixes);
    addList(SUFFIXES, this.suffixes);
    if (notes.length === 0) return this.#node;
    const metadata = asMapping(this.#node.get('metadata'));
    let annotations = asMapping(metadata.get('annotations'));
    for (const [key, text] of notes) annotations = annotations.with(key, stringNode(text));
    return this.#node.with('metadata', metadata.with('annotations', annotations));
  }

  set annotated(node: Mapping) {
    const metadata = node.get('metadata');
    const annotations = fieldOf(metadata, 'annotations');
    const notes = new Map<string, string>();
    if (annotations?.shape === 'mapping') {
      let rest = annotations;
      for (const key of annotations.keys.filter(isNote)) {
        notes.set(key, textOf(rest.get(key)));
        rest = rest.without(key);
      }
      node = node.with('metadata', asMapping(metadata).with('annotations', rest));
    }
    const takeList = (key: string): readonly string[] => {
      const list = notes.get(key)?.split(',') ?? NONE;
      notes.delete(key);
      return list;
    };
    const [names, scopes, kinds] = [PREVIOUS_NAMES, PREVIOUS_NAMESPACES, PREVIOUS_KINDS].map(takeList);
    this.previous = names.map((name, index) => ({ name, scope: scopes[index] ?? '', kind: kinds[index] ?? '' }));
    this.prefixes = takeList(PREFIXES);
    this.suffixes = takeList(SUFFIXES);

    this.#notes = notes.size > 0 ? notes : undefined;
    this.node = node;
    this.owner?.renamed(this);
  }

  toString(): string {
    return `${this.kind} ${this.namespace && this.scope !== CLUSTER_SCOPE ? `${this.namespace}/` : ''}${this.name}`;
  }

  /** The name of the object and where it came from, down to the line of `node` if that came from there too. */
  describe(node?: Node): string {
    const { source, node: root } = this.#manifest;
    return source ? `${source.place(offsetIn(root, node))}: ${this.toString()}` : this.toString();
  }

  /** Names this object in an error that arose while working on it. */
  blame(error: unknown): unknown {
    if (!(error instanceof NodeError || error instanceof KubeloomError)) return error;
    return failure(`${this.describe(error instanceof NodeError ? error.node : undefined)}: ${error.message}`);
  }
}

/** A node may have come from a patch, and then its offset is in another file. */
function offsetIn(root: Node, node: Node | undefined): number {
  const holds = (parent: Node): boolean => parent === node || childrenOf(parent).some(holds);
  return node && holds(root) ? node.offset : root.offset;
}

/** Runs `visit` on each object, and names the object in any error. */
export function forEach(resources: Iterable<Resource>, visit: (resource: Resource) => void): void {
  let current: Resource | undefined;
  try {
    for (current of resources) visit(current);
  } catch (error) {
    throw current ? current.blame(error) : error;
  }
}

/** Computes a value once for each kind in a build. */
export function perType<T>(compute: (type: ResourceType) => T): (type: ResourceType) => T {
  const values = new Map<ResourceType, T>();
  return (type) => {
    let value = values.get(type);
    if (value === undefined) values.set(type, (value = compute(type)));
    return value;
  };
}
