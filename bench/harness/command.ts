import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { buffer, text } from 'node:stream/consumers';

export interface Timed {
  /** Seconds, seconds and MiB, for the whole process and the children that it waited for. */
  sample: { wall: number; cpu: number; memory: number };
  stdout: Buffer;
  stderr: string;
  status: number;
}

interface CommandOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  /** Otherwise an exit status other than 0 throws. */
  mayFail?: boolean;
}

/** Node reads the file that NODE_EXTRA_CA_CERTS names at every start, which no other side would pay for. */
export const timedEnvironment = (env?: NodeJS.ProcessEnv): NodeJS.ProcessEnv => ({
  ...process.env,
  NODE_EXTRA_CA_CERTS: undefined,
  ...env,
});

const MARK = '\nkubeloom-bench-usage';

/** Runs a command to its end. Node cannot read a child's resource usage, so GNU time does; its CPU clock ticks in 10 ms. */
export async function timeCommand(command: string[], { cwd, env, mayFail }: CommandOptions = {}): Promise<Timed> {
  const start = performance.now();
  const child = spawn('time', ['-q', '-f', `${MARK} %U %S %M`, ...command], {
    cwd,
    env: timedEnvironment(env),
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const exit = once(child, 'exit').then(
    ([status]) => ({ status: status as number, wall: (performance.now() - start) / 1000 }),
    (cause: unknown) => Promise.reject(new Error('The benchmarks need GNU time (the package "time")', { cause })),
  );
  const [{ status, wall }, stdout, errors] = await Promise.all([exit, buffer(child.stdout), text(child.stderr)]);
  const [stderr, usage] = errors.split(`${MARK} `);
  if (usage === undefined || (status !== 0 && !mayFail)) {
    throw new Error(`${command.slice(0, 6).join(' ')} exited with ${status}:\n${stderr.slice(-4000)}`);
  }
  const [user, system, kibibytes] = usage.split(' ').map(Number);
  return { sample: { wall, cpu: user + system, memory: kibibytes / 1024 }, stdout, stderr, status };
}
