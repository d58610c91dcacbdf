import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';

/** One build, with what kustomize gives for it. */
export interface Case {
  name: string;
  dir: string;
  ok: boolean;
  sha256: string;
  bytes: number;
  objects: number;
  flags: string[];
}

/** Reads a corpus's `cases.tsv`: a heading, then `dir`, `outcome`, `sha256`, `bytes`, `objects` and `flags`. */
export function readCorpus(folder: string): Case[] {
  const rows = readFileSync(resolve(folder, 'cases.tsv'), 'utf8').split(/\r?\n/).slice(1).filter(Boolean);
  if (rows.length === 0) throw new Error(`${folder}/cases.tsv has no cases`);
  return rows.map((row) => {
    const [name, outcome, sha256, bytes, objects, flags = ''] = row.split('\t');
    if (outcome !== 'ok' && outcome !== 'error') throw new Error(`The outcome of ${name} must be ok or error`);
    const sizes = { bytes: Number(bytes), objects: Number(objects) };
    return {
      name,
      dir: resolve(folder, name),
      ok: outcome === 'ok',
      sha256,
      ...sizes,
      flags: flags.split(' ').filter(Boolean),
    };
  });
}

export const sha256 = (data: string | Buffer): string => createHash('sha256').update(data).digest('hex');
