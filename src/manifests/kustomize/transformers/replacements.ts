import {
  childrenOf,
  EMPTY_MAPPING,
  EMPTY_SEQUENCE,
  isEmpty,
  type Node,
  Scalar,
  stringOf,
  textOf,
} from '../../yaml/node.ts';
import { NodeError } from '../../yaml/source.ts';
import { decodeFile, list } from '../config/decode.ts';
import { selects } from '../config/gvk.ts';
import { replacement, type ReplacementSettings } from '../config/settings.ts';
import { failure } from '../failure.ts';
import { detached, rewrite, untyped } from '../fields/edit.ts';
import { readEmbedded } from '../fields/embedded.ts';
import { FieldMatcher } from '../fields/match.ts';
import { cleanSteps, editAt, lookup, splitFieldPath } from '../fields/path.ts';
import { isNote } from '../resources/notes.ts';
import type { ResourceSet } from '../resources/resource-set.ts';
import { forEach, type Identity, type Resource } from '../resources/resource.ts';
import { CompiledSelector } from '../resources/select.ts';
import type { Scope } from '../scope.ts';

type SourceSettings = NonNullable<ReplacementSettings['source']>;
type Target = NonNullable<ReplacementSettings['targets']>[number];

const DEFAULT_PATH = 'metadata.name';
/** About what a node takes in memory, besides its text. */
const NODE_BYTES = 128;

const readReplacements = (content: string | Uint8Array, name: string): ReplacementSettings[] =>
  decodeFile(content, name, (root) =>
    root.shape === 'sequence' ? list(replacement)(root, 'lenient', '') : [replacement(root, 'lenient', '')],
  );

/** An entry of `replacements`: one replacement, or a file of them. */
export async function applyReplacements(scope: Scope, entry: ReplacementSettings): Promise<void> {
  if (entry.path && (entry.source || entry.targets?.length))
    throw failure('a replacement has either a path or a source and targets');
  if (!entry.path && !entry.targets?.length) throw failure('a replacement needs at least one target');
  for (const { source, sourceValue, targets } of entry.path
    ? await scope.loader.read(entry.path, readReplacements)
    : [entry]) {
    if (!targets || (source === undefined) === (sourceValue === undefined))
      throw failure('a replacement needs targets, and either a source or a sourceValue');
    const value = source ? sourceOf(scope.resources, source) : () => untyped(sourceValue!);
    for (const target of targets) copyToTarget(scope, value, target);
  }
}

/** Which form of an object a path needs: kustomize's notes are among the annotations for one that could meet them. */
function viewFor([first, second, third]: readonly string[]): 'annotated' | 'node' {
  const meets =
    first === 'metadata' &&
    (second === undefined || (second === 'annotations' && (third === undefined || isNote(third))));
  return meets ? 'annotated' : 'node';
}

/** Unlike a patch's target, a replacement sees the namespace that an object has now as it is written. */
const namespaceIn = (identity: Identity, resource: Resource): string =>
  identity === resource ? resource.namespace : identity.scope;

/** Gives a function, because a target can change the source and later targets then see that. */
function sourceOf(resources: ResourceSet, source: SourceSettings): () => Node {
  const { name, namespace, options } = source;
  const matches = resources
    .candidates(source)
    .filter((resource) =>
      resource.everWas(
        (identity) =>
          (!name || name === identity.name) &&
          selects(source, { group: resource.type.group, version: resource.type.version, kind: identity.kind }) &&
          (!namespace || namespace === (namespaceIn(identity, resource) || 'default')),
      ),
    );
  if (matches.length !== 1) {
    const wanted = [source.group, source.version, source.kind, namespace, name].filter(Boolean).join(' ');
    throw failure(
      `the source (${wanted}) matches ${matches.length === 0 ? 'no object' : `more than one object: ${matches.slice(0, 5).join(', ')}`}`,
    );
  }
  const [resource] = matches;
  const path = source.fieldPath || DEFAULT_PATH;
  const steps = cleanSteps(splitFieldPath(path));
  const view = viewFor(steps);
  try {
    let seen = resource.node;
    let value = lookup(resource[view], steps);
    if (value === undefined || isEmpty(value)) throw new NodeError(`the source field ${path} is missing or empty`);
    if (options?.delimiter) {
      const part = delimited(value).text.split(options.delimiter)[Number(options.index ?? 0)];
      if (part === undefined) throw new NodeError(`the source field ${path} has no part ${options.index}`, value);
      const piece = withText(delimited(value), part);
      return () => piece;
    }
    return () => (seen === (seen = resource.node) ? value! : (value = lookup(resource[view], steps) ?? value!));
  } catch (error) {
    throw resource.blame(error);
  }
}

