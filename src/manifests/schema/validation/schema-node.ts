import type { RE2JS } from 're2js';
import { messageOf } from '../../../api/errors.ts';
import { compileRe2 } from '../re2.ts';
import { formatNamed, type Format } from './formats.ts';
import { fieldsOf, isNumeric, isObject, itemsOf, own, textOf, type JsonObject } from './json-value.ts';

const bound = (value: unknown): number | undefined => (isNumeric(value) ? Number(value) : undefined);
const words = (value: unknown): string[] => itemsOf(value).filter((word) => typeof word === 'string');
const nodes = (value: unknown): SchemaNode[] => itemsOf(value).map((raw) => new SchemaNode(raw));

/**
 * One node of a CRD's schema. A large CRD has tens of thousands and an object meets a few dozen, so each is built when
 * a value first reaches it. A malformed keyword is ignored here: the CRD's own validation reports it.
 */
export class SchemaNode {
  /** Stands where the schema says nothing: any value passes, and no field is known. */
  static readonly none = new SchemaNode({ nullable: true });

  /** A JSON Schema type, `int-or-string`, or empty for any. */
  readonly type: string;
  readonly nullable: boolean;
  readonly default: unknown;
  readonly enum: unknown[];
  readonly format: Format | undefined;
  readonly pattern: string;
  readonly minimum: number | undefined;
  readonly maximum: number | undefined;
  readonly exclusiveMinimum: boolean;
  readonly exclusiveMaximum: boolean;
  readonly multipleOf: number | undefined;
  readonly minLength: number | undefined;
  readonly maxLength: number | undefined;
  readonly minItems: number | undefined;
  readonly maxItems: number | undefined;
  readonly minProperties: number | undefined;
  readonly maxProperties: number | undefined;
  readonly required: string[];
  /** `additionalProperties: false`. */
  readonly closed: boolean;
  readonly preservesUnknown: boolean;
  readonly embedded: boolean;
  /** The fields that identify an item of a map list, none for a set, and undefined where items may repeat. */
  readonly uniqueBy: string[] | undefined;
  readonly hasCel: boolean;
  readonly allOf: SchemaNode[];
  readonly anyOf: SchemaNode[];
  readonly oneOf: SchemaNode[];
  readonly not: SchemaNode | undefined;

  readonly #raw: JsonObject;
  readonly #properties: JsonObject;
  #fields: Map<string, SchemaNode> | undefined;
  #additional: SchemaNode | undefined;
  #items: SchemaNode | undefined;
  #defaulted: string[] | undefined;
  #regexp: RE2JS | string | undefined;

  constructor(schema: unknown) {
    const raw = (this.#raw = fieldsOf(schema));
    this.#properties = fieldsOf(raw.properties);
    this.type = raw['x-kubernetes-int-or-string'] === true ? 'int-or-string' : textOf(raw.type);
    this.nullable = raw.nullable === true;
    this.default = raw.default ?? undefined;
    this.enum = itemsOf(raw.enum);
    this.format = raw.format === undefined ? undefined : formatNamed(textOf(raw.format));
    this.pattern = textOf(raw.pattern);
    this.minimum = bound(raw.minimum);
    this.maximum = bound(raw.maximum);
    this.exclusiveMinimum = raw.exclusiveMinimum === true;
    this.exclusiveMaximum = raw.exclusiveMaximum === true;
    this.multipleOf = bound(raw.multipleOf);
    this.minLength = bound(raw.minLength);
    this.maxLength = bound(raw.maxLength);
    this.minItems = bound(raw.minItems);
    this.maxItems = bound(raw.maxItems);
    this.minProperties = bound(raw.minProperties);
    this.maxProperties = bound(raw.maxProperties);
    this.required = words(raw.required);
    this.closed = raw.additionalProperties === false;
    this.preservesUnknown = raw['x-kubernetes-preserve-unknown-fields'] === true;
    this.embedded = raw['x-kubernetes-embedded-resource'] === true;
    const listType = raw['x-kubernetes-list-type'];
    this.uniqueBy = listType === 'set' || listType === 'map' ? words(raw['x-kubernetes-list-map-keys']) : undefined;
    this.hasCel = itemsOf(raw['x-kubernetes-validations']).length > 0;
    this.allOf = nodes(raw.allOf);
    this.anyOf = nodes(raw.anyOf);
    this.oneOf = nodes(raw.oneOf);
    this.not = isObject(raw.not) ? new SchemaNode(raw.not) : undefined;
  }

  get fieldNames(): string[] {
    return Object.keys(this.#properties);
  }

  /** The declared fields that have a default. */
  get defaulted(): string[] {
    return (this.#defaulted ??= this.fieldNames.filter((name) => {
      const raw = this.#properties[name];
      return isObject(raw) && raw.default != null;
    }));
  }

  get items(): SchemaNode {
    return (this.#items ??= isObject(this.#raw.items) ? new SchemaNode(this.#raw.items) : SchemaNode.none);
  }

  /** The schema of a declared field. */
  property(name: string): SchemaNode | undefined {
    let node = this.#fields?.get(name);
    if (!node && own(this.#properties, name) !== undefined) {
      (this.#fields ??= new Map()).set(name, (node = new SchemaNode(this.#properties[name])));
    }
    return node;
  }

  /** The schema of a declared field, or else of a map's values; undefined for an unknown field. */
  field(name: string): SchemaNode | undefined {
    const declared = this.property(name);
    const { additionalProperties } = this.#raw;
    if (declared || additionalProperties == null) return declared;
    return (this.#additional ??= isObject(additionalProperties)
      ? new SchemaNode(additionalProperties)
      : SchemaNode.none);
  }

  /** The compiled `pattern`, or why it does not compile. */
  get regexp(): RE2JS | string {
    if (this.#regexp === undefined) {
      try {
        this.#regexp = compileRe2(this.pattern);
      } catch (error) {
        this.#regexp = messageOf(error);
      }
    }
    return this.#regexp;
  }
}
