import type { parseArgs } from 'node:util';
import { KubeloomError, messageOf } from '../api/errors.ts';
import { writeDirectly } from './output.ts';

export interface Option {
  type: 'string' | 'boolean';
  short?: string;
  multiple?: boolean;
  default?: string | boolean | string[];
  /** What the help calls a string option's value, such as `FILE`. */
  value?: string;
  help: string;
}

type Options = Record<string, Option>;
export type Values<O extends Options> = ReturnType<typeof parseArgs<{ options: O }>>['values'];

export interface Command<O extends Options = Options> {
  /** What follows the command's name, such as `[DIR...]`. */
  operands: string;
  description: string;
  options: O;
  examples: readonly string[];
  /** The exit code for a wrong command line, where it is not 2. */
  usageExitCode?: number;
  /** Gives the exit code, or nothing for 0. A thrown error is printed, and exits with 1. */
  run(values: Values<O>, operands: string[]): Promise<number | void>;
}

/** A module in the command table exports this as `command`. */
export const defineCommand = <const O extends Options>(command: Command<O>): Command => command as Command;

/** Throw this when the command line is wrong. */
export const usageError = (message: string): KubeloomError => new KubeloomError('USAGE', message);

/** Lines up rows of a term and its explanation. */
export function columns(rows: readonly (readonly [string, string])[]): string {
  const width = Math.max(...rows.map(([term]) => term.length));
  return rows.map(([term, text]) => `  ${term.padEnd(width)}  ${text}`).join('\n');
}

const HELP: Option = { type: 'boolean', short: 'h', help: 'Show this help' };

function helpOf(name: string, command: Command): string {
  const options = Object.entries({ ...command.options, help: HELP }).map(([flag, option]): [string, string] => [
    `${option.short ? `-${option.short},` : '   '} --${flag}${option.type === 'string' ? ` ${option.value ?? 'VALUE'}` : ''}`,
    option.default ? `${option.help} (default: ${String(option.default)})` : option.help,
  ]);
  return [
    `Usage: kubeloom ${name} [OPTIONS] ${command.operands}`.trimEnd(),
    command.description,
    `Options:\n${columns(options)}`,
    `Examples:\n${command.examples.map((example) => `  ${example}`).join('\n')}\n`,
  ].join('\n\n');
}

/** As in kubectl and kustomize, a switch may be written `--flag=true` or `--flag=false`. */
function parse(args: string[], options: Options): { values: Values<Options>; positionals: string[] } {
  const spelt = args.flatMap((arg) => {
    const [, flag, value] = /^--([\w-]+)=(true|false)$/.exec(arg) ?? [];
    if (options[flag]?.type !== 'boolean') return [arg];
    return value === 'true' ? [`--${flag}`] : [];
  });
  try {
    // An import would load all that node:util offers lazily.
    return process.getBuiltinModule('node:util').parseArgs({ args: spelt, options, allowPositionals: true });
  } catch (error) {
    throw usageError(messageOf(error).replace(/\. To specify a positional.*/s, '.'));
  }
}

/** Runs a command, reports its failure and gives its exit code. */
export async function runCommand(name: string, command: Command, args: string[]): Promise<number> {
  try {
    const { values, positionals } = parse(args, { ...command.options, help: HELP });
    if (!values.help) return (await command.run(values, positionals)) ?? 0;
    writeDirectly(1, helpOf(name, command));
    return 0;
  } catch (error) {
    // An error with a code (ours, or the system's) explains itself. Any other is a bug, which its stack helps to find.
    const code = (error as { code?: unknown } | undefined)?.code;
    console.error(typeof code === 'string' ? `Error: ${messageOf(error)}` : error);
    if (code !== 'USAGE') return 1;
    console.error(`Run 'kubeloom ${name} --help' for usage.`);
    return command.usageExitCode ?? 2;
  }
}
