import { kustomize } from '../src/manifests/kustomize/kustomize.ts';
import { readCorpus } from './corpus.ts';

/** The YAML of each build of a corpus that succeeds and whose name starts with `prefix`. */
export async function* corpusOutput(corpus: string, prefix = ''): AsyncGenerator<{ name: string; yaml: string }> {
  for (const { name, dir, ok } of readCorpus(corpus)) {
    if (ok && name.startsWith(prefix))
      yield { name, yaml: await kustomize(dir, { output: 'yaml', loadRestrictor: 'none' }) };
  }
}
