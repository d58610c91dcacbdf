import { basename, posix } from 'node:path';
import { type Mapping, type Node, textOf } from '../../yaml/node.ts';
import { type Decoded, decodeFile, integer, list, struct, text } from '../config/decode.ts';
import { selector } from '../config/settings.ts';
import { failure } from '../failure.ts';
import { setScalar, untyped } from '../fields/edit.ts';
import { cleanSteps, editAt, splitPath } from '../fields/path.ts';
import { forEach, type Resource } from '../resources/resource.ts';
import { selectTargets } from '../resources/select.ts';
import type { Scope } from '../scope.ts';
import { namespaceSetter } from './namespace.ts';

export const valueAddSettings = struct({
  value: text,
  targetFilePath: text,
  targets: list(struct({ selector, fieldPath: text, filePathPosition: integer })),
});
type Settings = Decoded<typeof valueAddSettings>;

const readTargets = (content: string | Uint8Array, name: string): Settings =>
  decodeFile(content, name, (root) => valueAddSettings(root, 'lenient', ''));

/** Sets fields to a value, by default the name of the kustomization's folder, or makes it one part of a path in them. */
export async function addValue({ resources, loader }: Scope, settings: Settings): Promise<void> {
  const value = settings.value?.trim() || basename(loader.root);
  const listed = settings.targetFilePath ? (await loader.read(settings.targetFilePath, readTargets)).targets : [];
  const targets = [...(settings.targets ?? []), ...(listed ?? [])];
  if (targets.length === 0) throw failure('at least one target is needed');
  for (const { selector: target, fieldPath, filePathPosition = 0 } of targets) {
    if (!fieldPath || filePathPosition < 0)
      throw failure('a target needs a fieldPath, and its filePathPosition cannot be negative');
    const steps = cleanSteps(splitPath(fieldPath, '/'));
    const change = (field: Node): Node =>
      setScalar(
        field,
        untyped(filePathPosition > 0 ? insertPart(textOf(field), Number(filePathPosition) - 1, value) : value),
      );
    const setField = (resource: Resource): void =>
      void (resource.node = editAt(resource.node, steps, change, untyped('')) as Mapping);
    forEach(
      target ? selectTargets(resources, target) : resources,
      fieldPath === 'metadata/namespace' ? namespaceSetter({ namespace: value, specs: [] }) : setField,
    );
  }
}

function insertPart(path: string, position: number, part: string): string {
  const parts = path.split('/').filter((piece) => piece !== '');
  return posix.join(path.startsWith('/') ? '/' : '', ...parts.toSpliced(position, 0, part));
}
