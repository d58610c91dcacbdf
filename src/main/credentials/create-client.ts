import type { KubeClient } from '../../api/client.ts';
import type { Duration } from '../../api/duration.ts';
import { Client } from '../../client/client.ts';
import { Discovery } from '../../client/discovery.ts';
import { Transport } from '../../client/transport.ts';
import { type RateLimitOptions, SharedRateLimit } from '../../shared/rate-limit.ts';
import { type CredentialsOptions, loadCredentials } from './credentials.ts';

export interface ClientOptions extends CredentialsOptions {
  /** For calls that give none, apart from lists. Default: the context's or the pod's. */
  namespace?: string;
  /** Default: `kubeloom`. */
  fieldManager?: string;
  /** For each request. Default: 60 s. */
  timeout?: Duration;
  /** Default: none, leaving it to the server's priority and fairness. */
  rateLimit?: RateLimitOptions;
  /** Gets the server's warnings, for example of a deprecated version or of a field that it dropped. */
  onWarning?: (message: string) => void;
}

export interface StandaloneClient extends KubeClient, AsyncDisposable {
  /** Ends its calls and connections. Idle connections do not keep a process alive. */
  close(): Promise<void>;
}

/** A client for use outside an operator. It sends nothing until its first call. */
export async function createClient(options: ClientOptions = {}): Promise<StandaloneClient> {
  const rateLimit = options.rateLimit && SharedRateLimit.create(options.rateLimit);
  const source = await loadCredentials(options);
  const transport = new Transport({ source, timeout: options.timeout, rateLimit, onWarning: options.onWarning });
  const { namespace = source.namespace, fieldManager } = options;
  const client = new Client(transport, new Discovery(transport), { namespace, fieldManager });
  const close = (): Promise<void> => transport.close();
  return Object.assign(client, { close, [Symbol.asyncDispose]: close });
}
