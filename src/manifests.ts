export { applyJsonPatch, createJsonPatch, type JsonPatchOperation } from './manifests/patch/json-patch.ts';
export { applyMergePatch, createMergePatch } from './manifests/patch/merge-patch.ts';
