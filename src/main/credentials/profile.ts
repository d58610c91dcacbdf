import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { ConfigError, messageOf } from '../../api/errors.ts';
import type { Connection } from '../../client/connection.ts';
import { identityOfProvider } from './client-node.ts';
import { type ExecConfig, runExecPlugin } from './exec.ts';
import { proxyFor } from './proxy.ts';

/** A kubeconfig's cluster. */
export interface Cluster {
  server?: string;
  'certificate-authority'?: string;
  'certificate-authority-data'?: string;
  'insecure-skip-tls-verify'?: boolean;
  'tls-server-name'?: string;
  'proxy-url'?: string;
  extensions?: { name: string; extension: unknown }[];
}

/** A kubeconfig's user. */
export interface User {
  token?: string;
  tokenFile?: string;
  username?: string;
  password?: string;
  'client-certificate'?: string;
  'client-certificate-data'?: string;
  'client-key'?: string;
  'client-key-data'?: string;
  exec?: ExecConfig;
  'auth-provider'?: { name?: string; config?: Record<string, string> };
  as?: string;
  'as-uid'?: string;
  'as-groups'?: string[];
  'as-user-extra'?: Record<string, string[]>;
}

/** What a plugin or provider proves us with. Without `expiresAt` it is asked again whenever the files are read. */
export type Identity = Pick<Connection, 'headers' | 'cert' | 'key' | 'expiresAt'>;

/** One cluster and one user, from whichever source. */
export interface Profile {
  /** For messages. */
  origin: string;
  cluster: Cluster;
  user: User;
  namespace?: string | undefined;
  /** Stands in for the user's `auth-provider`. */
  authenticate?: () => Promise<Identity>;
}

/** How long files are trusted not to have changed. The kubelet replaces a token minutes before it expires. */
const REREAD_MS = 60_000;
/** Keeps a plugin that fails, or gives expired or refused credentials, from running for every request. */
const MIN_PLUGIN_INTERVAL_MS = 1000;

const CERTIFICATE_FIELDS = ['client-certificate', 'client-certificate-data', 'client-key', 'client-key-data'] as const;
const STATIC_FIELDS = ['token', 'tokenFile', 'username', 'password', ...CERTIFICATE_FIELDS] as const;
const CREDENTIAL_FIELDS = [...STATIC_FIELDS, 'exec', 'auth-provider'] as const;
const TEXT_FIELDS: readonly string[] = [...STATIC_FIELDS, 'as', 'as-uid'];
const USER_FIELDS = new Set([...CREDENTIAL_FIELDS, ...TEXT_FIELDS, 'as-groups', 'as-user-extra', 'extensions']);

/** Gives a function that builds the connection from the files as they are now. `rejected` also reruns a plugin. */
export function connectionLoader(profile: Profile): (rejected: boolean) => Promise<Connection> {
  const { cluster, user } = profile;
  let last: Connection | undefined;
  let identity: Promise<Identity> | undefined;
  let identifiedAt = -Infinity;
  let validUntil = -Infinity;
  let rejections = 0;

  const identify = async (files: Connection): Promise<Identity> => {
    if (profile.authenticate) return profile.authenticate();
    if (user['auth-provider']) return identityOfProvider(user['auth-provider']);
    // As in kubectl, a credential that is given outright wins over the plugin.
    if (!user.exec || files.headers?.authorization || files.cert) return {};
    return runExecPlugin(user.exec, clusterInfo(cluster, files));
  };

  return async (rejected) => {
    try {
      let files: Connection;
      try {
        files = last = readConnection(profile);
      } catch (error) {
        // A file may be missing or half written while it is being replaced.
        if (!last) throw error;
        files = last;
      }
      rejections = rejected ? rejections + 1 : 0;
      const resting = user.exec && rejections !== 1 && Date.now() < identifiedAt + MIN_PLUGIN_INTERVAL_MS;
      if (!identity || (!resting && (rejected || Date.now() >= validUntil))) {
        validUntil = -Infinity;
        identity = identify(files).finally(() => (identifiedAt = Date.now()));
      }
      const { cert, key, headers, expiresAt } = await identity;
      validUntil = expiresAt ?? -Infinity;
      const connection = {
        ...files,
        ...(cert && { cert, key }),
        headers: { ...files.headers, ...headers },
        expiresAt: Math.min(
          Math.max(expiresAt ?? Infinity, identifiedAt + MIN_PLUGIN_INTERVAL_MS),
          Date.now() + REREAD_MS,
        ),
      };
      checkUsable(connection);
      return connection;
    } catch (error) {
      throw new ConfigError(`Cannot use ${profile.origin}: ${messageOf(error)}`);
    }
  };
}

