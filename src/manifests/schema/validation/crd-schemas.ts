import { parseJson, stringifyJson } from '../../../client/json.ts';
import { customKind, type CustomKindData } from './custom-kind.ts';
import { isObject, type JsonObject } from './json-value.ts';
import { kindKey, lazyCatalog, type Catalog, type KindSchema } from './kind-schema.ts';
import { sharedCatalog } from './shared-catalog.ts';

export const isCrd = (value: unknown): value is JsonObject =>
  isObject(value) && value.kind === 'CustomResourceDefinition' && value.apiVersion === 'apiextensions.k8s.io/v1';

/** The versions that a CRD serves, by `kindKey`. Nothing for any other value. */
export function servedKinds(crd: unknown): [string, CustomKindData][] {
  if (!isCrd(crd) || !isObject(crd.spec)) return [];
  const { group, names, scope, versions } = crd.spec;
  const kind = isObject(names) ? names.kind : undefined;
  if (typeof group !== 'string' || typeof kind !== 'string' || !Array.isArray(versions)) return [];
  return versions.filter(isObject).flatMap(({ name, served, schema, subresources }) => {
    if (served !== true || typeof name !== 'string' || !isObject(schema) || !schema.openAPIV3Schema) return [];
    const data = { namespaced: scope !== 'Cluster', schema: schema.openAPIV3Schema, subresources };
    return [[kindKey(`${group}/${name}`, kind), data] as [string, CustomKindData]];
  });
}

/** Text crosses threads at the cost of a copy, and costs nothing more until an object of its kind turns up. */
export const encodeCustomKind = (data: CustomKindData): string => stringifyJson(data);

export const decodeCustomKind = (text: string): KindSchema => customKind(parseJson(text) as CustomKindData);

/** The kinds that the CRDs among some objects define. As when they are applied in order, the last one wins. */
export const catalogOf = (objects: readonly unknown[]): Catalog =>
  lazyCatalog(new Map(objects.flatMap(servedKinds)), customKind);

/** The same, for objects that one thread reads for all. */
export function sharedCatalogOf(
  source: string,
  version: string,
  read: () => unknown[] | Promise<unknown[]>,
): Promise<Catalog> {
  const load = async (): Promise<Map<string, string>> =>
    new Map((await read()).flatMap(servedKinds).map(([key, data]) => [key, encodeCustomKind(data)]));
  return sharedCatalog(source, version, load, (kinds) => lazyCatalog(kinds, decodeCustomKind));
}
