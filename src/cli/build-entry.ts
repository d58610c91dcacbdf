// The entry of the bundle that bin.cjs loads for `kubeloom build`.
import { command } from './build.ts';
import { runCommand } from './command.ts';

void runCommand('build', command, process.argv.slice(3)).then((code) => (process.exitCode = code));