function readConnection({ cluster, user }: Profile): Connection {
  checkUser(user);
  const ca = readPem(cluster, 'certificate-authority');
  const cert = readPem(user, 'client-certificate');
  const key = readPem(user, 'client-key');
  const insecure = cluster['insecure-skip-tls-verify'] === true;
  if (!cert !== !key) throw new Error('client-certificate and client-key must be given together');
  if (ca && insecure) throw new Error('certificate-authority and insecure-skip-tls-verify exclude each other');

  const server = serverUrl(cluster.server);
  const unsent = server.protocol === 'http:' && CREDENTIAL_FIELDS.find((field) => user[field]);
  if (unsent) throw new Error(`${unsent} is never sent to a plain http server. Use https, or remove it.`);
  const connection = {
    server: server.href.replace(/\/$/, ''),
    ca,
    cert,
    key,
    insecure,
    serverName: cluster['tls-server-name'] || undefined,
    proxy: proxyFor(server, cluster['proxy-url']),
    headers: { ...authorization(user), ...impersonation(user) },
  };
  checkUsable(connection);
  return connection;
}

function checkUser(user: User): void {
  for (const [field, value] of Object.entries(user)) {
    // A misspelt `as-groups` or `tokenFile` would otherwise make us someone else without a word.
    if (!USER_FIELDS.has(field)) throw new Error(`its user has the unknown field '${field}'`);
    if (value != null && TEXT_FIELDS.includes(field) && typeof value !== 'string') {
      throw new Error(`${field} must be a string`);
    }
  }
  if ((user.token || user.tokenFile) && (user.username || user.password)) {
    throw new Error('a token and a username or password exclude each other');
  }
  if (user.exec && user['auth-provider']) throw new Error('exec and auth-provider exclude each other');
}

function checkUsable({ cert, key, headers = {} }: Connection): void {
  for (const [name, value] of Object.entries(headers)) {
    if (/\p{Cc}/u.test(String(value))) throw new Error(`the value for the header ${name} holds a control character`);
  }
  if (!cert) return;
  try {
    if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey(key ?? ''))) throw new Error('they do not match');
  } catch (error) {
    throw new Error(`the client certificate and key are not a usable pair (${messageOf(error)})`);
  }
}

function serverUrl(server: string | undefined): URL {
  if (!server || typeof server !== 'string') throw new Error('its cluster has no server');
  if (!URL.canParse(server) || !/^https?:\/\//i.test(server))
    throw new Error('server must be an https:// or http:// URL');
  const url = new URL(server);
  if (url.username || url.password) throw new Error("a user or password in the server's URL is not supported");
  return url;
}

function readPem(entry: object, field: string): string | undefined {
  const { [field]: path, [`${field}-data`]: data } = entry as Record<string, string | undefined>;
  if (path && data) throw new Error(`${field} and ${field}-data exclude each other`);
  if (!path && !data) return undefined;
  const pem = path ? readFileSync(path, 'utf8') : Buffer.from(String(data), 'base64').toString();
  if (!pem.includes('-----END ')) throw new Error(path ? `${path} is not PEM` : `${field}-data is not PEM in base64`);
  return pem;
}

function authorization({ token, tokenFile, username, password }: User): Record<string, string> {
  const bearer = tokenFile ? readFileSync(tokenFile, 'utf8').trim() : token;
  if (tokenFile && !bearer) throw new Error(`the tokenFile ${tokenFile} is empty`);
  if (bearer) return { authorization: `Bearer ${bearer}` };
  if (!username && !password) return {};
  return { authorization: `Basic ${Buffer.from(`${username ?? ''}:${password ?? ''}`).toString('base64')}` };
}

function impersonation(user: User): Record<string, string | string[]> {
  const headers: Record<string, string | string[]> = {};
  if (user['as-uid']) headers['impersonate-uid'] = user['as-uid'];
  if (user['as-groups']?.length) headers['impersonate-group'] = [user['as-groups']].flat().map(String);
  for (const [key, values] of Object.entries(user['as-user-extra'] ?? {})) {
    const escaped = encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');
    headers[`impersonate-extra-${escaped}`] = [values].flat().map(String);
  }
  if (user.as) return { 'impersonate-user': user.as, ...headers };
  if (Object.keys(headers).length > 0) throw new Error("as-uid, as-groups and as-user-extra need 'as'");
  return {};
}

function clusterInfo(cluster: Cluster, { server, ca, serverName, insecure }: Connection): object {
  return {
    server,
    'tls-server-name': serverName,
    'insecure-skip-tls-verify': insecure || undefined,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    'proxy-url': cluster['proxy-url'],
    config: cluster.extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
}
