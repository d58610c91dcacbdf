// The entry of the bundle that bin.cjs loads for `kubeloom validate`, and for each thread that the command starts.
import { runCommand } from './command.ts';
import { command } from './validate.ts';

const args = process.argv.slice(3);
// A thread is marked by a NUL, which no command line can hold. Asking node:worker_threads would load all of streams.
if (args[0] === '\0') void import('./validate/threads.ts').then(({ serveJobs }) => serveJobs());
else void runCommand('validate', command, args).then((code) => (process.exitCode = code));
