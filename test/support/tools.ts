import { installFromConda, KUBERNETES_VERSION, programIn } from '../../src/testing/install.ts';

const PACKAGES = {
  kustomize: 'kustomize=5.8.1',
  kubectl: `kubernetes-client=${KUBERNETES_VERSION}`,
  helm: 'kubernetes-helm=4.2.0',
};

/** The path of a pinned binary, installed into the cache on first use. */
export async function tool(name: keyof typeof PACKAGES): Promise<string> {
  return programIn(await installFromConda({ specs: [PACKAGES[name]], programs: [name] }), name);
}
