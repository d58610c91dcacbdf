import { isObject, textOf } from './json-value.ts';

/** The objects in a `List`, or undefined for anything else. Those in a list such as `PodList` may leave out their kind. */
export function listItems(value: unknown): unknown[] | undefined {
  if (!isObject(value) || !textOf(value.kind).endsWith('List') || !Array.isArray(value.items)) return undefined;
  const implied = { apiVersion: value.apiVersion, kind: textOf(value.kind).slice(0, -'List'.length) };
  return value.items.map((item: unknown) =>
    isObject(item) && !item.kind && !item.apiVersion ? { ...implied, ...item } : item,
  );
}

export const withoutLists = (values: readonly unknown[]): unknown[] =>
  values.flatMap((value) => listItems(value) ?? [value]);
