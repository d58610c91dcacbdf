import { posix } from 'node:path';
import { MAX_TIMER_MS, toMilliseconds, type Duration } from '../../../api/duration.ts';

/** A folder in a git repository, such as `https://host/org/repo//deploy/base?ref=v1`. */
export interface RepoSpec {
  raw: string;
  /** What git is asked to fetch. */
  url: string;
  /** Empty for the default branch. */
  ref: string;
  /** The folder inside the repository. */
  path: string;
  submodules: boolean;
  /** For each git command, in milliseconds. */
  timeout: number;
}

const DEFAULT_TIMEOUT_MS = 27_000;
const ADDRESS = /^(?:git::)?((?:ssh|https?|file):\/\/)?([a-z][a-z\d-]*@)?(.*)$/is;
const GITHUB = /^github\.com[/:]/i;

/** Undefined for text that kustomize does not take for a repository, such as a local path. */
export function parseRepoSpec(raw: string): RepoSpec | undefined {
  const queryAt = raw.includes('?') ? raw.indexOf('?') : raw.length;
  const [host, rest] = splitHost(raw.slice(0, queryAt)) ?? [];
  if (host === undefined || rest === undefined) return undefined;
  const [repository, folder] = splitRepository(rest, host === 'file://');
  const path = folder.replace(/^\//, '');
  if (repository === '' || posix.normalize(path).split('/')[0] === '..') return undefined;

  // Go rejects the whole query for a semicolon or a bad escape.
  const queryText = raw.slice(queryAt + 1);
  const query = new URLSearchParams(/;|%(?![\da-f]{2})/i.test(queryText) ? '' : queryText);
  return {
    raw,
    url: host + repository,
    ref: query.get('ref') || query.get('version') || '',
    path,
    submodules: !/^(0|f|F|false|False|FALSE)$/.test(query.get('submodules') ?? ''),
    timeout: Math.min(parseTimeout(query.get('timeout') ?? '') || DEFAULT_TIMEOUT_MS, MAX_TIMER_MS),
  };
}

function splitHost(address: string): [host: string, rest: string] | undefined {
  const [, spelt = '', user = '', tail] = ADDRESS.exec(address)!;
  const scheme = spelt.toLowerCase();
  if (scheme === 'file://') return [scheme, user + tail];
  if (GITHUB.test(tail) && (scheme === '' || tail.includes('/'))) {
    const rest = tail.slice(scheme === '' ? 'github.com/'.length : tail.indexOf('/') + 1);
    return [scheme === 'ssh://' || user !== '' ? `${user}github.com:` : 'https://github.com/', rest];
  }
  // Without a scheme, only scp's form is left: user@host:path.
  if (scheme === '' && user === '') return undefined;
  const end = tail.search(scheme === '' ? /[/:]/ : /\//) + 1;
  return end === 0 ? undefined : [scheme + user + tail.slice(0, end), tail.slice(end)];
}

function splitRepository(path: string, isLocal: boolean): [repository: string, folder: string] {
  const markers = [/^(.*?_git\/[^/]*)\/?(.*)$/s, /^(.*?)\/\/(.*)$/s, /^(.*?\.git)(.*)$/s];
  for (const pattern of [...markers, isLocal ? /^(.*)()$/s : /^([^/]*\/[^/]*)\/?(.*)$/s]) {
    const match = pattern.exec(path);
    if (match) return [match[1], match[2]];
  }
  return ['', ''];
}

/** Zero for text that is neither seconds nor a duration, which kustomize ignores. */
function parseTimeout(text: string): number {
  if (/^\d+$/.test(text)) return Number(text) * 1000;
  return /^(\d+(\.\d+)?(ms|s|m|h))+$/.test(text) ? Math.ceil(toMilliseconds(text as Duration, 'timeout')) : 0;
}
