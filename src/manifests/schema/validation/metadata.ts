// The rules for object metadata. A field of the wrong type is skipped here, since decoding has reported it.
import { bundledTypes } from './bundled-types.ts';
import { identity } from './common-checks.ts';
import { fieldsOf, isNumeric, isObject, itemsOf, own, textOf, type JsonObject } from './json-value.ts';
import type { FieldPath, Report } from './report.ts';

export interface MetadataRules {
  namespaced: boolean;
  /** Absent for kinds that are requests and need no name, such as TokenReview. */
  name?: keyof typeof NAMES;
  maxName?: number;
  /** The server makes up a name for an object that has none. */
  optionalName?: boolean;
}

const NAMES = {
  subdomain: {
    pattern: /^(?![.-])(?!.*(\.[.-]|-\.))[a-z\d.-]+(?<![.-])$/,
    rule: "lower-case letters, digits, '-' and '.', with a letter or digit at both ends of each part",
  },
  label: {
    pattern: /^(?!-)[a-z\d-]+(?<!-)$/,
    rule: "lower-case letters, digits and '-', with a letter or digit at both ends",
  },
  letterLabel: {
    pattern: /^[a-z][a-z\d-]*(?<!-)$/,
    rule: "lower-case letters, digits and '-', starting with a letter and not ending with '-'",
  },
  segment: { pattern: /^(?!\.\.?$)[^/%]+$/, rule: "a name other than '.' and '..', without '/' or '%'" },
};

const WORD = /^(?![_.-])[\w.-]{1,63}(?<![_.-])$/;
const WORD_RULE = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at both ends";
const KEY_RULE = `${WORD_RULE}, after an optional DNS subdomain and '/'`;
const MAX_ANNOTATION_BYTES = 256 * 1024;

const entriesOf = (value: unknown): [string, unknown][] => (isObject(value) ? Object.entries(value) : []);

function isQualifiedName(key: string): boolean {
  const slash = key.indexOf('/');
  if (slash >= 0 && (slash > 253 || !NAMES.subdomain.pattern.test(key.slice(0, slash)))) return false;
  return WORD.test(key.slice(slash + 1));
}

function checkName(name: string, form: keyof typeof NAMES, max: number, keys: FieldPath, report: Report): boolean {
  const problem = name.length > max ? `at most ${max} characters` : !NAMES[form].pattern.test(name) && NAMES[form].rule;
  if (problem) report.add('METADATA', `must be ${problem}`, keys);
  return !problem;
}

/** The server drops an exact repeat from the owners of an object, but not from those of an embedded one. */
function checkOwners(owners: unknown[], embedded: boolean, report: Report): void {
  const controllers = new Set<unknown>();
  for (const [index, entry] of owners.entries()) {
    const owner = fieldsOf(entry);
    const at = ['metadata', 'ownerReferences', index];
    for (const field of ['apiVersion', 'kind', 'name', 'uid']) {
      if ((owner[field] ?? '') === '') report.add('REQUIRED', 'is required', [...at, field]);
    }
    const apiVersion = textOf(owner.apiVersion);
    if (apiVersion && !/^([^/]*\/)?[^/]+$/.test(apiVersion)) {
      report.add('METADATA', 'must be a version, or a group and a version', [...at, 'apiVersion']);
    }
    if (/^\/?v1$/.test(apiVersion) && owner.kind === 'Event') report.add('METADATA', 'cannot be an Event', at);
    if (owner.controller !== true) continue;
    if (controllers.add(embedded ? index : identity(owner, report)).size > 1)
      report.add('METADATA', 'is a second controller', at);
  }
}

function checkCommon(metadata: JsonObject, report: Report): void {
  const fail = (message: string, ...keys: FieldPath): void => report.add('METADATA', message, ['metadata', ...keys]);
  for (const [key, value] of entriesOf(metadata.labels)) {
    if (!isQualifiedName(key)) fail(`must have a key of ${KEY_RULE}`, 'labels', key);
    if (textOf(value) && !WORD.test(textOf(value))) fail(`must be ${WORD_RULE}`, 'labels', key);
  }
  let bytes = 0;
  for (const [key, value] of entriesOf(metadata.annotations)) {
    if (!isQualifiedName(key.toLowerCase())) fail(`must have a key of ${KEY_RULE}`, 'annotations', key);
    bytes += Buffer.byteLength(key) + Buffer.byteLength(textOf(value));
  }
  if (bytes > MAX_ANNOTATION_BYTES) fail(`must total at most ${MAX_ANNOTATION_BYTES} bytes`, 'annotations');
  const finalizers = itemsOf(metadata.finalizers);
  for (const [index, name] of finalizers.entries()) {
    if (!isQualifiedName(textOf(name))) fail(`must be ${KEY_RULE}`, 'finalizers', index);
  }
  if (finalizers.includes('orphan') && finalizers.includes('foregroundDeletion')) {
    fail('cannot hold both orphan and foregroundDeletion', 'finalizers');
  }
}

