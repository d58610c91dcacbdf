import { readFileSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ConfigError } from '../../../api/errors.ts';
import { readYaml } from '../../yaml/read.ts';
import { sharedCatalogOf } from './crd-schemas.ts';
import type { Catalog } from './kind-schema.ts';
import { isManifestFile, walkFolders } from './manifest-files.ts';
import { withoutLists } from './validator.ts';

/** The kinds that the CRDs in a file or folder define. They are read again when a file changes, comes or goes. */
export async function crdFiles(path: string): Promise<Catalog> {
  const given = statSync(path, { throwIfNoEntry: false });
  if (!given) throw new ConfigError(`There is no file or folder ${path} to read CRDs from`);
  const files = given.isDirectory()
    ? [...walkFolders(path)].flatMap((folder) =>
        folder.files.filter(isManifestFile).map((name) => join(folder.path, name)),
      )
    : [path];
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
