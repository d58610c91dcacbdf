import { type KubeClient, retryOnConflict } from '../../api/client.ts';
import { isAlreadyExists } from '../../api/errors.ts';
import type { Kind } from '../../api/kind.ts';
import type { Logger } from '../../api/logger.ts';
import type { CustomResourceDefinition, MutatingWebhookConfiguration, Secret } from '../../kinds/generated/kinds.ts';
import { certificateSecretName, type WebhookManifests } from '../../manifests/webhooks.ts';
import { monotonicNow } from '../../shared/gate.ts';
import { hostsOf, issueCertificate, type KeyPair } from './certificate.ts';
import { bundleWith, choose, isDue, type Issued, usable } from './rotation.ts';

const SECRET: Kind<Secret> = { apiVersion: 'v1', kind: 'Secret' };
export const CRD: Kind<CustomResourceDefinition> = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
};

export interface SelfIssuedOptions {
  client: KubeClient;
  log: Logger;
  name: string;
  namespace: string;
  hosts: readonly string[];
  /** Says which objects hold a caBundle. */
  manifests: WebhookManifests;
  settle: number;
}

const decode = (base64 = ''): string => Buffer.from(base64, 'base64').toString();
const encode = (text: string): string => Buffer.from(text).toString('base64');

/** Keeps a certificate in a Secret, and in the caBundles, by the rules in rotation.ts. Every replica runs one. */
export class SelfIssued {
  readonly #options: SelfIssuedOptions;
  readonly #warned = new Set<string>();
  #presented: Issued | undefined;
  #trusted: { cert: string; since: number } | undefined;

  constructor(options: SelfIssuedOptions) {
    this.#options = options;
  }

  /** One round. Gives the certificate to present. */
  async refresh(): Promise<KeyPair> {
    const { hosts, settle } = this.#options;
    const { newest, previous } = await retryOnConflict(() => this.#syncSecret());
    const incumbent = (this.#presented && usable(this.#presented, Date.now())) ?? previous;
    const trusted = this.#trusted;
    this.#trusted = undefined;
    const changed = await this.#syncBundles([incumbent ?? [], previous ?? [], newest].flat());
    this.#trusted = !changed && trusted?.cert === newest.cert ? trusted : { cert: newest.cert, since: monotonicNow() };
    const trustedFor = monotonicNow() - this.#trusted.since;
    return (this.#presented = choose({ newest, incumbent, trustedFor, settle, hosts }, Date.now()));
  }

  async #syncSecret(): Promise<{ newest: Issued; previous: Issued | undefined }> {
    const { client, log, name, namespace, hosts } = this.#options;
    const metadata = { name: certificateSecretName(name), namespace };
    const secret = await client.get(SECRET, metadata);
    const now = Date.now();
    const read = (prefix: string): Issued | undefined =>
      usable({ cert: decode(secret?.data?.[`${prefix}.crt`]), key: decode(secret?.data?.[`${prefix}.key`]) }, now);
    const current = read('tls');
    if (current && !isDue(current, hosts, now)) return { newest: current, previous: read('previous') };

    // Keeping the old names stops replicas with different options from replacing each other's certificate for ever.
    const pair = await issueCertificate([...new Set([...hosts, ...(current ? hostsOf(current.certificate) : [])])]);
    // A replica that starts before the new certificate is trusted needs the old one.
    const previous = current ?? this.#presented;
    const data = {
      'tls.crt': encode(pair.cert),
      'tls.key': encode(pair.key),
      ...(previous && { 'previous.crt': encode(previous.cert), 'previous.key': encode(previous.key) }),
    };
    try {
      if (secret) await client.update(SECRET, { ...secret, data });
      else await client.create(SECRET, { metadata, type: 'kubernetes.io/tls', data });
    } catch (error) {
      if (isAlreadyExists(error)) return this.#syncSecret();
      throw error;
    }
    log.info({ secret: metadata.name }, 'Issued a webhook certificate');
    return { newest: usable(pair, now)!, previous };
  }

  /** Gives whether any bundle had to be changed. Each write is guarded by the version that was read. */
  async #syncBundles(needed: Issued[]): Promise<boolean> {
    const { client, name, manifests } = this.#options;
    let changed = false;
    const updated = (caBundle: string | undefined): string | undefined => {
      const bundle = bundleWith(decode(caBundle), needed, Date.now());
      changed ||= bundle !== undefined;
      return bundle && encode(bundle);
    };

    const syncConfiguration = async (kind: Kind<MutatingWebhookConfiguration>): Promise<void> => {
      const { metadata, webhooks = [] } = (await client.get(kind, name)) ?? {};
      if (!metadata) return this.#warn(`There is no ${kind.kind} '${name}', so its webhooks are not called`);
      const stale = webhooks.filter(({ clientConfig }) => {
        const caBundle = updated(clientConfig.caBundle);
        return caBundle && Object.assign(clientConfig, { caBundle });
      });
      const { resourceVersion } = metadata;
      if (stale.length > 0) await client.patch(kind, name, { metadata: { resourceVersion }, webhooks });
    };

    const syncCrd = async (crd: string): Promise<void> => {
      const { metadata, spec } = (await client.get(CRD, crd)) ?? {};
      const clientConfig = spec?.conversion?.webhook?.clientConfig;
      if (!clientConfig) return this.#warn(`There is no CRD '${crd}' that converts by webhook, so ours is not called`);
      const caBundle = updated(clientConfig.caBundle);
      const conversion = { webhook: { clientConfig: { caBundle } } };
      const guard = { resourceVersion: metadata?.resourceVersion };
      if (caBundle) await client.patch(CRD, crd, { metadata: guard, spec: { conversion } });
    };

    await Promise.all([
      ...manifests.configurations.map((kind) => retryOnConflict(() => syncConfiguration(kind))),
      ...Object.keys(manifests.conversions).map((crd) => retryOnConflict(() => syncCrd(crd))),
    ]);
    return changed;
  }

  #warn(message: string): void {
    if (!this.#warned.has(message)) this.#options.log.warn(message);
    this.#warned.add(message);
  }
}
