import type { JsonObject } from './json-value.ts';
import type { Report } from './report.ts';

export interface KindSchema {
  /** The server has further rules for this kind, written in Go, that no schema describes. */
  readonly builtIn: boolean;
  /** Reports the object's problems, and gives it back pruned and defaulted as far as the schema says. */
  check(object: JsonObject, report: Report): JsonObject;
}

/** `apps/v1 Deployment`: how schemas are indexed. */
export const kindKey = (apiVersion: string, kind: string): string => `${apiVersion} ${kind}`;

/** Schemas by `kindKey`. */
export interface Catalog {
  keys(): Iterable<string>;
  get(key: string): KindSchema | undefined | Promise<KindSchema | undefined>;
}

/** Decodes each entry when it is first asked for. */
export function lazyCatalog<Entry>(entries: ReadonlyMap<string, Entry>, decode: (entry: Entry) => KindSchema): Catalog {
  const decoded = new Map<string, KindSchema>();
  return {
    keys: () => entries.keys(),
    get(key) {
      if (!decoded.has(key) && entries.has(key)) decoded.set(key, decode(entries.get(key)!));
      return decoded.get(key);
    },
  };
}
