import { type Node, Scalar } from '../../yaml/node.ts';
import { floatOf, formatFloat, tagOf } from '../../yaml/resolve.ts';
import { NodeError } from '../../yaml/source.ts';
import type { FieldSpecs } from '../config/field-specs.ts';
import type { Variable } from '../config/settings.ts';
import { failure } from '../failure.ts';
import { isString, rewrite, wrongKind } from '../fields/edit.ts';
import { cleanSteps, lookup, splitFieldPath } from '../fields/path.ts';
import { editAll, specsByType } from '../fields/walk.ts';
import type { ResourceSet } from '../resources/resource-set.ts';
import { forEach, type Resource } from '../resources/resource.ts';

/** A var's value when it is a whole field, and its text inside a longer one. */
interface Value {
  whole: Scalar;
  part: string;
}

/** Ties a var to the object that it names now. Its value is read at the very end. */
export function bindVariable(resources: ResourceSet, { name = '', objref = {} }: Variable): void {
  const parts = objref.apiVersion ? objref.apiVersion.split('/') : [];
  const group = parts.length === 2 ? parts[0] : (objref.group ?? '');
  const version = parts.length === 1 || parts.length === 2 ? parts.at(-1) : (objref.version ?? '');
  const matches = resources
    .candidates(objref)
    .filter(
      (resource) =>
        resource.type.group === group &&
        resource.type.version === version &&
        resource.everWas(
          (identity) =>
            identity.name === objref.name &&
            identity.kind === objref.kind &&
            (!objref.namespace || identity.scope === objref.namespace),
        ),
    );
  if (matches.length > 1)
    throw failure(`the var ${name} matches more than one object: ${matches.slice(0, 5).join(', ')}`);
  if (matches.length === 1) matches[0].variables = matches[0].variables.concat(name);
}

function valueOf(resource: Resource, { name, fieldref }: Variable): Value | undefined {
  const path = fieldref?.fieldPath || 'metadata.name';
  const steps = splitFieldPath(path).flatMap((step) => /^(.*)\[(\d+)\]$/.exec(step)?.slice(1) ?? step);
  const node = lookup(resource.node, cleanSteps(steps));
  if (node === undefined) throw new NodeError(`the field ${path} of the var ${name} is missing`);
  if (node.shape !== 'scalar') return undefined;
  const { text, tag } = node;
  if (tag === 'int' ? !/^[-+]?\d+$/.test(text) : tag === 'float' && !Number.isFinite(floatOf(text))) {
    throw new NodeError(`the field ${path} of the var ${name} is not a decimal number`, node);
  }
  if (tag === 'float') return { whole: new Scalar(String(floatOf(text)), tag), part: formatFloat(floatOf(text)) };
  const part = tag === 'int' ? String(BigInt(text)) : tag === 'bool' ? text.toLowerCase() : text;
  return { whole: new Scalar(part, tag === 'int' || tag === 'bool' ? tag : 'str'), part };
}

/** Replaces `$(NAME)` in the fields that the specs name, and gives the names of the vars that were never used. */
export function expandVariables(
  resources: ResourceSet,
  variables: ReadonlyMap<string, Variable>,
  specs: FieldSpecs,
): string[] {
  const values = new Map<string, Value | undefined>();
  forEach(resources, (resource) => {
    for (const name of resource.variables) {
      if (variables.has(name) && !values.has(name)) values.set(name, valueOf(resource, variables.get(name)!));
    }
  });
  for (const [name, { objref }] of variables) {
    if (!values.has(name))
      throw failure(`the var ${name} names ${objref?.kind} ${objref?.name}, which is not in the build`);
  }

  const unused = new Set(variables.keys());
  const use = (name: string): Value | undefined => {
    const value = values.get(name);
    if (value) unused.delete(name);
    return value;
  };
  const expand = (node: Node): Node => {
    if (!isString(node)) return node;
    const { text } = node;
    if (!text.includes('$') && node.tag === 'str' && node.style !== 'folded') return node;
    const whole = /^\$\([^)]*\)$/.test(text) ? use(text.slice(2, -1))?.whole : undefined;
    // No name can start after the last closing bracket, and looking for one there would take quadratic time.
    const end = text.lastIndexOf(')') + 1;
    const head = text
      .slice(0, end)
      .replace(/\$\$|\$\(([^)]*)\)/g, (match, name?: string) =>
        name === undefined ? '$' : (use(name)?.part ?? match),
      );
    return rewrite(
      node,
      whole ?? new Scalar(head + text.slice(end).replaceAll('$$', '$'), 'str', 'plain', node.offset),
    );
  };
  const expandItem = (item: Node): Node => {
    if (!isString(item)) throw wrongKind(item, 'a string');
    return expand(item);
  };
  const expandField = (field: Node): Node => {
    if (field.shape === 'scalar') return expand(field);
    if (field.shape !== 'mapping') return field.map(expandItem);
    const typed = field.bareKeys?.find((key) => tagOf(key) !== 'str');
    if (typed !== undefined) throw new NodeError(`the key ${typed} is not a string`, field);
    return field.map(expand);
  };
  const specsFor = specsByType(specs);
  forEach(resources, (resource) => void (resource.node = editAll(resource.node, specsFor(resource.type), expandField)));
  return [...unused];
}
