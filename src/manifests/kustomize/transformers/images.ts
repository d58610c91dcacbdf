import { childrenOf, type Mapping, type Node, type Sequence } from '../../yaml/node.ts';
import type { FieldSpecs } from '../config/field-specs.ts';
import type { ImageSettings } from '../config/settings.ts';
import { asMapping, asScalar, setScalar, untyped } from '../fields/edit.ts';
import { compilePattern, isLiteral, type Matcher } from '../fields/pattern.ts';
import { editAll, specsByType } from '../fields/walk.ts';
import type { ResourceSet } from '../resources/resource-set.ts';
import { forEach } from '../resources/resource.ts';

const TAG_AND_DIGEST = '(:[a-zA-Z0-9_.{}-]*)?(@sha256:[a-zA-Z0-9_.{}-]*)?$';
const ENDING = new RegExp(`^${TAG_AND_DIGEST}`);

/** The entries of `images`. A name is a regular expression, though mostly its only special character is a dot. */
class ImageRules {
  readonly #rules: readonly ImageSettings[];
  readonly #matchers: Matcher[];
  /** Plain names by their length and the text after their last dot, and the lengths of that text for each length. */
  readonly #byTail = new Map<string, number[]>();
  readonly #tailLengths = new Map<number, Set<number>>();
  readonly #patterns: number[] = [];
  readonly #results = new Map<string, string | undefined>();

  constructor(rules: readonly ImageSettings[]) {
    this.#rules = rules;
    this.#matchers = rules.map(({ name = '' }, index) => {
      if (!isLiteral(name.replaceAll('.', ''))) {
        this.#patterns.push(index);
        return compilePattern(`^${name}${TAG_AND_DIGEST}`, 'anywhere');
      }
      const tail = name.slice(name.lastIndexOf('.') + 1);
      const key = `${name.length} ${tail}`;
      if (!this.#byTail.get(key)?.push(index)) this.#byTail.set(key, [index]);
      this.#tailLengths.set(name.length, (this.#tailLengths.get(name.length) ?? new Set<number>()).add(tail.length));
      return (image) =>
        name.split('').every((character, at) => character === '.' || character === image[at]) &&
        ENDING.test(image.slice(name.length));
    });
  }

  /** The image after every rule in turn, or undefined if none matches. */
  apply(image: string): string | undefined {
    if (this.#results.has(image)) return this.#results.get(image);
    let result: string | undefined;
    for (let index = -1; (index = this.#nextMatch(result ?? image, index)) >= 0;)
      result = changed(result ?? image, this.#rules[index]);
    this.#results.set(image, result);
    return result;
  }

  #nextMatch(image: string, after: number): number {
    const candidates = [...this.#patterns];
    for (const { index: length } of image.matchAll(/[:@]|$/g)) {
      for (const tail of this.#tailLengths.get(length) ?? [])
        candidates.push(...(this.#byTail.get(`${length} ${image.slice(length - tail, length)}`) ?? []));
    }
    return candidates.sort((a, b) => a - b).find((index) => index > after && this.#matchers[index](image)) ?? -1;
  }
}

function changed(image: string, { newName, newTag, digest: newDigest, tagSuffix }: ImageSettings): string {
  // A colon before the first slash belongs to the registry's port.
  const path = Math.max(image.indexOf('/'), 0);
  let [, name, tag = '', digest = ''] = /^([^:@]*)(?::([^@]*))?(?:@(.*))?$/s.exec(image.slice(path))!;
  name = newName || image.slice(0, path) + name;
  if (newTag || newDigest) [tag, digest] = [newTag ?? '', newDigest ?? ''];
  else if (tagSuffix) [tag, digest] = [tag + tagSuffix, ''];
  return name + (tag && `:${tag}`) + (digest && `@${digest}`);
}

const listsContainers = ({ keys }: Mapping, index: number): boolean =>
  keys[index] === 'containers' || keys[index] === 'initContainers';

/** Changes the images in the fields that the specs name, and in any list of containers, in one pass for all rules. */
export function setImages(resources: ResourceSet, images: readonly ImageSettings[], specs: FieldSpecs): void {
  const rules = new ImageRules(images);
  const specsFor = specsByType(specs);
  // kustomize changes a field that it reaches in both ways twice, which doubles a tagSuffix.
  const done = new Set<Node>();
  const set = (field: Node): Node => {
    const image = done.has(field) ? undefined : rules.apply(asScalar(field).text);
    if (image === undefined) return field;
    const next = setScalar(field, untyped(image));
    done.add(next);
    return next;
  };
  const inContainer = (container: Node): Node => {
    const image = asMapping(container).get('image');
    return image ? asMapping(container).with('image', set(image)) : container;
  };
  const search = (node: Node): Node => {
    const children = childrenOf(node);
    let edited: Node[] | undefined;
    for (let index = 0; index < children.length; index++) {
      if (children[index].shape === 'scalar') continue;
      let child = search(children[index]);
      if (child.shape === 'sequence' && node.shape === 'mapping' && listsContainers(node, index))
        child = child.map(inContainer);
      if (child !== children[index]) (edited ??= children.slice())[index] = child;
    }
    return !edited ? node : node.shape === 'mapping' ? node.withValues(edited) : (node as Sequence).withItems(edited);
  };
  forEach(resources, (resource) => {
    if (resource.kind === 'CustomResourceDefinition') return;
    resource.node = editAll(search(resource.node) as Mapping, specsFor(resource.type), set);
    if (done.size > 0) done.clear();
  });
}
