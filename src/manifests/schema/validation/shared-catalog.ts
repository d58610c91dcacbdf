import { forgetOnce, once } from '../../../shared/once.ts';
import type { Catalog } from './kind-schema.ts';

/** Derived from published values alone, and gone when this thread lets go of them. */
const catalogs = new WeakMap<object, Catalog>();

/**
 * The schemas of one source, loaded on one thread of the pool for all of them. They are loaded again, and the old ones
 * freed, when `version` differs from the one that was published.
 */
export async function sharedCatalog<Data>(
  source: string,
  version: string,
  load: () => Promise<Data>,
  toCatalog: (data: Data) => Catalog,
): Promise<Catalog> {
  const name = `kubeloom:schemas:${source}`;
  const published = await once(`${name}@${version}`, async () => {
    const data = await load();
    // Only this thread gets here for this version, so it is the one that retires the last.
    const last = await once(name, () => version);
    if (last !== version) {
      forgetOnce(`${name}@${last}`);
      forgetOnce(name);
      await once(name, () => version);
    }
    return { data };
  });
  let catalog = catalogs.get(published);
  if (!catalog) catalogs.set(published, (catalog = toCatalog(published.data)));
  return catalog;
}
