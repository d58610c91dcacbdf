import { failure } from '../failure.ts';
import { readJsonOrYaml } from './decode.ts';
import { EMPTY_CONFIG, type FieldConfig, FieldSpec, mergeConfigs, type NameReference } from './field-specs.ts';

type Properties = Record<string, Record<string, unknown> | null>;

/** References can make a small file stand for any number of fields. */
const MAX_FIELDS = 1_000_000;

/** Reads a file listed under `crds`: OpenAPI definitions by type name, whose extensions mark the fields to change. */
export function readCrdConfig(content: string | Uint8Array, name: string): FieldConfig {
  const types = new Map<string, Properties>();
  for (const [type, definition] of Object.entries(readJsonOrYaml(content, name))) {
    if (typeof definition !== 'object' || Array.isArray(definition)) {
      throw failure(
        `${name} must map type names to OpenAPI definitions; a CustomResourceDefinition belongs under resources`,
      );
    }
    const schema = Object.entries(definition ?? {}).find(([key]) => key.toLowerCase() === 'schema')?.[1] as
      | { properties?: Properties }
      | undefined;
    types.set(type, schema?.properties ?? {});
  }

  const found = {
    commonAnnotations: [] as FieldSpec[],
    commonLabels: [] as FieldSpec[],
    namePrefix: [] as FieldSpec[],
    nameReference: [] as NameReference[],
  };
  let fields = 0;
  const collect = (kind: string, trail: string[], prefix: string): void => {
    for (const [key, property] of Object.entries(types.get(trail.at(-1)!) ?? {})) {
      if (++fields > MAX_FIELDS) throw failure(`${name} describes more than ${MAX_FIELDS} fields`);
      const textAt = (extension: string): string | undefined =>
        typeof property?.[extension] === 'string' ? property[extension] : undefined;
      const path = prefix + key;
      if (textAt('x-kubernetes-annotation') !== undefined) found.commonAnnotations.push(new FieldSpec({ kind }, path));
      if (textAt('x-kubernetes-label-selector') !== undefined) found.commonLabels.push(new FieldSpec({ kind }, path));
      if (textAt('x-kubernetes-identity') !== undefined) found.namePrefix.push(new FieldSpec({ kind }, path));
      const version = textAt('x-kubernetes-object-ref-api-version');
      const target = textAt('x-kubernetes-object-ref-kind');
      if (version !== undefined && target !== undefined) {
        const referrer = new FieldSpec({ kind }, `${path}/${textAt('x-kubernetes-object-ref-name-key') ?? 'name'}`);
        found.nameReference.push({ group: '', version, kind: target, referrers: [referrer] });
      }
      const reference = textAt('$ref');
      if (reference === undefined) continue;
      if (trail.includes(reference) || trail.length > 100)
        throw failure(`${name}: the type ${reference} contains itself or is nested too deeply`);
      collect(kind, [...trail, reference], `${path}/`);
    }
  };
  for (const [type, properties] of types) {
    if (['apiVersion', 'kind', 'metadata'].every((key) => Object.hasOwn(properties, key)))
      collect(type.split('.').at(-1)!, [type], '');
  }
  return mergeConfigs(EMPTY_CONFIG, { ...EMPTY_CONFIG, ...found });
}