/** Checks the metadata of an object that is being created, and gives it back with the name that it would get. */
export function checkRootMetadata(value: unknown, rules: MetadataRules, report: Report): JsonObject {
  const metadata = fieldsOf(value);
  const { name: form, maxName = Infinity } = rules;
  if (!form) return metadata;
  const prefix = textOf(metadata.generateName);
  const name = textOf(metadata.name) || (prefix && `${prefix.slice(0, 58)}xxxxx`);
  // The server judges a prefix with its closing dash, and the character before that, replaced by a letter.
  const masked = form === 'segment' ? `${prefix}a` : prefix.replace(/[^/%]-$/, 'a');
  if (!prefix || checkName(masked, form, maxName, ['metadata', 'generateName'], report)) {
    if (name) checkName(name, form, maxName, ['metadata', 'name'], report);
    else if ((metadata.name ?? '') === '' && !rules.optionalName)
      report.add('REQUIRED', 'is required', ['metadata', 'name']);
  }
  // The server clears the namespace of a cluster-scoped object, and clients fill in a missing one.
  const namespace = rules.namespaced && textOf(metadata.namespace);
  if (namespace) checkName(namespace, 'label', 63, ['metadata', 'namespace'], report);
  checkCommon(metadata, report);
  checkOwners(itemsOf(metadata.ownerReferences), false, report);
  return prefix ? { ...metadata, name } : metadata;
}

/** Checks an object that its schema marks with `x-kubernetes-embedded-resource`. It needs no name. */
export function checkEmbeddedResource(object: JsonObject, report: Report): void {
  for (const field of ['apiVersion', 'kind']) {
    const value = object[field];
    report.enter(field);
    if (value === undefined || value === '') report.add('REQUIRED', 'is required');
    else if (field === 'kind') checkName(textOf(value).toLowerCase(), 'letterLabel', 63, [], report);
    else if (textOf(value).split('/').length > 2) report.add('METADATA', 'must be a version, or a group and a version');
    report.leave();
  }
  const metadata = fieldsOf(object.metadata);
  const { name, generateName, namespace, generation, managedFields } = metadata;
  if (textOf(name)) checkName(textOf(name), 'segment', Infinity, ['metadata', 'name'], report);
  if (textOf(generateName))
    checkName(`${textOf(generateName)}a`, 'segment', Infinity, ['metadata', 'generateName'], report);
  if (textOf(namespace)) checkName(textOf(namespace), 'label', 63, ['metadata', 'namespace'], report);
  if (isNumeric(generation) && generation < 0) report.add('BOUNDS', 'must be at least 0', ['metadata', 'generation']);
  for (const [index, entry] of itemsOf(managedFields).entries()) {
    const { operation, fieldsType } = fieldsOf(entry);
    if ((operation !== 'Apply' && operation !== 'Update') || (fieldsType && fieldsType !== 'FieldsV1')) {
      report.add('METADATA', 'must be an Apply or Update of FieldsV1', ['metadata', 'managedFields', index]);
    }
  }
  checkCommon(metadata, report);
  checkOwners(itemsOf(metadata.ownerReferences), true, report);
}

/** A field after its trip through the Go struct; undefined if the struct leaves it out. */
function decodedField(type: string, key: string, value: unknown): unknown {
  if (value == null || value === '' || (value === 0 && key === 'generation')) return undefined;
  if (type === 'time' && typeof value === 'string') {
    const time = new Date(value.replace(/[.,]\d+/, '').replace(/T(?=\d:)/, 'T0')).toJSON() as string | null;
    return time?.replace('.000', '') ?? value;
  }
  if (typeof value !== 'object') return value;
  const entries = Object.entries(value);
  if (entries.length === 0) return undefined;
  if (type === '{}string' && isObject(value))
    return Object.fromEntries(entries.map(([name, item]) => [name, item ?? '']));
  return type.startsWith('[]meta') && Array.isArray(value)
    ? value.map((item) => decodedStruct(type.slice(2), item))
    : value;
}

function decodedStruct(name: string, value: unknown): JsonObject {
  const { fields } = bundledTypes.struct(name)!;
  const result: JsonObject = {};
  for (const [key, given] of entriesOf(value)) {
    const type = own(fields, key);
    const field = type && decodedField(type, key, given);
    if (field !== undefined) result[key] = field;
  }
  return result;
}

/** Checks the types of a custom resource's metadata, and gives it back without unknown and empty fields. */
export function decodeMetadata(value: unknown, report: Report): JsonObject {
  if (value !== null) bundledTypes.check('meta.v1.ObjectMeta')(value, report, false);
  return decodedStruct('meta.v1.ObjectMeta', value);
}
