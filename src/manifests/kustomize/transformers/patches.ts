import { parseJson } from '../../../client/json.ts';
import { fieldOf, isEmpty, isNull, type Mapping, type Node, textOf } from '../../yaml/node.ts';
import { parseDocuments } from '../../yaml/parser.ts';
import { NodeError, Source } from '../../yaml/source.ts';
import { toValue } from '../../yaml/value.ts';
import type { PatchSettings, Selector } from '../config/settings.ts';
import { failure } from '../failure.ts';
import { metadataMap, setField, setMetadata, untyped, withMetadataMap } from '../fields/edit.ts';
import { applyOperations, type NodeOperations, toOperations } from '../merge/json-patch.ts';
import { merge } from '../merge/strategic-merge.ts';
import { throughJson } from '../merge/through-json.ts';
import { ALLOW_KIND_CHANGE, ALLOW_NAME_CHANGE, isNote, isProtected } from '../resources/notes.ts';
import { type Manifest, manifestsIn, readInline, readManifests } from '../resources/read.ts';
import { forEach, Resource } from '../resources/resource.ts';
import { selectTargets } from '../resources/select.ts';
import type { MergeSchema } from '../schema/schema.ts';
import type { Scope } from '../scope.ts';

type Patch = { manifests: Manifest[]; operations?: undefined } | { operations: NodeOperations };

/** A list of operations is a JSON patch, and anything else is strategic merge patches. */
function readPatch(content: string | Uint8Array, name: string): Patch {
  const source = new Source(content, name);
  return source.reading(() => {
    if (source.text.startsWith('[')) {
      const operations = toOperations(parseStrictJson(source.text));
      return operations.length > 0 ? { operations } : { manifests: [] };
    }
    const documents = parseDocuments(source, 'lenient');
    if (documents.at(0)?.shape === 'sequence' && !isEmpty(documents[0]))
      return { operations: toOperations(toValue(documents[0], 'kubectl')) };
    return { manifests: manifestsIn(source, documents) };
  });
}

function parseStrictJson(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    throw new NodeError('a patch that starts with "[" must be valid JSON');
  }
}

function loadPatch({ loader }: Scope, path: string | undefined, text: string | undefined): Patch | Promise<Patch> {
  if (!path === !text) throw failure('a patch needs either a path or its text, and not both');
  return path ? loader.read(path, readPatch) : readPatch(text!, 'inline patch');
}

/** An entry of `patches`. */
export async function applyPatch(scope: Scope, { path, patch: text, target, options }: PatchSettings): Promise<void> {
  const patch = await loadPatch(scope, path, text?.trim());
  if (patch.operations) {
    if (!target) throw failure('a JSON patch needs a target');
    return applyJsonPatch(scope, patch.operations, target, true);
  }
  if (target && patch.manifests.length > 1) throw failure('a patch with a target must be a single document');
  for (const manifest of patch.manifests) {
    const subject = new Resource(manifest, scope.schema);
    if (options?.allowNameChange) subject.setNote(ALLOW_NAME_CHANGE, 'enabled');
    if (options?.allowKindChange) subject.setNote(ALLOW_KIND_CHANGE, 'enabled');
    const targets = target ? selectTargets(scope.resources, target) : [targetOf(scope, subject)];
    if (targets.length > 0) mergeInto(targets, subject, scope, await scope.schema.merges(), target !== undefined);
    else scope.resources.checkUnique();
  }
}

/** An entry of `patchesJson6902`. */
export async function applyJson6902(scope: Scope, { path, patch: text, target }: PatchSettings): Promise<void> {
  if (!target?.name) throw failure('the target needs a name');
  const { operations } = await loadPatch(scope, path, text);
  if (!operations) throw failure('the patch must be a list of JSON patch operations');
  applyJsonPatch(scope, operations, target, false);
}

/** An entry of `patchesStrategicMerge`: a file or the patches themselves. Gives how many there were. */
export async function applyStrategicMerge(scope: Scope, entry: string): Promise<number> {
  const manifests = readInline(entry) ?? (await scope.loader.read(entry, readManifests));
  for (const manifest of manifests) {
    const patch = new Resource(manifest, scope.schema);
    mergeInto([targetOf(scope, patch)], patch, scope, await scope.schema.merges(), true);
  }
  return manifests.length;
}

