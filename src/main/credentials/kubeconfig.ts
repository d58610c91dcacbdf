import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import { ConfigError, messageOf } from '../../api/errors.ts';
import { isObject } from '../../manifests/schema/validation/json-value.ts';
import type { Cluster, Profile, User } from './profile.ts';

interface Context {
  cluster?: string;
  user?: string;
  namespace?: string;
}

/** One or more files, merged, with every path absolute. */
export interface Kubeconfig {
  /** Where it came from, for messages. */
  origin: string;
  currentContext?: string;
  clusters: Map<string, Cluster>;
  users: Map<string, User>;
  contexts: Map<string, Context>;
}

export interface KubeconfigFile {
  /** What relative paths start from. */
  folder: string;
  name: string;
  content: unknown;
}

export function defaultKubeconfigPaths(): string[] {
  const { KUBECONFIG } = process.env;
  return KUBECONFIG ? KUBECONFIG.split(delimiter).filter(Boolean) : [join(homedir(), '.kube', 'config')];
}

/**
 * @kubernetes/client-node does not read these files for us: it drops `tokenFile`, `as-groups`, `as-uid` and
 * `as-user-extra`, and merges by other rules than kubectl.
 */
export async function readKubeconfigs(paths: string[], { required }: { required: boolean }): Promise<Kubeconfig> {
  const files = await Promise.all(paths.filter((path) => required || existsSync(path)).map(readKubeconfig));
  return mergeKubeconfigs(files, paths.join(delimiter));
}

async function readKubeconfig(name: string): Promise<KubeconfigFile> {
  const { readYaml } = await import('../../manifests/yaml/read.ts');
  try {
    const content = readYaml(readFileSync(name), '')[0]?.value ?? {};
    return { name, folder: dirname(resolve(name)), content };
  } catch (error) {
    // The parser's message may quote the text at the fault, which may be a token.
    const line = /^:(\d+)/.exec(messageOf(error))?.[1];
    const why = line ? `bad YAML on line ${line}` : messageOf(error);
    throw new ConfigError(`Cannot read the kubeconfig ${name}: ${why}`);
  }
}

/** As in kubectl, the first file that sets a name or the current context wins. */
export function mergeKubeconfigs(files: KubeconfigFile[], origin: string): Kubeconfig {
  const config: Kubeconfig = { origin, clusters: new Map(), users: new Map(), contexts: new Map() };
  for (const { name: file, folder, content } of files) {
    if (!isObject(content)) throw new ConfigError(`${file} is not a kubeconfig`);
    const merge = <T>(into: Map<string, T>, section: string, pathFields: string[]): void => {
      const entries = content[`${section}s`] ?? [];
      if (!Array.isArray(entries)) throw new ConfigError(`${section}s in ${file} must be a list`);
      const seen = new Set<string>();
      for (const entry of entries as unknown[]) {
        const value = isObject(entry) && (entry[section] ?? {});
        if (!isObject(value)) throw new ConfigError(`Each of the ${section}s in ${file} must be a mapping`);
        const name = String((entry as { name: unknown }).name);
        if (seen.has(name)) throw new ConfigError(`${file} has two ${section}s named '${name}'`);
        seen.add(name);
        if (!into.has(name)) into.set(name, withAbsolutePaths(value, pathFields, folder) as T);
      }
    };
    merge(config.clusters, 'cluster', ['certificate-authority']);
    merge(config.users, 'user', ['client-certificate', 'client-key', 'tokenFile']);
    merge(config.contexts, 'context', []);
    config.currentContext ||= content['current-context'] as string | undefined;
  }
  return config;
}

function withAbsolutePaths(entry: Record<string, unknown>, fields: string[], folder: string): object {
  const copy = { ...entry };
  for (const field of fields) {
    if (copy[field] && typeof copy[field] === 'string') copy[field] = resolve(folder, copy[field]);
  }
  // A bare command is looked up on the PATH.
  const { exec } = entry;
  if (isObject(exec) && typeof exec.command === 'string' && basename(exec.command) !== exec.command) {
    copy.exec = { ...exec, command: resolve(folder, exec.command) };
  }
  return copy;
}

export function selectProfile(config: Kubeconfig, contextName?: string): Profile {
  const find = <T>(entries: Map<string, T>, section: string, name: unknown): T => {
    const entry = entries.get(String(name));
    if (entry) return entry;
    const known = [...entries.keys()].join(', ') || 'none';
    throw new ConfigError(`The kubeconfig ${config.origin} has no ${section} '${String(name)}' (it has: ${known})`);
  };
  const name = contextName || config.currentContext;
  if (!name) throw new ConfigError(`The kubeconfig ${config.origin} has no current-context, and no context was given`);
  const context = find(config.contexts, 'context', name);
  return {
    origin: `context '${name}' of ${config.origin}`,
    cluster: find(config.clusters, 'cluster', context.cluster),
    user: context.user ? find(config.users, 'user', context.user) : {},
    namespace: context.namespace,
  };
}
