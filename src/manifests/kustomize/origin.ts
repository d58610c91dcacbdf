// The annotations that `buildMetadata` asks for: where each object came from, and which transformers have run since.
import { posix } from 'node:path';
import { printStyled } from '../yaml/print-styled.ts';
import { readYaml } from '../yaml/read.ts';
import { fromValue } from '../yaml/value.ts';
import { metadataMap, withMetadataMap } from './fields/edit.ts';
import { repositoryAt } from './files/loader.ts';
import { ORIGIN, TRANSFORMATIONS } from './resources/notes.ts';
import type { ResourceSet } from './resources/resource-set.ts';
import { forEach, type Resource } from './resources/resource.ts';

export interface Origin {
  path?: string;
  repo?: string;
  ref?: string;
  configuredIn?: string;
  configuredBy?: { apiVersion: string; kind: string; name?: string; namespace?: string };
}

const join = (folder: string | undefined, path: string): string =>
  posix.join(folder ?? '', path).replace(/(?<=.)\/$/, '');

/** The origin of what a kustomization names by `path`. */
export async function originAt(origin: Origin, path: string): Promise<Origin> {
  const repository = await repositoryAt(path);
  if (!repository) return { path: join(origin.path, path), repo: origin.repo, ref: origin.ref };
  // For the top of a repository, kustomize lets the placeholder for its clone slip out.
  const folder = join('/', repository.path).slice(1) || 'notCloned';
  return { path: folder, repo: repository.url, ref: repository.ref || undefined };
}

/** The origin of what a field of a kustomization does. */
export const builtInOrigin = ({ path, repo, ref }: Origin, file: string, kind: string): Origin => ({
  repo,
  ref,
  configuredIn: join(path, file),
  configuredBy: { apiVersion: 'builtin', kind },
});

/** The origin of what a plugin does, from that of its configuration. */
export function pluginOrigin(config: Resource): Origin | undefined {
  const text = config.note(ORIGIN);
  if (text === undefined) return undefined;
  const { path, repo, ref } = (readYaml(text, ORIGIN)[0]?.value ?? {}) as Origin;
  const configuredBy = {
    apiVersion: config.type.apiVersion,
    kind: config.kind,
    name: config.name,
    namespace: config.namespace || undefined,
  };
  return { repo, ref, configuredIn: path, configuredBy };
}

export const originText = (origin: Origin | Origin[]): string => printStyled(fromValue(origin));

/** Notes that a transformer has run. An object with no origin takes the transformer's. */
export function recordTransformer(resources: ResourceSet, origin: Origin, listed: boolean): void {
  const entry = listed ? originText([origin]) : '';
  const changed = resources.takeChanged();
  // kustomize writes all of an object's annotations again, as strings, to add a note.
  forEach(changed, (resource) => {
    const { node, annotations } = resource;
    if (annotations) resource.node = withMetadataMap(node, 'annotations', metadataMap(node, 'annotations'));
  });
  resources.takeChanged();
  let text: string | undefined;
  for (const resource of listed ? resources : changed) {
    if (resource.note(ORIGIN) === undefined) resource.setNote(ORIGIN, (text ??= originText(origin)));
    else if (listed) resource.setNote(TRANSFORMATIONS, (resource.note(TRANSFORMATIONS) ?? '') + entry);
  }
}
