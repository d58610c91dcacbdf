import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { kustomize } from 'kubeloom/manifests';
import { runProgram } from '../../support/cli.ts';
import type { Files } from './fields.ts';

export type Outcome = { yaml: string; error?: undefined } | { yaml?: undefined; error: string };

/** Builds the folder `root` of a tree with us and with the binary. */
export async function buildBoth(binary: string, files: Files): Promise<{ ours: Outcome; theirs: Outcome }> {
  const folder = mkdtempSync(join(tmpdir(), 'kubeloom-differential-'));
  try {
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), text);
    }
    const root = join(folder, 'root');
    const [{ code, stdout, stderr }, ours] = await Promise.all([
      runProgram(binary, ['build', root]),
      kustomize(root, { output: 'yaml' }).then(
        (yaml) => ({ yaml }),
        // An error with no code is a crash, which must not pass for a refusal.
        (error) => (error.code ? { error: error.message } : { yaml: error.stack }),
      ),
    ]);
    return { ours, theirs: code === 0 ? { yaml: stdout } : { error: stderr.replace(/^# Warning.*\n/gm, '') } };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/**
 * kustomize prints a patched object and reads it again, and cannot if a block went into a flow map or a comment came
 * before a new value. We build those. It reports bad YAML in a file as a MalformedYAMLError.
 */
const UNREADABLE_OWN_TEXT =
  /^(?!.*MalformedYAML).*yaml: (invalid map key|line \d+: (did not|could not) find expected '[,:]')/s;

export const agree = ({ ours, theirs }: { ours: Outcome; theirs: Outcome }) =>
  ours.yaml === theirs.yaml || UNREADABLE_OWN_TEXT.test(theirs.error ?? '');

/** Drops files, and lines with all that is indented under them, for as long as `stillDiffers`. */
export async function minimise(files: Files, stillDiffers: (files: Files) => Promise<boolean>): Promise<Files> {
  const attempt = async (candidate: Files) => (await stillDiffers(candidate)) && Boolean((files = candidate));
  const indentOf = (line) => (line.trim() ? line.search(/\S/) + (/^\s*-( |$)/.test(line) ? 0.5 : 0) : Infinity);
  for (let before; before !== files;) {
    before = files;
    for (const path of Object.keys(files).reverse()) {
      const { [path]: text, ...others } = files;
      if (await attempt(others)) continue;
      let lines = text.split(/(?<=\n)/).filter(Boolean);
      for (let at = 0; at < lines.length; at++) {
        const endOf = (isNext) =>
          at + 1 + [...lines.slice(at + 1), null].findIndex((line) => line === null || isNext(line));
        const ends = [endOf((line) => indentOf(line) <= indentOf(lines[at]))];
        if (at === 0 || lines[at].startsWith('---')) ends.unshift(endOf((line) => line.startsWith('---')));
        for (const end of ends) {
          const shorter = lines.toSpliced(at, end - at);
          if (!(await attempt({ ...files, [path]: shorter.join('') }))) continue;
          lines = shorter;
          at--;
          break;
        }
      }
    }
  }
  return files;
}
