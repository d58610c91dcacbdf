import { isDeepStrictEqual } from 'node:util';

/** Where a socket goes and how it is secured. Certificates and keys are PEM text. */
export interface Endpoint {
  /** A URL, possibly with a path that prefixes every request. */
  server: string;
  ca?: string;
  cert?: string;
  key?: string;
  /** The name to expect in the server's certificate, where it is not the URL's host. */
  serverName?: string;
  insecure?: boolean;
  /** The URL of an http, https or socks5 proxy. */
  proxy?: string;
}

/** All that a thread needs to call the API server. It is cloneable, and holds secrets: never log it. */
export interface Connection extends Endpoint {
  /** Authorization and impersonation, with names in lower case. */
  headers?: Record<string, string | string[]>;
  /** When to ask the source again, on the clock of `Date.now()`. Absent: never. */
  expiresAt?: number;
}

export interface ConnectionSource {
  get(): Promise<Connection>;
  /** The server refused these credentials, or we refused its certificate. May return the same again. */
  refresh(rejected: Connection): Promise<Connection>;
}

const ENDPOINT_FIELDS = ['server', 'ca', 'cert', 'key', 'serverName', 'insecure', 'proxy'] as const;

export const isSameEndpoint = (a: Endpoint, b: Endpoint): boolean =>
  ENDPOINT_FIELDS.every((field) => a[field] === b[field]);

export const isSameConnection = (a: Connection, b: Connection): boolean =>
  isSameEndpoint(a, b) && isDeepStrictEqual(a.headers, b.headers);

export const isFresh = ({ expiresAt }: Connection): boolean => expiresAt === undefined || Date.now() < expiresAt;