function delimited(node: Node): Scalar {
  if (node.shape === 'scalar') return node;
  throw new NodeError('a delimiter can be used only with a scalar', node);
}

const withText = (node: Scalar, text: string): Scalar => new Scalar(text, node.tag, node.style, node.offset);

const sizeOf = (node: Node): number =>
  childrenOf(node).reduce((size, child) => size + sizeOf(child), NODE_BYTES + textOf(node).length);

function copyToTarget(
  { resources, budget }: Scope,
  value: () => Node,
  { select, reject = [], fieldPaths, options }: Target,
): void {
  if (!select) throw failure('a target needs a select');
  const selector = new CompiledSelector(select);
  const rejections = reject.map((settings) => new CompiledSelector(settings));
  const names = (by: CompiledSelector, resource: Resource): boolean =>
    resource.everWas(
      (identity) => by.kind(identity.kind) && by.name(identity.name) && by.namespace(namespaceIn(identity, resource)),
    ) && by.groupVersion(resource.type);
  // A rejection's labels and its names each reject on their own.
  const rejects = (by: CompiledSelector, resource: Resource): boolean => {
    const { labelSelector, annotationSelector, ...id } = by.settings;
    return (
      (Boolean(labelSelector || annotationSelector) && by.metadata(resource)) ||
      (Object.values(id).some(Boolean) && names(by, resource))
    );
  };

  // A scalar keeps its own type and takes only the text.
  const assign = (field: Node): Node => {
    budget.copy(sizeOf(value()));
    return field.shape === 'scalar' ? rewrite(field, withText(field, textOf(value()))) : detached(value());
  };
  const splice = (field: Node): Node => {
    const parts = delimited(field).text.split(options!.delimiter!);
    const index = Number(options!.index ?? 0);
    budget.copy(sizeOf(value()));
    parts.splice(Math.max(index, 0), index < 0 ? 0 : 1, stringOf(value()));
    return rewrite(field, withText(delimited(field), parts.join(options!.delimiter)));
  };

  const paths = (fieldPaths?.length ? fieldPaths : [DEFAULT_PATH]).map((path) => {
    const steps = splitFieldPath(path);
    return { path, steps, view: viewFor(steps), matcher: new FieldMatcher(steps) };
  });
  forEach(selector.candidates(resources), (resource) => {
    if (!names(selector, resource) || !selector.metadata(resource) || rejections.some((by) => rejects(by, resource)))
      return;
    const leaf = !options?.create
      ? undefined
      : value().shape === 'scalar'
        ? untyped('')
        : value().shape === 'mapping'
          ? EMPTY_MAPPING
          : EMPTY_SEQUENCE;
    for (const { path, steps, view, matcher } of paths) {
      const root = resource[view];
      const edited =
        editEmbedded(root, steps, assign, leaf) ?? matcher.edit(root, options?.delimiter ? splice : assign, leaf);
      if (edited?.shape !== 'mapping')
        throw new NodeError(`the target field ${path} is missing${leaf ? ' and cannot be created' : ''}`);
      resource[view] = edited;
    }
  });
}

/** Follows a path into YAML or JSON inside a string. Undefined if it does not lead there, or finds nothing there. */
function editEmbedded(
  root: Node,
  steps: readonly string[],
  change: (field: Node) => Node,
  leaf: Node | undefined,
): Node | undefined {
  let node: Node | undefined = root;
  let depth = 0;
  try {
    while (node && node.shape !== 'scalar' && depth < steps.length - 1 && steps[depth] !== '*')
      node = lookup(node, cleanSteps([steps[depth++]]));
    if (node?.shape !== 'scalar') return undefined;
    const embedded = readEmbedded(node.text);
    const edited = new FieldMatcher(steps.slice(depth)).edit(embedded.root, change, leaf);
    const text = edited && embedded.write(edited);
    return text === undefined
      ? undefined
      : editAt(root, cleanSteps(steps.slice(0, depth)), (field) => rewrite(field, withText(delimited(field), text)));
  } catch (error) {
    if (error instanceof NodeError) return undefined;
    throw error;
  }
}
