export type { Duration } from './api/duration.ts';
export { ApiError, ConfigError, KubeloomError, NoKindMatchError, TerminalError } from './api/errors.ts';
export { isAlreadyExists, isConflict, isNotFound } from './api/errors.ts';
export type { Kind, ObjectOf, Resource } from './api/kind.ts';
export type { Logger } from './api/logger.ts';
export type { Condition, Draft, KubeObject, ObjectKey, ObjectMeta, ObjectRef, Unstructured } from './api/object.ts';
export { defineResource } from './api/resource.ts';
export type { DefinedResource, NamespacedMeta, PrinterColumn, ResourceDefinition } from './api/resource.ts';
export type { ResourceNames, ValidationRule } from './api/resource.ts';
export { once } from './shared/once.ts';
export type { ApplyOptions, DeleteAllOptions, DeleteOptions, GetOptions, KubeClient } from './api/client.ts';
export type { JsonPatch, ListOptions, MergePatch, Page, PatchOptions, WriteOptions } from './api/client.ts';
export { retryOnConflict } from './api/client.ts';
export type { FieldSelector, LabelSelector } from './api/selector.ts';
export { defineIndex } from './api/cache.ts';
export type { Cache, CacheQuery, Index, MapperCache } from './api/cache.ts';
export type { BaseContext, Context, ControllerHandle, ManagerHandle, ReconcileResult } from './api/context.ts';
export type { EventType, SetupContext, StatusWriter } from './api/context.ts';
export type { ControllerOptions, KeyQueue } from './api/controller-options.ts';
export { controller } from './api/controller.ts';
export type { Controller, ControllerBuilder, Source } from './api/controller.ts';
export type { CacheOptions, ForOptions, OwnsOptions, WatchesOptions } from './api/declaration.ts';
export { controllerFactory, defineOperator } from './api/operator.ts';
export type { ControllerFactory, Operator } from './api/operator.ts';
export { allOf, annotationsChanged, anyOf, generationChanged, labelsChanged, type Predicate } from './api/predicate.ts';
export { exponentialBackoff, type RateLimiter, slowestOf, tokenBucket } from './api/rate-limiter.ts';
export type { Trigger, TriggerReason } from './api/trigger.ts';
export { allow, type Permission, type PermissionOptions, type PermissionTarget, type Verb } from './api/permission.ts';
export { conversionWebhook, mutatingWebhook, validatingWebhook } from './api/webhook.ts';
export type {
  AdmissionContext,
  AdmissionOptions,
  Admitted,
  Converter,
  MutationOptions,
  Webhook,
} from './api/webhook.ts';
export type { MetricsRegistry } from './api/metrics.ts';
export { isControlledBy } from './api/ownership.ts';
