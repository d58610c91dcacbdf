// The entry of the bundle that bin.cjs loads for `kubeloom validate`.
import { runCommand } from './command.ts';
import { command } from './validate.ts';

void runCommand('validate', command, process.argv.slice(3)).then((code) => (process.exitCode = code));
