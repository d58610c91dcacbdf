export type { Duration } from './api/duration.ts';
export { ApiError, ConfigError, KubeloomError, NoKindMatchError, TerminalError } from './api/errors.ts';
export { isAlreadyExists, isConflict, isNotFound } from './api/errors.ts';
export type { Kind, ObjectOf, Resource } from './api/kind.ts';
export type { Logger } from './api/logger.ts';
export type { Condition, Draft, KubeObject, ObjectKey, ObjectMeta, ObjectRef, Unstructured } from './api/object.ts';
export { defineResource } from './api/resource.ts';
export type { DefinedResource, NamespacedMeta, PrinterColumn, ResourceDefinition } from './api/resource.ts';
export type { ResourceNames, ValidationRule } from './api/resource.ts';
