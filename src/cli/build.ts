import { join } from 'node:path';
import { KubeloomError } from '../api/errors.ts';
import { buildDocuments, kustomize, type BuiltDocument } from '../manifests/kustomize/kustomize.ts';
import type { KustomizeOptions } from '../manifests/kustomize/options.ts';
import { bindOnce } from '../shared/once.ts';
import { BUILD_FLAGS, toKustomizeOptions } from './build-options.ts';
import { defineCommand, usageError, type Command } from './command.ts';
import { writeDirectly } from './output.ts';

// Importing node:fs as a module would load its streams and promises too.
const { statSync, writeFileSync } = process.getBuiltinModule('node:fs');

export const command: Command = defineCommand({
  operands: '[DIR...]',
  description: `Prints what 'kustomize build' prints for DIR, a folder or a git URL (default: the current folder).
With --out-dir, builds each DIR in parallel into OUT/DIR.yaml; one that fails does not stop the others.`,
  options: {
    output: {
      type: 'string',
      short: 'o',
      value: 'PATH',
      help: 'Write to a file, or a file for each object in a folder',
    },
    'out-dir': { type: 'string', value: 'OUT', help: 'Write a file for each DIR under this folder' },
    workers: { type: 'string', value: 'N', help: 'Threads for --out-dir (default: one for each CPU)' },
    ...BUILD_FLAGS,
  },
  examples: [
    'kubeloom build overlays/prod | kubectl apply -f -',
    'kubeloom build apps/*/overlays/* --out-dir rendered',
  ],
  usageExitCode: 1,
  async run(flags, operands) {
    const { output, 'out-dir': outDir, workers } = flags;
    const roots = operands.length > 0 ? operands : ['.'];
    const options = toKustomizeOptions(flags);
    if (workers !== undefined && !/^[1-9]\d*$/.test(workers)) throw usageError('--workers must be 1 or more.');
    if (outDir !== undefined) {
      if (output) throw usageError('Use either --output or --out-dir.');
      const { buildMany } = await import('./build-many.ts');
      return buildMany(roots, outDir, options, workers === undefined ? undefined : Number(workers));
    }
    if (roots.length > 1) throw usageError('Name one folder, or use --out-dir to build several.');
    return buildOne(roots[0], output, {
      ...options,
      onWarning: (message) => writeDirectly(2, `# Warning: ${message}\n`),
    });
  },
});

async function buildOne(root: string, output: string | undefined, options: KustomizeOptions): Promise<void> {
  // One build has no thread to share its tables with, so they need not be copied through shared memory.
  const tables = new Map<string, unknown>();
  bindOnce({
    run: async <T>(name: string, init: () => T | Promise<T>) =>
      (tables.get(name) ?? tables.set(name, init()).get(name)) as T,
    forget: (name) => tables.delete(name),
  });
  if (output && statSync(output, { throwIfNoEntry: false })?.isDirectory()) {
    return writeEachObject(await buildDocuments(root, options), output);
  }
  const yaml = await kustomize(root, { ...options, output: 'bytes' });
  if (output) writeFileSync(output, yaml);
  else writeDirectly(1, yaml);
}

/** Names the files as kustomize does: the namespace is part of a name only if there are several. */
function writeEachObject(documents: BuiltDocument[], folder: string): void {
  const namespaces = new Set(
    documents.filter((each) => !each.clusterScoped).map((each) => each.namespace || 'default'),
  );
  const files = new Map<string, string>();
  for (const { group, version, kind, name, namespace, clusterScoped, yaml } of documents) {
    const parts = [!clusterScoped && namespaces.size > 1 && (namespace || 'default'), group, version, kind, name];
    const file = `${parts.filter(Boolean).join('_').toLowerCase()}.yaml`;
    const problem = /[/\\]/.test(file) ? 'is not a file name' : files.has(file) && 'is also the file of another object';
    if (problem) throw new KubeloomError('KUSTOMIZE_FAILED', `Cannot write ${kind} ${name}: '${file}' ${problem}.`);
    files.set(file, yaml);
  }
  for (const [file, yaml] of files) writeFileSync(join(folder, file), yaml);
}
