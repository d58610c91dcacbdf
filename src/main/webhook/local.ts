import type { KubeClient } from '../../api/client.ts';
import { ConfigError } from '../../api/errors.ts';
import type { WebhookManifests } from '../../manifests/webhooks.ts';
import { CRD } from './self-issued.ts';

export type Undo = () => Promise<unknown>;

/** Points a local API server at this process. Each step that succeeds adds its reverse to `undo`. */
export async function registerLocally(client: KubeClient, manifests: WebhookManifests, undo: Undo[]): Promise<void> {
  for (const [name, conversion] of Object.entries(manifests.conversions)) {
    const crd = await client.get(CRD, name);
    if (!crd) throw new ConfigError(`The CRD ${name} must be installed before its conversion webhook starts`);
    const set = (value: unknown): Promise<unknown> =>
      client.patch(CRD, name, [{ op: 'add', path: '/spec/conversion', value }]);
    await set(conversion);
    undo.push(() => set(crd.spec.conversion));
  }
  for (const configuration of manifests.configurations) {
    await client.create(configuration, configuration);
    undo.push(() => client.delete(configuration, configuration));
  }
}
