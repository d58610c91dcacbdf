import { ConfigError } from '../../api/errors.ts';
import type { Unstructured } from '../../api/object.ts';
import { Printer, printNode } from '../yaml/print.ts';
import { toValue } from '../yaml/value.ts';
import { build } from './build.ts';
import { failure } from './failure.ts';
import { FileCache } from './files/cache.ts';
import { Loader } from './files/loader.ts';
import type { KustomizeOptions } from './options.ts';
import { forEach, type Resource } from './resources/resource.ts';

/** An object of a build with its YAML, for writing each to a file of its own. */
export interface BuiltDocument {
  group: string;
  version: string;
  kind: string;
  name: string;
  /** As written, so it may be empty. */
  namespace: string;
  clusterScoped: boolean;
  yaml: string;
}

/** The builds on one thread share parsed files and nothing else. */
const threadCache = new FileCache();

const CHOICES = {
  output: ['objects', 'yaml', 'bytes'],
  loadRestrictor: ['rootOnly', 'none'],
  reorder: ['legacy', 'none'],
} as const;

/**
 * Builds a kustomization as `kustomize build` 5.8.1 does, and gives its objects or, byte for byte, its YAML. It fetches
 * nothing and runs nothing unless the options allow that.
 */
export function kustomize(dir: string, options: KustomizeOptions & { output: 'yaml' }): Promise<string>;
export function kustomize(dir: string, options: KustomizeOptions & { output: 'bytes' }): Promise<Uint8Array>;
export function kustomize(dir: string, options?: KustomizeOptions & { output?: 'objects' }): Promise<Unstructured[]>;
export function kustomize(dir: string, options?: KustomizeOptions): Promise<string | Uint8Array | Unstructured[]>;
export async function kustomize(
  dir: string,
  options: KustomizeOptions = {},
): Promise<string | Uint8Array | Unstructured[]> {
  const { output = 'objects' } = options;
  if (output === 'objects') return buildEach(dir, options, ({ node }) => toValue(node, 'kustomize') as Unstructured);
  const printer = new Printer();
  await buildEach(dir, options, ({ node }) => printer.document(node));
  return output === 'bytes' ? printer.toBytes() : printer.toBytes().toString();
}

export function buildDocuments(dir: string, options: KustomizeOptions = {}): Promise<BuiltDocument[]> {
  return buildEach(dir, options, ({ type: { group, version, kind, clusterScoped }, name, namespace, node }) => ({
    group,
    version,
    kind,
    name,
    namespace,
    clusterScoped,
    yaml: printNode(node),
  }));
}

async function buildEach<T>(dir: string, options: KustomizeOptions, convert: (resource: Resource) => T): Promise<T[]> {
  if (typeof dir !== 'string') throw new ConfigError('The folder to build must be a string.');
  for (const [name, choices] of Object.entries<readonly string[]>(CHOICES)) {
    const value = options[name as keyof typeof CHOICES];
    if (value !== undefined && !choices.includes(value))
      throw new ConfigError(`${name} must be '${choices.join("' or '")}'.`);
  }
  try {
    const resources = await Loader.start(dir, options, options.cache === false ? undefined : threadCache, (loader) =>
      build(loader, options),
    );
    const results: T[] = [];
    forEach(resources, (resource) => void results.push(convert(resource)));
    return results;
  } catch (error) {
    // Each input is bounded, but patches can pile one on another until a string or the stack overflows.
    throw error instanceof RangeError ? failure(`${dir}: the result is too large or too deeply nested`) : error;
  }
}
