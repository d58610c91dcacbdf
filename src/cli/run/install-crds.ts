import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigError } from '../../api/errors.ts';
import type { Operator } from '../../api/operator.ts';
import type { DefinedResource } from '../../api/resource.ts';
import { CustomResourceDefinition } from '../../kinds.ts';
import { createClient } from '../../main/credentials/create-client.ts';
import type { CredentialsOptions } from '../../main/credentials/credentials.ts';
import { operatorCrds } from '../operator-crds.ts';

const POLL_MS = 50;

/** Resolves once each kind is established, or `signal` has aborted. */
export async function installCrds(
  operator: Operator,
  resources: DefinedResource<unknown>[],
  { kubeConfig, context }: CredentialsOptions,
  signal: AbortSignal,
): Promise<void> {
  const manifests = operatorCrds(operator, resources);
  const client = await createClient({ kubeConfig, context });
  try {
    for (const manifest of manifests) {
      let crd: CustomResourceDefinition | undefined = await client.apply(CustomResourceDefinition, manifest, {
        force: true,
      });
      while (crd && !signal.aborted) {
        const conditions = crd.status?.conditions ?? [];
        const names = conditions.find(({ type }) => type === 'NamesAccepted');
        if (names?.status === 'False')
          throw new ConfigError(`The CRD ${manifest.metadata.name} was refused: ${names.message}`);
        if (conditions.some(({ type, status }) => type === 'Established' && status === 'True')) break;
        await sleep(POLL_MS);
        crd = await client.get(CustomResourceDefinition, manifest);
      }
    }
  } finally {
    await client.close();
  }
}
