import { execFile } from 'node:child_process';
import { join } from 'node:path';

export const CLI = join(import.meta.dirname, '../../dist/src/cli/bin.cjs');

/** Runs a program to its end, whatever its exit code. */
export function runProgram(file: string, args: string[], { input = '', ...options }: any = {}) {
  return new Promise<{ code: number | null; stdout: string; stderr: string }>((resolve) => {
    const child = execFile(file, args, { maxBuffer: 2 ** 30, ...options }, (_, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout: String(stdout), stderr: String(stderr) }),
    );
    child.stdin!.on('error', () => {}).end(input);
  });
}

/** Runs the built command line. `options` are those of `execFile`, and `input`. */
export const kubeloom = (args: string[], options?: any) => runProgram(process.execPath, [CLI, ...args], options);
