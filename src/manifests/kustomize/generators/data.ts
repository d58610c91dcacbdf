// configMapGenerator and secretGenerator.
import { posix } from 'node:path';
import { Mapping, type Node, Scalar } from '../../yaml/node.ts';
import type { DataSettings, GeneratorOptions } from '../config/settings.ts';
import { failure } from '../failure.ts';
import { guarded, stringMapping, stringNode } from '../fields/edit.ts';
import type { Loader } from '../files/loader.ts';
import { BEHAVIOR, isNote, NEEDS_HASH } from '../resources/notes.ts';
import { Resource } from '../resources/resource.ts';
import type { Scope } from '../scope.ts';

const { isUtf8 } = process.getBuiltinModule('node:buffer');

/** kustomize stops reading an env file at a longer line, without a word. */
const MAX_ENV_LINE_BYTES = 65_535;

export async function generateData(
  { loader, schema }: Scope,
  kind: 'ConfigMap' | 'Secret',
  settings: DataSettings,
  shared: GeneratorOptions = {},
): Promise<Resource> {
  const { name, namespace, options = {} } = settings;
  if (!name) throw failure(`a ${kind} needs a name`);
  const string = (text: string): Node => guarded(stringNode(text));
  const metadata = new Map([['name', string(name)]]);
  if (namespace) metadata.set('namespace', string(namespace));
  for (const field of ['labels', 'annotations'] as const) {
    const entries = new Map([...(shared[field] ?? []), ...(options[field] ?? [])]);
    if (entries.size > 0)
      metadata.set(field, Mapping.of(Array.from(entries, ([key, text]) => [key, new Scalar(text, 'str', 'single')])));
  }

  const data = new Map<string, string>();
  const binaryData = new Map<string, string>();
  for (const [key, value] of await pairsOf(settings, loader)) {
    if (data.has(key) || binaryData.has(key)) throw failure(`the ${kind} ${name} has the key ${key} twice`);
    if (kind === 'Secret') data.set(key, base64(value));
    else if (typeof value === 'string' || isUtf8(value)) data.set(key, value.toString());
    else binaryData.set(key, base64(value));
  }

  const fields = new Map([
    ['apiVersion', string('v1')],
    ['kind', string(kind)],
    ['metadata', Mapping.of(metadata)],
  ]);
  if (kind === 'Secret') fields.set('type', string(settings.type || 'Opaque'));
  if (kind === 'Secret' || data.size > 0) fields.set('data', stringMapping(data));
  if (binaryData.size > 0) fields.set('binaryData', stringMapping(binaryData));
  if (options.immutable || shared.immutable) fields.set('immutable', new Scalar('true', 'bool'));

  const annotations = metadata.get('annotations');
  const resource = new Resource(
    { node: Mapping.of(fields), hasNotes: annotations?.shape === 'mapping' && annotations.keys.some(isNote) },
    schema,
  );
  if (!options.disableNameSuffixHash && !shared.disableNameSuffixHash) resource.setNote(NEEDS_HASH, 'enabled');
  resource.setNote(
    BEHAVIOR,
    ['create', 'merge', 'replace'].find((behavior) => behavior === settings.behavior) ?? 'unspecified',
  );
  return resource;
}

function base64(value: string | Buffer): string {
  const text = (typeof value === 'string' ? Buffer.from(value) : value).toString('base64');
  return text.length < 70 ? text : text.replace(/.{1,70}/g, '$&\n');
}

async function pairsOf(
  { envs = [], literals = [], files = [] }: DataSettings,
  loader: Loader,
): Promise<[string, string | Buffer][]> {
  const pairs: [string, string | Buffer][] = [];
  for (const path of envs) for (const pair of envPairs(await loader.bytes(path), path)) pairs.push(pair);
  for (const [index, literal] of literals.entries()) {
    const equals = literal.indexOf('=');
    if (equals < 1) throw failure(`literals[${index}] must be of the form key=value`);
    pairs.push([literal.slice(0, equals), literal.slice(equals + 1).replace(/^(["'])(.*)\1$/s, '$2')]);
  }
  for (const file of files) {
    const parts = file.split('=');
    if (parts.length > 2 || (parts.length === 2 && parts.includes('')))
      throw failure(`the file '${file}' must be given as path or key=path`);
    pairs.push([parts.length === 2 ? parts[0] : posix.basename(file), await loader.bytes(parts.at(-1)!)]);
  }
  return pairs;
}

/** Each line is taken as it is, quotes and trailing spaces included. */
function envPairs(content: Buffer, path: string): [string, string][] {
  if (!isUtf8(content)) throw failure(`${path} is not valid UTF-8`);
  return new TextDecoder()
    .decode(content)
    .split('\n')
    .flatMap((raw, index) => {
      if (Buffer.byteLength(raw) > MAX_ENV_LINE_BYTES)
        throw failure(`${path}:${index + 1}: the line is over 64 KiB; list the value under files instead`);
      const line = raw.replace(/^\p{White_Space}+|\r$/gu, '');
      const equals = `${line}=`.indexOf('=');
      return equals === 0 || line.startsWith('#') ? [] : [[line.slice(0, equals), line.slice(equals + 1)]];
    });
}
