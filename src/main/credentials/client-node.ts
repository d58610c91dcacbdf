import type { RequestOptions } from 'node:https';
import { ConfigError } from '../../api/errors.ts';
import { mergeKubeconfigs, selectProfile } from './kubeconfig.ts';
import type { Identity, Profile, User } from './profile.ts';

/** The part of @kubernetes/client-node's `KubeConfig` that is used, so that any of its versions fits. */
export interface ClientNodeConfig {
  exportConfig(): string;
  applyToHTTPSOptions(options: RequestOptions): Promise<void>;
}

/** The caller's own `KubeConfig`. It is asked to authenticate where only it knows how. */
export function profileOfClientNode(kubeConfig: ClientNodeConfig, context?: string): Profile {
  if (typeof kubeConfig?.exportConfig !== 'function') {
    throw new ConfigError("kubeConfig must be a path, or a KubeConfig of '@kubernetes/client-node'");
  }
  const name = 'KubeConfig object';
  const content: unknown = JSON.parse(kubeConfig.exportConfig());
  const config = mergeKubeconfigs([{ name, folder: process.cwd(), content }], name);
  const profile = selectProfile(config, context);
  // This is what loadFromDefault() makes up when it finds nothing.
  if (profile.cluster.server === 'http://localhost:8080' && !profile.cluster['insecure-skip-tls-verify']) {
    throw new ConfigError('The KubeConfig object found no cluster and fell back to http://localhost:8080');
  }
  if (profile.user.exec || profile.cluster.server?.startsWith('http:')) return profile;
  // A view of it in the chosen context, which leaves the caller's current context alone.
  const view = Object.create(kubeConfig, { currentContext: { value: context || config.currentContext } });
  return { ...profile, authenticate: () => identityFrom(view as ClientNodeConfig) };
}

/** kubectl still has one auth provider, `oidc`. This is the only path that loads the library, which is slow to load. */
export async function identityOfProvider(provider: NonNullable<User['auth-provider']>): Promise<Identity> {
  if (provider.name !== 'oidc') {
    throw new Error(`auth-provider '${provider.name}' is not supported, by kubectl either. Use its exec plugin.`);
  }
  const { KubeConfig } = await import('@kubernetes/client-node');
  const kubeConfig = new KubeConfig();
  // The refresh token is held back. Using it may void it, and we do not write its successor to the user's file.
  const authProvider = { name: 'oidc', config: { 'id-token': provider.config?.['id-token'] } };
  kubeConfig.loadFromClusterAndUser({ name: 'oidc', server: '', skipTLSVerify: false }, { name: 'oidc', authProvider });
  const identity = await identityFrom(kubeConfig);
  if (identity.headers?.authorization) return identity;
  throw new Error(
    "the id-token of auth-provider 'oidc' is missing or has expired, and refreshing it is not supported. Run kubectl once, or use an exec plugin.",
  );
}

async function identityFrom(kubeConfig: ClientNodeConfig): Promise<Identity> {
  const options: RequestOptions = {};
  await kubeConfig.applyToHTTPSOptions(options);
  if (options.pfx || options.passphrase) throw new Error("an authenticator's pfx and passphrase are not supported");
  const headers = Object.entries(options.headers ?? {}).map(([name, value]) => [
    name.toLowerCase(),
    Array.isArray(value) ? value : String(value).trim(),
  ]);
  const pem = (value: unknown): string | undefined => (value as string | Buffer | undefined)?.toString();
  return { headers: Object.fromEntries(headers), cert: pem(options.cert), key: pem(options.key) };
}
