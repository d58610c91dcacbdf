import { fieldOf, type Mapping, stringOf } from '../yaml/node.ts';
import { tagOf } from '../yaml/resolve.ts';
import { Budget } from './budget.ts';
import { withTrail } from './failure.ts';
import { metadataMap, withMetadataMap } from './fields/edit.ts';
import type { Loader } from './files/loader.ts';
import { Accumulation, Layer } from './layer.ts';
import type { KustomizeOptions } from './options.ts';
import { isNote, ORIGIN, TRANSFORMATIONS } from './resources/notes.ts';
import { checkObject } from './resources/read.ts';
import { forEach, type Resource } from './resources/resource.ts';
import { Schema } from './schema/schema.ts';
import { addHashes } from './transformers/hash.ts';
import { OWN_LABELS, setEntries } from './transformers/labels.ts';
import { fixNameReferences } from './transformers/name-references.ts';
import { sortResources } from './transformers/sort.ts';
import { expandVariables } from './transformers/vars.ts';

const MANAGED_BY = new Map([['app.kubernetes.io/managed-by', 'kustomize-v5.8.1']]);
const LOCAL_CONFIG = 'config.kubernetes.io/local-config';

/** Builds the root kustomization, and then takes the steps that need the whole build. */
export async function build(loader: Loader, options: KustomizeOptions): Promise<Resource[]> {
  const root = new Layer(loader, { schema: await Schema.create(), options, budget: new Budget() });
  const all = new Accumulation();
  await root.accumulate(all);
  const { resources, config, variables } = all;
  const { sortOptions, buildMetadata = [] } = root.kustomization;

  try {
    addHashes(resources);
    fixNameReferences(resources, config.nameReference);
    const unused = variables.size > 0 ? expandVariables(resources, variables, config.varReference) : [];
    if (unused.length > 0) options.onWarning?.(`these vars are never used: ${unused.join(', ')}`);
    forEach(resources, (resource) => {
      // An edit may have taken the name or the kind away.
      if (resource.name === '' || tagOf(resource.kind) === 'null') checkObject(resource.node);
      const local = fieldOf(resource.annotations, LOCAL_CONFIG);
      if (local && stringOf(local) !== 'false') resources.delete(resource);
    });
    resources.checkUnique();
    if (options.managedByLabel || buildMetadata.includes('managedByLabel'))
      setEntries(resources, MANAGED_BY, OWN_LABELS);
    const kept = [
      ...(buildMetadata.includes('originAnnotations') ? [ORIGIN] : []),
      ...(buildMetadata.includes('transformerAnnotations') ? [TRANSFORMATIONS] : []),
    ];
    forEach(resources, (resource) => {
      // Only a List can be without a name, and so without metadata, which it then gains.
      if (kept.length > 0 || resource.annotations || resource.name === '')
        resource.node = withFinalAnnotations(resource, kept);
    });
  } catch (error) {
    throw withTrail(error, loader.root);
  }

  if (!sortOptions) return sortResources(resources, { order: options.reorder === 'none' ? 'fifo' : 'legacy' });
  if (options.reorder) options.onWarning?.('the sortOptions of the kustomization take precedence over reorder');
  try {
    return sortResources(resources, sortOptions);
  } catch (error) {
    throw withTrail(error, root.kustomization.describe('sortOptions'));
  }
}

/** Annotations become the text that they were written with, and lose the notes that were not asked for. */
function withFinalAnnotations(resource: Resource, kept: readonly string[]): Mapping {
  const { node } = resource;
  const annotations = metadataMap(node, 'annotations');
  for (const key of kept) {
    const text = resource.note(key);
    if (text !== undefined) annotations.set(key, text);
  }
  for (const key of annotations.keys()) if (isNote(key) && !kept.includes(key)) annotations.delete(key);
  return withMetadataMap(node, 'annotations', annotations);
}
