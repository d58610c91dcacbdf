import { bundledTypes } from './bundled-types.ts';
import { kinds } from './generated/built-in.ts';
import type { GoTypes } from './go-types.ts';
import { isObject, own } from './json-value.ts';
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

export const bundledKind = (key: string): BuiltInKindData | undefined => own(kinds, key);

export const bundledCatalog = lazyCatalog(new Map(Object.entries(kinds)), (data) => builtInKind(data, bundledTypes));
