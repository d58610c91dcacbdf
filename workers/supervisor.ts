// A process of its own that owns a scratch folder and the programs that run in it. Its parent's death, by any signal,
// closes the IPC channel; it then kills the programs and removes the folder.
import { spawn, type ChildProcess } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import type { SupervisorCommand, SupervisorReport } from '../src/shared/supervisor-messages.ts';

const OUTPUT_TAIL = 4000;

function supervise(folder: string): void {
  const running = new Map<number, { child: ChildProcess; exited: Promise<void> }>();
  // The callback swallows the error of a parent that has gone; 'disconnect' follows.
  const report = (message: SupervisorReport): void => void process.send!(message, () => {});

  function start({ id, file, args, env }: SupervisorCommand & { type: 'start' }): void {
    const child = spawn(file, args, { cwd: folder, env, stdio: ['ignore', 'pipe', 'pipe'], windowsHide: true });
    let output = '';
    const keep = (text: string): void => void (output = (output + text).slice(-OUTPUT_TAIL));
    for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', keep);
    child.on('error', (error) => keep(error.message));
    child.on('close', (code) => report({ type: 'exit', id, code, output }));
    const exited = new Promise<void>((resolve) => child.on('exit', () => resolve()).on('error', () => resolve()));
    running.set(id, { child, exited: exited.then(() => void running.delete(id)) });
  }

  async function cleanUp(): Promise<void> {
    for (const { child } of running.values()) child.kill('SIGKILL');
    await Promise.all([...running.values()].map(({ exited }) => exited));
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    process.exit();
  }

  // A parent that died while this file was loading has already disconnected.
  if (!process.connected) return;
  for (const event of ['disconnect', 'SIGINT', 'SIGTERM', 'SIGHUP']) process.on(event, () => void cleanUp());
  process.on('message', (command: SupervisorCommand) => {
    if (command.type === 'start') start(command);
    else running.get(command.id)?.child.kill(command.signal);
  });
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    report({ type: 'ready' });
  } catch (error) {
    report({ type: 'ready', failure: (error as Error).message });
  }
}

supervise(process.argv[2]);
