// kustomize keeps what it knows about an object in the object's own annotations. Here that is held beside the object,
// and is written into it only for an edit that could see or disturb it.

const INTERNAL = 'internal.config.kubernetes.io/';

export const ORIGIN = 'config.kubernetes.io/origin';
export const TRANSFORMATIONS = 'alpha.config.kubernetes.io/transformations';
export const PREVIOUS_NAMES = `${INTERNAL}previousNames`;
export const PREVIOUS_NAMESPACES = `${INTERNAL}previousNamespaces`;
export const PREVIOUS_KINDS = `${INTERNAL}previousKinds`;
export const PREFIXES = `${INTERNAL}prefixes`;
export const SUFFIXES = `${INTERNAL}suffixes`;
export const BEHAVIOR = `${INTERNAL}generatorBehavior`;
export const NEEDS_HASH = `${INTERNAL}needsHashSuffix`;
export const HELM_GENERATED = `${INTERNAL}helm-generated`;
export const ALLOW_NAME_CHANGE = `${INTERNAL}allowNameChange`;
export const ALLOW_KIND_CHANGE = `${INTERNAL}allowKindChange`;

const NOTES = new Set([
  ORIGIN,
  TRANSFORMATIONS,
  PREVIOUS_NAMES,
  PREVIOUS_NAMESPACES,
  PREVIOUS_KINDS,
  PREFIXES,
  SUFFIXES,
  BEHAVIOR,
  NEEDS_HASH,
  HELM_GENERATED,
  ALLOW_NAME_CHANGE,
  ALLOW_KIND_CHANGE,
  ...['refBy', 'path', 'index', 'seqindent', 'id', 'annotations-migration-resource-id'].map((name) => INTERNAL + name),
  'config.kubernetes.io/path',
  'config.kubernetes.io/index',
  'config.k8s.io/id',
]);

/** Whether an annotation is bookkeeping, and so is left out of the output. */
export const isNote = (key: string): boolean => NOTES.has(key);

/** Whether a JSON patch is unable to change an annotation. */
export const isProtected = (key: string): boolean =>
  key.startsWith(INTERNAL) || (isNote(key) && key !== ORIGIN && key !== TRANSFORMATIONS);
