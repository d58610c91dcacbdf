// One replica. A number on stdin freezes the main thread for that many milliseconds.
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { Manager, shutdownSignal } from 'kubeloom/manager';
import { note, settings } from './self.ts';

// Not a static import, which would be bundled: the workers load the operator's module without this one.
const { default: operator }: typeof import('./operator.ts') = await import(
  new URL('operator.js', import.meta.url).href
);

(process.stdin as Socket)
  .on('data', (line) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Number(String(line))))
  .on('end', () => process.kill(process.pid, 'SIGKILL'))
  .unref();

const manager = new Manager(operator, settings.manager);
if (settings.leaderRunnable) {
  await manager.add({
    name: 'leader',
    async run(signal) {
      note({ type: 'leading' });
      if (!signal.aborted) await once(signal, 'abort');
      note({ type: 'stepped-down' });
    },
  });
}
manager.ready.then(
  () => note({ type: 'ready' }),
  () => {},
);
await manager.run(shutdownSignal());
