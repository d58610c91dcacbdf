// The paths of a replacement's targets, which can name many fields: `*` is every item, and `[key=value]` takes a pattern.
import { fieldOf, isNull, type Node } from '../../yaml/node.ts';
import { printStyled } from '../../yaml/print-styled.ts';
import { NodeError } from '../../yaml/source.ts';
import { readEmbedded } from './embedded.ts';
import { asMapping, itemsOf } from './edit.ts';
import { blankBefore, isIndex, isItemMatch, itemFor, splitItemMatch } from './path.ts';
import { compilePattern, type Matcher } from './pattern.ts';

export class FieldMatcher {
  readonly #steps: readonly string[];
  readonly #patterns: Matcher[] = [];
  #change: (field: Node) => Node = (field) => field;
  #leaf: Node | undefined;
  #count = 0;

  constructor(steps: readonly string[]) {
    this.#steps = steps;
  }

  /** Changes each matching field, or gives undefined if there is none. With `leaf`, a missing field starts as that. */
  edit(root: Node, change: (field: Node) => Node, leaf: Node | undefined): Node | undefined {
    this.#change = change;
    this.#leaf = leaf;
    this.#count = 0;
    const edited = this.#descend(root, 0);
    return this.#count > 0 ? edited : undefined;
  }

  #descend(node: Node, depth: number): Node {
    if (depth === this.#steps.length) {
      this.#count++;
      return this.#change(node);
    }
    const step = this.#steps[depth];
    if (step !== '*' && !isIndex(step) && !isItemMatch(step)) return this.#inMapping(node, depth);
    const items = this.#inList(itemsOf(node), depth);
    return node.shape === 'sequence' ? node.withItems(items) : node;
  }

  #inMapping(node: Node, depth: number): Node {
    const step = this.#steps[depth];
    const mapping = asMapping(node);
    const child = mapping.get(step) ?? (this.#leaf && blankBefore(this.#steps[depth + 1], this.#leaf));
    if (child === undefined) return node;
    if (child.shape === 'scalar' && depth < this.#steps.length - 1) {
      // Text that is reached through a pattern is searched, but kustomize never writes it back.
      this.#descend(readEmbedded(child.text).root, depth + 1);
      return node;
    }
    const changed = this.#descend(child, depth + 1);
    return isNull(node) ? node : mapping.with(step, changed);
  }

  #inList(items: readonly Node[], depth: number): readonly Node[] {
    const step = this.#steps[depth];
    if (step === '*') return items.map((item) => this.#descend(item, depth + 1));
    if (isIndex(step)) {
      const index = Number(step);
      const item =
        index === items.length && this.#leaf ? blankBefore(this.#steps[depth + 1], this.#leaf) : items[index];
      if (item === undefined) throw new NodeError(`there is no item ${index} in a list of ${items.length}`);
      return items.toSpliced(index, 1, this.#descend(item, depth + 1));
    }
    const [key, pattern] = splitItemMatch(step);
    const visit = (item: Node): Node => {
      const field = key === '' ? item : fieldOf(item, key);
      // The pattern sees the field as it would be written, quotes included.
      if (!field || !(this.#patterns[depth] ??= compilePattern(pattern, 'anywhere'))(printStyled(field).trim()))
        return item;
      return this.#descend(item, key === '' ? this.#steps.length : depth + 1);
    };
    const before = this.#count;
    const edited = items.map(visit);
    if (this.#count > before || !this.#leaf) return edited;
    const created = visit(itemFor(key, pattern));
    if (this.#count === before) throw new NodeError(`no item can be created that matches ${step}`);
    return [...edited, created];
  }
}
