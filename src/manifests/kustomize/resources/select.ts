import { messageOf } from '../../../api/errors.ts';
import { labelMatcher } from '../../../api/selector.ts';
import type { Gvk } from '../config/gvk.ts';
import type { Selector } from '../config/settings.ts';
import { failure } from '../failure.ts';
import { metadataMap } from '../fields/edit.ts';
import { compilePattern, isLiteral, type Matcher } from '../fields/pattern.ts';
import { isNote } from './notes.ts';
import type { ResourceSet } from './resource-set.ts';
import type { Resource } from './resource.ts';

const FIRST_EQUALITY = /^([\w./-]+)==?([\w.-]+)(?:,|$)/;

const matcherFor = (pattern: string | undefined): Matcher => (pattern ? compilePattern(pattern, 'whole') : () => true);

function mapMatcher(selector: string | undefined, field: 'labels' | 'annotations'): (resource: Resource) => boolean {
  if (!selector) return () => true;
  let matches: ReturnType<typeof labelMatcher> | undefined;
  return (resource) => {
    try {
      matches ??= labelMatcher(selector);
    } catch (error) {
      throw failure(messageOf(error));
    }
    return matches(
      Object.fromEntries(metadataMap(selector.includes('config.k') ? resource.annotated : resource.node, field)),
    );
  };
}

/** The tests in a `target`, `select` or `reject`. Its names are regular expressions that must match in full. */
export class CompiledSelector {
  readonly group: Matcher;
  readonly version: Matcher;
  readonly kind: Matcher;
  readonly name: Matcher;
  readonly namespace: Matcher;
  readonly settings: Selector;
  readonly #labels: (resource: Resource) => boolean;
  readonly #annotations: (resource: Resource) => boolean;

  constructor(settings: Selector) {
    this.settings = settings;
    this.group = matcherFor(settings.group);
    this.version = matcherFor(settings.version);
    this.kind = matcherFor(settings.kind);
    this.name = matcherFor(settings.name);
    this.namespace = matcherFor(settings.namespace);
    this.#labels = mapMatcher(settings.labelSelector, 'labels');
    this.#annotations = mapMatcher(settings.annotationSelector, 'annotations');
  }

  groupVersion(gvk: Gvk): boolean {
    return this.group(gvk.group) && this.version(gvk.version);
  }

  metadata(resource: Resource): boolean {
    return this.#labels(resource) && this.#annotations(resource);
  }

  /** The objects worth testing. */
  candidates(resources: ResourceSet): Resource[] {
    const { name = '', namespace = '', kind = '', labelSelector, annotationSelector } = this.settings;
    const [, key, value] = FIRST_EQUALITY.exec(labelSelector || annotationSelector || '') ?? [];
    return resources.candidates({
      nameLike: isLiteral(name.replaceAll('.', '')) ? name : undefined,
      namespace: isLiteral(namespace) ? namespace : undefined,
      kind: isLiteral(kind) ? kind : undefined,
      entry: key && !isNote(key) ? { field: labelSelector ? 'labels' : 'annotations', key, value } : undefined,
    });
  }
}

/** The targets of a patch, which are known by their first name and namespace or their current ones. */
export function selectTargets(resources: ResourceSet, settings: Selector): Resource[] {
  const selector = new CompiledSelector(settings);
  return selector
    .candidates(resources)
    .filter(
      (resource) =>
        selector.kind(resource.kind) &&
        (selector.name(resource.name) || selector.name(resource.original.name)) &&
        (selector.namespace(resource.scope) || selector.namespace(resource.original.scope)) &&
        selector.groupVersion(resource.type) &&
        selector.metadata(resource),
    );
}