function targetOf({ resources }: Scope, patch: Resource): Resource {
  const matches = resources.withIdentity(patch.type, patch.original);
  if (matches.length === 1) return matches[0];
  if (matches.length > 1)
    throw failure(`${patch.describe()}: the patch matches more than one object: ${matches.join(', ')}`);
  const near = resources
    .withName(patch.name)
    .slice(0, 3)
    .map((other) => `${other.type.apiVersion} ${other.toString()}`);
  throw failure(
    `${patch.describe()}: the patch matches no object${near.length > 0 ? `; with that name there is ${near.join(', ')}` : ''}`,
  );
}

/** With `selected`, kustomize fits a copy of the patch to each object, which makes its labels and annotations strings. */
function mergeInto(
  targets: Resource[],
  patch: Resource,
  { resources }: Scope,
  schema: MergeSchema,
  selected: boolean,
): void {
  const renames = patch.note(ALLOW_NAME_CHANGE) === 'enabled';
  const rekinds = patch.note(ALLOW_KIND_CHANGE) === 'enabled';
  let body = patch.annotated;
  if (selected) body = withMetadataMap(body, 'labels', metadataMap(body, 'labels'));
  if (selected || renames || rekinds) body = withMetadataMap(body, 'annotations', metadataMap(body, 'annotations'));
  const view = disturbsNotes(body) ? 'annotated' : 'node';

  forEach(targets, (resource) => {
    const { name, namespace, kind } = resource;
    if (renames || rekinds) resource.remember();
    const { apiVersion } = resource.type;
    const fitted =
      selected && (apiVersion === '' || apiVersion !== textOf(body.get('apiVersion')))
        ? setField(body, 'apiVersion', untyped(apiVersion))
        : body;
    let node = merge(resource[view], fitted, undefined, schema) as Mapping | undefined;
    if (node === undefined || isEmpty(node)) return resources.delete(resource);
    // kustomize throws away a replacement for the whole object.
    if (textOf(body.get('$patch')) === 'replace') node = resource[view];
    if (!rekinds) node = setField(node, 'kind', untyped(kind));
    if (!renames) node = setMetadata(node, 'name', name);
    resource[view] = setMetadata(node, 'namespace', namespace);
  });
  if (selected) resources.checkUnique();
}

function disturbsNotes(patch: Mapping): boolean {
  const replaces = (node: Node | undefined): boolean => isNull(node) || fieldOf(node, '$patch') !== undefined;
  const metadata = patch.get('metadata');
  const annotations = fieldOf(metadata, 'annotations');
  return (
    replaces(patch) ||
    replaces(metadata) ||
    replaces(annotations) ||
    (annotations?.shape === 'mapping' && annotations.keys.some(isNote))
  );
}

/** Pointers to an object's annotations, to one of them, or to something that holds them. */
const ANNOTATIONS_POINTER = /^[^/]*(?:\/metadata(?:\/annotations(?:\/.*)?)?)?$/;

function applyJsonPatch({ resources }: Scope, operations: NodeOperations, target: Selector, remember: boolean): void {
  const seesNotes = operations.some(
    (operation) =>
      ANNOTATIONS_POINTER.test(operation.path) || ('from' in operation && ANNOTATIONS_POINTER.test(operation.from)),
  );
  const view = seesNotes ? 'annotated' : 'node';
  forEach(selectTargets(resources, target), (resource) => {
    if (remember) resource.remember();
    const before = resource[view];
    const patched = applyOperations(
      before === resource.afterJson ? before : (throughJson(before, 'yaml') as Mapping),
      operations,
    );
    const annotations = metadataMap(patched, 'annotations');
    if (seesNotes)
      for (const [key, text] of metadataMap(before, 'annotations')) if (isProtected(key)) annotations.set(key, text);
    resource[view] = withMetadataMap(patched, 'annotations', annotations);
    resource.afterJson = resource.node;
  });
}

export function requirePatches(count: number): void {
  if (count === 0) throw failure('the strategic merge patches are all empty');
}
