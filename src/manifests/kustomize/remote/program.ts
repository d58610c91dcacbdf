import { execFile, type ExecFileOptions } from 'node:child_process';
import { failure } from '../failure.ts';

/** Runs a program with no shell and gives what it printed. `task` completes "Could not ..." in the error. */
export function runProgram(task: string, file: string, args: string[], options: ExecFileOptions): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const child = execFile(
      file,
      args,
      { ...options, encoding: 'buffer', maxBuffer: 2 ** 28 },
      (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        let reason = stderr.toString().trim() || error.message;
        if (error.code === 'ENOENT') reason = `'${file}' is not installed, or not on the PATH`;
        else if (error.killed && options.timeout) reason = `${file} took more than ${options.timeout / 1000} s`;
        reject(failure(`Could not ${task}: ${reason}`));
      },
    );
    child.stdin?.end();
  });
}
