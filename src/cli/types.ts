import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { isDeepStrictEqual } from 'node:util';
import { ConfigError } from '../api/errors.ts';
import type { CrdManifest } from '../manifests/schema/crd/definition.ts';
import { asCrd, crdTypes } from '../manifests/schema/typescript/crd-types.ts';
import { withoutLists } from '../manifests/schema/validation/lists.ts';
import { manifestFilesAt } from '../manifests/schema/validation/manifest-files.ts';
import { readYaml } from '../manifests/yaml/read.ts';
import { defineCommand, usageError } from './command.ts';

async function fromFiles(paths: string[]): Promise<CrdManifest[]> {
  const found = new Map<string, { crd: CrdManifest; where: string }>();
  for (const file of paths.flatMap((path) => (path === '-' ? path : manifestFilesAt(path)))) {
    const name = file === '-' ? 'standard input' : file;
    for (const { value, line } of readYaml(await (file === '-' ? buffer(process.stdin) : readFile(file)), name)) {
      for (const object of withoutLists([value]) as ({ kind?: unknown } | null)[]) {
        if (object?.kind !== 'CustomResourceDefinition') continue;
        const where = `${name}:${line}`;
        const crd = asCrd(object, where);
        const id = `${crd.spec.names.plural}.${crd.spec.group}`;
        const earlier = found.get(id);
        if (earlier && !isDeepStrictEqual(earlier.crd.spec, crd.spec)) {
          throw new ConfigError(`${id} is defined differently at ${earlier.where} and ${where}`);
        }
        found.set(id, { crd, where });
      }
    }
  }
  if (found.size === 0) throw new ConfigError(`There is no CustomResourceDefinition in ${paths.join(', ')}`);
  return [...found.values()].map(({ crd }) => crd);
}

async function fromCluster(
  wanted: string[],
  options: { kubeConfig?: string; context?: string },
): Promise<CrdManifest[]> {
  const [{ createClient }, { CustomResourceDefinition }] = await Promise.all([
    import('../main/credentials/create-client.ts'),
    import('../kinds.ts'),
  ]);
  const client = await createClient(options);
  const all = (await client.list(CustomResourceDefinition).finally(() => client.close())) as CrdManifest[];
  const isNamed = ({ metadata, spec }: CrdManifest, name: string): boolean =>
    name === metadata.name || name === spec.group;
  const absent = wanted.find((name) => !all.some((crd) => isNamed(crd, name)));
  if (absent) throw new ConfigError(`The cluster has no CRD and no group of CRDs named ${absent}`);
  if (all.length === 0) throw new ConfigError('The cluster has no CRDs');
  return all.filter((crd) => wanted.length === 0 || wanted.some((name) => isNamed(crd, name)));
}

export const command = defineCommand({
  operands: 'PATH... | --from-cluster [NAME...]',
  description: `Writes a TypeScript module with a typed resource for each CRD.
A PATH is a YAML or JSON file, a folder of them, or - for standard input.
A NAME is a CRD's name or a group; without one, all the cluster's CRDs are taken.`,
  options: {
    output: { type: 'string', short: 'o', value: 'FILE', help: 'Write here instead of to standard output' },
    'from-cluster': { type: 'boolean', help: 'Read the CRDs from the cluster' },
    kubeconfig: { type: 'string', value: 'FILE', help: 'The kubeconfig for --from-cluster' },
    context: { type: 'string', value: 'NAME', help: 'The kubeconfig context for --from-cluster' },
  },
  examples: [
    'kubeloom types cert-manager.crds.yaml -o src/cert-manager.ts',
    'kubeloom types --from-cluster cert-manager.io',
  ],
  async run({ output, 'from-cluster': useCluster, kubeconfig, context }, operands) {
    if (!useCluster && operands.length === 0) throw usageError('Name a file with CRDs, or pass --from-cluster.');
    if (!useCluster && (kubeconfig ?? context)) throw usageError('--kubeconfig and --context need --from-cluster.');
    const text = crdTypes(
      await (useCluster ? fromCluster(operands, { kubeConfig: kubeconfig, context }) : fromFiles(operands)),
    );
    if (output === undefined) {
      process.stdout.write(text);
      return;
    }
    await mkdir(dirname(output), { recursive: true });
    await writeFile(output, text);
  },
});
