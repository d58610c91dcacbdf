import { ConfigError } from '../../api/errors.ts';
import { type Connection, type ConnectionSource, isFresh, isSameConnection } from '../../client/connection.ts';
import { type ClientNodeConfig, profileOfClientNode } from './client-node.ts';
import { inClusterProfile } from './in-cluster.ts';
import { defaultKubeconfigPaths, readKubeconfigs, selectProfile } from './kubeconfig.ts';
import { connectionLoader, type Profile } from './profile.ts';

export interface CredentialsOptions {
  /** The path of a kubeconfig, or a `KubeConfig` of @kubernetes/client-node. Default: where kubectl looks. */
  kubeConfig?: string | ClientNodeConfig;
  /** Default: the kubeconfig's current context. */
  context?: string;
}

export interface Credentials extends ConnectionSource {
  /** The context's namespace, or the pod's, or `default`. */
  namespace: string;
}

/** Fails at once, with a `ConfigError`, on whatever would make every request fail. */
export async function loadCredentials(options: CredentialsOptions = {}): Promise<Credentials> {
  const credentials = credentialsOf(await findProfile(options));
  await credentials.get();
  return credentials;
}

async function findProfile({ kubeConfig, context }: CredentialsOptions): Promise<Profile> {
  if (kubeConfig !== undefined && typeof kubeConfig !== 'string') return profileOfClientNode(kubeConfig, context);
  const paths = kubeConfig === undefined ? defaultKubeconfigPaths() : [kubeConfig];
  const config = await readKubeconfigs(paths, { required: kubeConfig !== undefined });
  const chosen = kubeConfig !== undefined || context || config.currentContext;
  const pod = inClusterProfile();
  if (chosen || (!pod && config.contexts.size > 0)) {
    const profile = selectProfile(config, context);
    return { ...profile, namespace: profile.namespace || pod?.namespace };
  }
  if (pod) return pod;
  throw new ConfigError(
    `Found no cluster: there is no context in ${paths.join(' or ')}, and this is not a pod with a service account token. Set KUBECONFIG or pass kubeConfig.`,
  );
}

/** However many callers and threads ask, one load runs at a time. */
export function credentialsOf(profile: Profile): Credentials {
  const load = connectionLoader(profile);
  let current: Connection | undefined;
  let loading: Promise<Connection> | undefined;
  const reload = (rejected: boolean): Promise<Connection> =>
    (loading ??= load(rejected)
      .then((connection) => (current = connection))
      .finally(() => (loading = undefined)));
  const get = async (): Promise<Connection> => (current && isFresh(current) ? current : reload(false));
  return {
    namespace: profile.namespace || 'default',
    get,
    refresh: (rejected) => (current && isSameConnection(current, rejected) ? reload(true) : get()),
  };
}
