import { bundledTypes } from './bundled-types.ts';
import { kinds } from './generated/built-in.ts';
import type { GoTypes } from './go-types.ts';
import { isObject } from './json-value.ts';
import { lazyCatalog, type KindSchema } from './kind-schema.ts';
import { checkRootMetadata, type MetadataRules } from './metadata.ts';

export interface BuiltInKindData extends MetadataRules {
  /** The name of its struct. */
  type: string;
}

export function builtInKind(data: BuiltInKindData, types: GoTypes): KindSchema {
  const check = types.check(data.type);
  return {
    builtIn: true,
    check(object, report) {
      check(object, report, true);
      if (object.metadata == null || isObject(object.metadata)) checkRootMetadata(object.metadata, data, report);
      return object;
    },
  };
}

const BUNDLED_KINDS: ReadonlyMap<string, BuiltInKindData> = new Map(Object.entries(kinds));

export const bundledKind = (key: string): BuiltInKindData | undefined => BUNDLED_KINDS.get(key);

export const bundledCatalog = lazyCatalog(BUNDLED_KINDS, (data) => builtInKind(data, bundledTypes));
