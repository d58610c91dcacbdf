import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { ConfigError } from '../api/errors.ts';
import { isDnsSubdomain, isKubernetesGroup, isLetterLabel } from '../api/names.ts';
import { defineCommand, usageError } from './command.ts';
import { projectFiles } from './init/template.ts';
import { packSelf } from './init/vendor.ts';

const isShortName = (name: string): boolean => isLetterLabel(name) && name.length <= 40;

function pluralOf(kind: string): string {
  const word = kind.toLowerCase();
  if (/[^aeiou]y$/.test(word)) return `${word.slice(0, -1)}ies`;
  return /(s|x|z|ch|sh)$/.test(word) ? `${word}es` : `${word}s`;
}

export const command = defineCommand({
  operands: 'NAME',
  description: `Makes an operator project in the folder NAME: a resource, a controller, a test, a Dockerfile and a README.
It overwrites nothing.`,
  options: {
    group: { type: 'string', value: 'DOMAIN', default: 'example.com', help: "The resource's API group" },
    kind: { type: 'string', value: 'KIND', default: 'Greeting', help: "The resource's kind" },
    plural: { type: 'string', value: 'NAME', help: "The kind's plural, if the English rule gets it wrong" },
  },
  examples: ['kubeloom init my-operator', 'kubeloom init backup-operator --group acme.dev --kind Backup'],
  async run({ group, kind, plural = pluralOf(kind) }, operands) {
    if (operands.length !== 1) throw usageError('Name one folder for the project.');
    const [folder] = operands;
    const name = basename(resolve(folder));
    const lowerCase = 'at most 40 lower-case letters, digits and hyphens, starting with a letter';
    if (!isShortName(name)) throw usageError(`'${name}' also names Kubernetes objects, so it must be ${lowerCase}.`);
    if (name === 'kubeloom') throw usageError('A project that depends on kubeloom needs another name.');
    if (!isDnsSubdomain(group) || !group.includes('.') || isKubernetesGroup(group))
      throw usageError('--group must be a lower-case domain of your own, such as example.com.');
    if (!/^[A-Z][A-Za-z0-9]{0,36}$/.test(kind) || kind === 'ConfigMap')
      throw usageError('--kind must be a new name that starts with a capital, such as Backup.');
    if (!isShortName(plural)) throw usageError(`--plural must be ${lowerCase}.`);

    const { fileName, archive, versions } = await packSelf();
    const vendored = `vendor/${fileName}`;
    const files = Object.entries({
      ...projectFiles({ name, group, kind, plural, vendored, versions }),
      [vendored]: archive,
    });
    const existing = files.map(([path]) => join(folder, path)).filter((path) => existsSync(path));
    if (existing.length > 0)
      throw new ConfigError(`Nothing was written, because these already exist: ${existing.join(', ')}`);
    for (const [path, content] of files) {
      await mkdir(dirname(join(folder, path)), { recursive: true });
      await writeFile(join(folder, path), content, { flag: 'wx' });
    }
    console.log(`Made ${name} in ${resolve(folder)}. In that folder:

  npm install
  npm test       # against a local control plane
  npm run dev    # runs the operator on one, and reloads it on edits`);
  },
});
