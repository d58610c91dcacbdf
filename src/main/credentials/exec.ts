import { isatty } from 'node:tty';
import type { Identity } from './profile.ts';

export interface ExecConfig {
  apiVersion?: string;
  command?: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  provideClusterInfo?: boolean;
  interactiveMode?: string;
}

interface ExecCredential {
  apiVersion?: string;
  kind?: string;
  status?: { token?: string; clientCertificateData?: string; clientKeyData?: string; expirationTimestamp?: string };
}

const API_VERSIONS = ['client.authentication.k8s.io/v1', 'client.authentication.k8s.io/v1beta1'];
/** Long enough for a login in a browser. */
const TIMEOUT_MS = 300_000;
const MAX_OUTPUT_BYTES = 2 ** 20;

/** Runs a credential plugin by kubectl's protocol. `cluster` is what `provideClusterInfo` passes on. */
export async function runExecPlugin(exec: ExecConfig, cluster: object, timeout = TIMEOUT_MS): Promise<Identity> {
  const { apiVersion = '', command, interactiveMode = 'IfAvailable' } = exec;
  if (!command) throw new Error('exec has no command');
  const fault = (what: string): Error => new Error(`the exec plugin ${command} ${what}`);
  if (!API_VERSIONS.includes(apiVersion)) throw fault(`needs the apiVersion ${API_VERSIONS.join(' or ')}`);
  if (!['Never', 'IfAvailable', 'Always'].includes(interactiveMode)) {
    throw fault(`has the unknown interactiveMode '${interactiveMode}'`);
  }
  const interactive = interactiveMode !== 'Never' && isatty(0);
  if (interactiveMode === 'Always' && !interactive) throw fault('has interactiveMode Always, but there is no terminal');

  const spec = { interactive, cluster: exec.provideClusterInfo ? cluster : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: 'ExecCredential', spec }),
  };
  const { spawn } = await import('node:child_process');
  const output = await new Promise<string>((resolve, reject) => {
    // Its prompts and complaints go to our standard error, as with kubectl, and never into an error of ours.
    const child = spawn(command, exec.args ?? [], {
      env,
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    });
    const fail = (what: string): void => {
      clearTimeout(timer);
      child.kill('SIGKILL');
      child.stdout.destroy();
      reject(fault(what));
    };
    const timer = setTimeout(fail, timeout, `did not finish within ${timeout} ms`);
    let text = '';
    child.stdout.setEncoding('utf8').on('data', (chunk: string) => {
      text += chunk;
      if (text.length > MAX_OUTPUT_BYTES) fail('printed more than 1 MiB');
    });
    child.on('error', ({ code }: NodeJS.ErrnoException) =>
      fail(`cannot run (${code}). ${exec.installHint ?? ''}`.trim()),
    );
    child.on('close', (code, signal) => {
      if (code !== 0) return fail(`ended with ${signal ?? `exit code ${code}`}`);
      clearTimeout(timer);
      resolve(text);
    });
  });

  const credential = parseCredential(output);
  if (credential?.kind !== 'ExecCredential' || credential.apiVersion !== apiVersion) {
    throw fault(`did not print an ExecCredential of ${apiVersion} as JSON`);
  }
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = credential.status ?? {};
  if (!cert !== !key) throw fault('gave only one of a certificate and its key');
  if (!token && !cert) throw fault('gave neither a token nor a certificate');
  const expiresAt = expirationTimestamp ? Date.parse(expirationTimestamp) : Infinity;
  if (Number.isNaN(expiresAt)) throw fault('gave an expirationTimestamp that is not a time');
  return { headers: token ? { authorization: `Bearer ${token}` } : {}, cert, key, expiresAt };
}

/** The parser's error would quote the output. */
function parseCredential(output: string): ExecCredential | undefined {
  try {
    return JSON.parse(output) as ExecCredential;
  } catch {
    return undefined;
  }
}
