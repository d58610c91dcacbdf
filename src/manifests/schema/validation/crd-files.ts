import { existsSync, readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { ConfigError } from '../../../api/errors.ts';
import { readYaml } from '../../yaml/read.ts';
import { sharedCatalogOf } from './crd-schemas.ts';
import type { Catalog } from './kind-schema.ts';
import { withoutLists } from './lists.ts';
import { manifestFilesAt } from './manifest-files.ts';

/** The kinds that the CRDs in a file or folder define. They are read again when a file changes, comes or goes. */
export async function crdFiles(path: string): Promise<Catalog> {
  if (!existsSync(path)) throw new ConfigError(`There is no file or folder ${path} to read CRDs from`);
  const files = manifestFilesAt(path);
  const version = process.getBuiltinModule('node:crypto').createHash('sha256');
  for (const file of files) {
    const { ino, size, ctimeNs } = statSync(file, { bigint: true });
    version.update(`${ino} ${size} ${ctimeNs} ${file}\0`);
  }
  const catalog = await sharedCatalogOf(`crds ${resolve(path)}`, version.digest('hex'), () =>
    files.flatMap((file) => withoutLists(readYaml(readFileSync(file), file).map(({ value }) => value))),
  );
  const [first] = catalog.keys();
  if (!first) throw new ConfigError(`${path} holds no CustomResourceDefinition that serves a version`);
  return catalog;
}
