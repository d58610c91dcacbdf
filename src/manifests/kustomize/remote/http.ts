import { EnvHttpProxyAgent, fetch, type Dispatcher } from 'undici';
import { messageOf } from '../../../api/errors.ts';
import { failure } from '../failure.ts';

const MAX_BYTES = 2 ** 28;
const IDLE_TIMEOUT_MS = 60_000;
/** As in Go, these never go through a proxy. */
const LOOPBACK = 'localhost,127.0.0.1,[::1]';

/** Downloads a file, following redirects and the proxy variables. Any status but 2xx is an error. */
export async function fetchFile(address: string): Promise<Buffer> {
  const noProxy = process.env.no_proxy ?? process.env.NO_PROXY ?? '';
  const dispatcher = new EnvHttpProxyAgent({
    noProxy: noProxy === '*' ? noProxy : `${LOOPBACK},${noProxy}`,
    // Many proxies allow CONNECT only to port 443.
    proxyTunnel: false,
    headersTimeout: IDLE_TIMEOUT_MS,
    bodyTimeout: IDLE_TIMEOUT_MS,
  });
  try {
    return await download(new URL(address), dispatcher);
  } catch (error) {
    const reason = messageOf((error as Error).cause ?? error);
    throw failure(`Could not fetch ${address} (${reason})`);
  } finally {
    await dispatcher.destroy();
  }
}

async function download(url: URL, dispatcher: Dispatcher): Promise<Buffer> {
  const headers: Record<string, string> = {};
  if (url.username || url.password) {
    const credentials = decodeURIComponent(`${url.username}:${url.password}`);
    headers.authorization = `Basic ${Buffer.from(credentials).toString('base64')}`;
    url.username = url.password = '';
  }
  const response = await fetch(url, { dispatcher, headers });
  if (!response.ok) throw new Error(`HTTP ${response.status} ${response.statusText}`);
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
    if ((size += chunk.length) > MAX_BYTES) throw new Error(`it is larger than ${MAX_BYTES / 2 ** 20} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
