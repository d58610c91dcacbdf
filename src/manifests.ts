export { applyJsonPatch, createJsonPatch, type JsonPatchOperation } from './manifests/patch/json-patch.ts';
export { applyMergePatch, createMergePatch } from './manifests/patch/merge-patch.ts';
export { type CrdManifest, type CrdOptions, customResourceDefinition } from './manifests/schema/crd/definition.ts';
export { applyStrategicMergePatch } from './manifests/patch/strategic-apply.ts';
export { createStrategicMergePatch } from './manifests/patch/strategic-create.ts';
export { validate, type ValidateOptions, type ValidationResult } from './manifests/schema/validation/validate.ts';
export type { Finding, Unchecked } from './manifests/schema/validation/validator.ts';
