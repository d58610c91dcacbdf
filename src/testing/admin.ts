import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError, KubeloomError, messageOf } from '../api/errors.ts';

export interface ClusterAccess {
  /** The API server's URL. */
  readonly server: string;
  /** The PEM certificates to trust. */
  readonly ca: string;
  /** An administrator's bearer token. */
  readonly token: string;
}

/** One try on a connection of its own, so that nothing stays open and nothing hides a restart. Returns the body. */
export function adminRequest(
  { server, ca, token }: ClusterAccess,
  method: string,
  path: string,
  body?: unknown,
  contentType = 'application/json',
): Promise<string> {
  const headers = { authorization: `Bearer ${token}`, 'content-type': contentType };
  return new Promise((resolve, reject) => {
    request(server + path, { method, ca, headers, agent: false, signal: AbortSignal.timeout(30_000) }, (response) => {
      const { statusCode = 0, statusMessage = '' } = response;
      text(response).then((answer) => {
        if (statusCode < 300) resolve(answer);
        else reject(new ApiError(`${method} ${path}: ${answer}`, statusCode, statusMessage));
      }, reject);
    })
      .on('error', reject)
      .end(body === undefined ? undefined : JSON.stringify(body));
  });
}

/** Repeats `check` until it stops throwing. */
export async function waitUntil(what: string, signal: AbortSignal, check: () => Promise<unknown>): Promise<void> {
  for (;;) {
    try {
      await check();
      return;
    } catch (error) {
      if (signal.aborted) throw new KubeloomError('CLUSTER_FAILED', `Gave up waiting for ${what}: ${messageOf(error)}`);
    }
    await sleep(50);
  }
}

/** The text of a kubeconfig with one context. */
export function kubeconfigFor({ server, ca, token }: ClusterAccess): string {
  const name = 'kubeloom';
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster: { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace: 'default' } }],
    'current-context': name,
  };
  return JSON.stringify(config, undefined, 2);
}
