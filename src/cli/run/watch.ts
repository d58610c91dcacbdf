import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { type FSWatcher, readdirSync, watch } from 'node:fs';
import { join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { shutdownSignal } from '../../main/manager/shutdown-signal.ts';

const SOURCE = /^[^.].*\.[cm]?[jt]sx?$/;
/** An editor saves in several steps, and a checkout changes many files. */
const SETTLE_MS = 100;
/** A reconciler that is being edited may well never return. */
const STOP_MS = 10_000;

/** Node's own recursive watch would also enter node_modules, and use up the system's watches there. */
function watchSources(folder: string, onEdit: (path: string) => void): FSWatcher[] {
  try {
    const folders = readdirSync(folder, { withFileTypes: true }).filter(
      (entry) => entry.isDirectory() && entry.name !== 'node_modules' && !entry.name.startsWith('.'),
    );
    const own = watch(folder, (_, name) => name && SOURCE.test(name) && onEdit(join(folder, name)));
    return [own, ...folders.flatMap(({ name }) => watchSources(join(folder, name), onEdit))];
  } catch (error) {
    if (['ENOENT', 'EACCES'].includes((error as NodeJS.ErrnoException).code ?? '')) return [];
    throw error;
  }
}

/** Aborts on SIGINT or SIGTERM, and in a child of `runOnEdits` when that lets go of it or dies. */
export function stopSignal(): AbortSignal {
  const signal = shutdownSignal();
  if (!process.send) return signal;
  const released = new AbortController();
  if (!process.connected) released.abort();
  process.once('disconnect', () => released.abort()).channel?.unref();
  return AbortSignal.any([signal, released.signal]);
}

/** In a child of `runOnEdits`: says that the CRDs are installed. */
export function tellWatcher(): void {
  if (process.connected) process.send?.('installed', () => {});
}

/** Closing the channel asks the operator to stop. Unlike a signal, it cannot count as a second Ctrl-C. */
async function stop(child: ChildProcess, exited: Promise<unknown>): Promise<void> {
  if (child.connected) child.disconnect();
  const timer = setTimeout(() => child.kill('SIGKILL'), STOP_MS);
  await exited.finally(() => clearTimeout(timer));
}

/**
 * Runs this command line with `args` in a child process, and again after each edit under `root`. Modules cannot be
 * unloaded, so only a new process sees all of an edit.
 */
export async function runOnEdits(
  root: string,
  args: string[],
  signal: AbortSignal,
  onInstalled: () => unknown,
): Promise<void> {
  const aborted = once(signal, 'abort').then(() => undefined);
  while (!signal.aborted) {
    let watchers: FSWatcher[] = [];
    const edited = new Promise<string>((resolve) => (watchers = watchSources(root, resolve)));
    const child = fork(process.argv[1], args, { stdio: 'inherit' }).on('message', onInstalled);
    const exited = once(child, 'exit');
    const stopped = exited.then(() => true as const);
    if ((await Promise.race([edited, aborted, stopped])) === true && !signal.aborted) {
      console.error('The operator has stopped. Waiting for an edit.');
    }
    const path = await Promise.race([edited, aborted]);
    for (const watcher of watchers) watcher.close();
    if (path) console.error(`${relative(root, path)} changed. Restarting.`);
    await Promise.all([stop(child, exited), sleep(SETTLE_MS)]);
  }
}
