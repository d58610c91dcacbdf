import { execFileSync, fork } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Bench } from '../harness/bench.ts';
import { buildScripts } from '../harness/toolchains.ts';
import type { Script } from './recording.ts';
import type { Command, Ready, Setup, State } from './server.ts';

export interface Replay extends Ready {
  kubeconfig: string;
  send(command: Command): Promise<State>;
  stop(): void;
}

/** rustls refuses a certificate that is its own authority, so there are two. */
function makeCertificates(dir: string): { ca: string; cert: string; key: string } {
  const request = (name: string, ...args: string[]): void => {
    const fixed = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'.split(' ');
    const files = ['-subj', `/CN=${name}`, '-keyout', `${name}.key`, '-out', `${name}.crt`];
    execFileSync('openssl', [...fixed, ...files, ...args], { cwd: dir, stdio: 'pipe' });
  };
  request('ca', '-addext', 'keyUsage=keyCertSign');
  const extensions = ['subjectAltName=IP:127.0.0.1', 'basicConstraints=CA:FALSE'].flatMap((text) => ['-addext', text]);
  request('server', '-CA', 'ca.crt', '-CAkey', 'ca.key', ...extensions);
  const read = (file: string): string => readFileSync(join(dir, file), 'utf8');
  return { ca: read('ca.crt'), cert: read('server.crt'), key: read('server.key') };
}

/** Starts a stand-in for the API server that plays generated history over TLS on loopback, in its own process. */
export async function startReplay(bench: Bench, ...scripts: Script[]): Promise<Replay> {
  const dir = bench.tempDir();
  const { ca, cert, key } = makeCertificates(dir);
  const child = fork(join(buildScripts(import.meta.dirname), 'server.js'), { execArgv: [] });
  const stop = (): void => void child.kill('SIGKILL');
  bench.defer(stop);
  const ask = <Answer>(message: Setup | Command): Promise<Answer> =>
    new Promise((resolve, reject) => {
      const exited = (): void => reject(new Error('The replay server has exited'));
      child.once('exit', exited).once('message', (answer) => {
        child.off('exit', exited);
        resolve(answer as Answer);
      });
      child.send(message, (error) => error && exited());
    });

  const ready = await ask<Ready>({ scripts, cert, key });
  const cluster = { server: `https://127.0.0.1:${ready.port}`, 'certificate-authority-data': btoa(ca) };
  const kubeconfig = join(dir, 'kubeconfig');
  writeFileSync(
    kubeconfig,
    JSON.stringify({
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'replay', cluster }],
      users: [{ name: 'replay', user: { token: 'replay' } }],
      contexts: [{ name: 'replay', context: { cluster: 'replay', user: 'replay', namespace: 'default' } }],
      'current-context': 'replay',
    }),
  );
  return { ...ready, kubeconfig, send: ask<State>, stop };
}
