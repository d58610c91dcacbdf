// kubeloom's side of `admit`. Its arguments are a port and a folder of certificates.
import type { Operator } from 'kubeloom';
import { Manager } from 'kubeloom/manager';
import { report } from '../../operators/protocol.ts';

const [port, certDir] = process.argv.slice(2);
const { default: operator } = (await import(new URL('operator.js', import.meta.url).href)) as {
  default: Operator<unknown>;
};
const manager = new Manager(operator, { webhooks: { host: '127.0.0.1', port: Number(port), certDir } });
const stop = new AbortController();
process.stdin.resume().on('end', () => stop.abort());
await Promise.all([manager.run(stop.signal), manager.ready.then(() => report({ phase: 'ready' }))]);
