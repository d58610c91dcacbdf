import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient } from '../../api/client.ts';
import { ApiError, ConfigError } from '../../api/errors.ts';
import type { WebhookConfiguration, WebhookManifests } from '../../manifests/webhooks.ts';
import { CRD } from './self-issued.ts';

export type Undo = () => Promise<unknown>;

const PROBE = 'probe.kubeloom.local';
const PROBED = { apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass' };
const PROBE_TRIES = 1000;
const PROBE_PAUSE_MS = 20;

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
    await client.create(configuration, withProbe(configuration));
    undo.push(() => client.delete(configuration, configuration));
    await inEffect(client, configuration);
  }
}

const probeLabels = ({ kind, metadata }: WebhookConfiguration): Record<string, string> => ({ [metadata.name]: kind });

/** Adds a webhook that only `inEffect` can trigger, at a path for which our server answers 404. */
function withProbe(configuration: WebhookConfiguration): WebhookConfiguration {
  const { clientConfig, admissionReviewVersions } = configuration.webhooks[0];
  const probe = {
    name: PROBE,
    clientConfig: { ...clientConfig, url: new URL('/probe', clientConfig.url).href },
    rules: [
      { apiGroups: ['scheduling.k8s.io'], apiVersions: ['v1'], resources: ['priorityclasses'], operations: ['CREATE'] },
    ],
    objectSelector: { matchLabels: probeLabels(configuration) },
    sideEffects: 'None',
    admissionReviewVersions,
  } satisfies WebhookConfiguration['webhooks'][number];
  return { ...configuration, webhooks: [probe, ...configuration.webhooks] };
}

/** The API server learns of a configuration through a watch, and until then a test's writes would pass unseen. */
async function inEffect(client: KubeClient, configuration: WebhookConfiguration): Promise<void> {
  const metadata = { name: configuration.metadata.name, labels: probeLabels(configuration) };
  let outcome = '';
  for (let tries = 0; tries < PROBE_TRIES && !outcome.includes(PROBE); tries++) {
    if (tries > 0) await sleep(PROBE_PAUSE_MS);
    outcome = await client.create(PROBED, { metadata }, { dryRun: true }).then(
      () => 'it calls none',
      (error: unknown) => {
        if (error instanceof ApiError) return error.message;
        throw error;
      },
    );
  }
  if (outcome.includes(PROBE) && outcome.includes('could not find the requested resource')) return;
  throw new ConfigError(`The API server does not reach the webhooks on this machine: ${outcome}`);
}
