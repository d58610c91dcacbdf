import { StringDecoder } from 'node:string_decoder';
import { ApiError, KubeloomError } from '../../api/errors.ts';
import { Transport, type Request, type TransportOptions } from '../../client/transport.ts';
import type { LeaseWrite } from './claim.ts';
import type { Lease } from './lease.ts';

type WatchEvent =
  | { type: 'ADDED' | 'MODIFIED' | 'DELETED'; object: Lease }
  | { type: 'ERROR'; object: { message: string; code: number; reason: string } };

interface WatchOptions {
  resourceVersion: string;
  idleTimeout: number;
  signal: AbortSignal;
  onOpen: () => void;
}

const METHODS = { create: 'POST', update: 'PUT', delete: 'DELETE' } as const;

/** One namespace's Leases, on connections that no other traffic and no rate limit can hold up. */
export class LeaseApi {
  readonly #options: TransportOptions;
  readonly #path: string;
  readonly #timeout: number;
  #transport: Transport;

  constructor(options: TransportOptions, namespace: string, timeout: number) {
    this.#options = options;
    this.#path = `/apis/coordination.k8s.io/v1/namespaces/${encodeURIComponent(namespace)}/leases`;
    this.#timeout = timeout;
    this.#transport = new Transport(options);
  }

  /** Has no selector, because a Lease that client-go made has no label of ours. */
  list(signal: AbortSignal): Promise<{ items: Lease[]; metadata: { resourceVersion: string } }> {
    return this.#request({ method: 'GET', path: this.#path, signal });
  }

  watch(
    { resourceVersion, ...options }: WatchOptions,
    onEvent: (lease: Lease, deleted: boolean) => void,
  ): Promise<void> {
    const decoder = new StringDecoder();
    let partial = '';
    return this.#transport.stream(
      { path: this.#path, query: { watch: true, resourceVersion }, ...options },
      (bytes, start, end) => {
        const lines = (partial + decoder.write(bytes.subarray(start, end))).split('\n');
        partial = lines.pop()!;
        for (const line of lines) {
          const { type, object } = JSON.parse(line) as WatchEvent;
          if (type === 'ERROR') throw new ApiError(object.message, object.code, object.reason);
          onEvent(object, type === 'DELETED');
        }
      },
    );
  }

  async write({ verb, lease }: LeaseWrite): Promise<Lease | 'deleted'> {
    const { name, resourceVersion } = lease.metadata;
    const path = verb === 'create' ? this.#path : `${this.#path}/${name}`;
    const body = JSON.stringify(verb === 'delete' ? { preconditions: { resourceVersion } } : lease);
    const stored = await this.#request<Lease>({ method: METHODS[verb], path, body });
    return verb === 'delete' ? 'deleted' : stored;
  }

  close(): Promise<void> {
    return this.#transport.close();
  }

  async #request<T>(request: Request): Promise<T> {
    const transport = this.#transport;
    try {
      return JSON.parse(String(await transport.request({ ...request, timeout: this.#timeout }))) as T;
    } catch (error) {
      // What silenced one connection has probably silenced the others, and there is no time to try each in turn.
      if (error instanceof KubeloomError && error.code === 'TIMEOUT' && transport === this.#transport) {
        this.#transport = new Transport(this.#options);
        void transport.close();
      }
      throw error;
    }
  }
}
