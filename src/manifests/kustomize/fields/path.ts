// Paths such as `spec.containers.[name=web].args.0`, which name one field.
import {
  childrenOf,
  EMPTY_MAPPING,
  EMPTY_SEQUENCE,
  fieldOf,
  isNull,
  Mapping,
  type Node,
  textOf,
} from '../../yaml/node.ts';
import { NodeError } from '../../yaml/source.ts';
import { asMapping, itemsOf, untyped } from './edit.ts';

/** A backslash keeps the next delimiter in the key. */
export function splitPath(path: string, delimiter: '.' | '/'): string[] {
  const steps = path.includes('\\')
    ? path
        .split(delimiter === '.' ? /(?<!\\)\./ : /(?<!\\)\//)
        .map((step) => step.replaceAll(`\\${delimiter}`, delimiter))
    : path.split(delimiter);
  return steps.length > 1 && steps[0] === '' ? steps.slice(1) : steps;
}

/** Splits at dots, except between brackets: `[a.b]` is the key `a.b`, and `[name=a.b]` matches list items. */
export function splitFieldPath(path: string): string[] {
  const pieces = splitPath(path, '.');
  const steps: string[] = [];
  for (let index = 0; index < pieces.length; index++) {
    let step = pieces[index];
    if (step.startsWith('[') && !step.endsWith(']')) {
      while (index < pieces.length - 1 && !step.endsWith(']')) step += `.${pieces[++index]}`;
      if (!step.includes('=')) step = step.replace(/^[[\]]+|[[\]]+$/g, '');
    }
    steps.push(step);
  }
  return steps;
}

export const isIndex = (step: string): boolean => /^\+?\d+$/.test(step);
export const isItemMatch = (step: string): boolean => step.startsWith('[') && step.endsWith(']');

/** The key and value in `[key=value]`. Without a key, the items themselves are compared. */
export function splitItemMatch(step: string): [key: string, value: string] {
  const equals = step.indexOf('=');
  if (equals < 0) throw new NodeError(`the step ${step} must be of the form [key=value]`);
  return [step.slice(1, equals), step.slice(equals + 1, -1)];
}

export const itemFor = (key: string, value: string): Node =>
  key === '' ? untyped(value) : Mapping.of([[key, untyped(value)]]);

/** What to create for a missing field, given the step that follows it. */
export const blankBefore = (next: string | undefined, leaf: Node): Node =>
  !next ? leaf : isItemMatch(next) || isIndex(next) ? EMPTY_SEQUENCE : EMPTY_MAPPING;

export const cleanSteps = (steps: readonly string[]): string[] =>
  steps.map((step) => step.trim()).filter((step) => step !== '');

/** Which of a node's children a step names, or -1. */
function childIndex(node: Node, step: string): number {
  if (isIndex(step)) return Number(step) < itemsOf(node).length ? Number(step) : -1;
  if (step === '-') return itemsOf(node).length - 1;
  if (step === '*' || /^-\d+$/.test(step)) throw new NodeError(`this path cannot have the step ${step}`);
  if (!isItemMatch(step)) return asMapping(node).keys.indexOf(step);
  const [key, value] = splitItemMatch(step);
  return itemsOf(node).findIndex((item) => {
    const field = key === '' ? item : fieldOf(item, key);
    return field !== undefined && textOf(field) === value;
  });
}

export function lookup(root: Node, steps: readonly string[]): Node | undefined {
  let node: Node | undefined = root;
  for (const step of steps) node = node && childrenOf(node)[childIndex(node, step)];
  return node;
}

/** Changes the field at a path. A missing one is skipped, or created as `leaf` if that is given. */
export function editAt(node: Node, steps: readonly string[], change: (field: Node) => Node, leaf?: Node): Node {
  if (steps.length === 0) return change(node);
  const [step, ...rest] = steps;
  const index = childIndex(node, step);
  if (index >= 0) {
    const child = editAt(childrenOf(node)[index], rest, change, leaf);
    return node.shape === 'sequence'
      ? node.withItems(node.items.with(index, child))
      : asMapping(node).withValueAt(index, child);
  }
  if (leaf === undefined || isNull(node)) return node;
  if (node.shape === 'mapping') return node.with(step, editAt(blankBefore(rest[0], leaf), rest, change, leaf));
  if (!(node.shape === 'sequence' && isItemMatch(step))) return node;
  return node.withItems([...node.items, editAt(itemFor(...splitItemMatch(step)), rest, change, leaf)]);
}
