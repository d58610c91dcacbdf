import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ConfigError, messageOf } from '../api/errors.ts';
import { operatorResources } from '../api/operator-resources.ts';
import { isOperator, type Operator } from '../api/operator.ts';
import type { DefinedResource } from '../api/resource.ts';
import { importModule } from '../shared/operator-module.ts';
import { usageError } from './command.ts';

/** The real path of the one operand of `run` and `generate`. */
export function operatorPath(operands: string[]): string {
  if (operands.length !== 1) throw usageError("Name the operator's module, such as src/operator.ts.");
  if (!existsSync(operands[0])) throw usageError(`There is no file ${operands[0]}.`);
  return realpathSync(operands[0]);
}

/** The nearest folder above `path` with a package.json. */
export function projectOf(path: string): string | undefined {
  const folder = dirname(path);
  if (folder === path) return undefined;
  return existsSync(join(folder, 'package.json')) ? folder : projectOf(folder);
}

/** The package.json that governs `path`. */
export function packageOf(path: string): { name?: string; version?: string; type?: string } {
  const project = projectOf(path);
  return project ? (JSON.parse(new TextDecoder().decode(readFileSync(join(project, 'package.json')))) as object) : {};
}

export async function loadOperator(
  path: string,
): Promise<{ operator: Operator; resources: () => DefinedResource<unknown>[] }> {
  const exports = await importModule(pathToFileURL(path).href).catch((cause: unknown) => {
    if (!/\.[jt]s$/.test(path) || packageOf(path).type === 'module') throw cause;
    throw new ConfigError(
      `${path} must be an ES module: set "type": "module" in package.json. Loading it gave: ${messageOf(cause)}`,
      { cause },
    );
  });
  const operators = isOperator(exports.default) ? [exports.default] : Object.values(exports).filter(isOperator);
  if (operators.length !== 1) {
    throw new ConfigError(`${path} must have the result of defineOperator as its default export, or export only one`);
  }
  const [operator] = operators;
  return { operator, resources: () => operatorResources(operator, Object.values(exports)) };
}

/** The user's module may have left a timer or a socket, which would keep a finished command from exiting. */
export function exitSoon(): void {
  setTimeout(() => process.exit(), 1000).unref();
}
