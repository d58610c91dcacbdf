import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient } from '../../api/client.ts';
import { ConfigError, messageOf } from '../../api/errors.ts';
import { webhookManifests } from '../../manifests/webhooks.ts';
import { within } from '../../shared/within.ts';
import type { Credentials } from '../credentials/credentials.ts';
import { WebhookMetrics } from '../telemetry/webhook-metrics.ts';
import type { AdmissionWorker } from './admission-worker.ts';
import { checkKeyPair, issueCertificate, type KeyPair } from './certificate.ts';
import { registerLocally, type Undo } from './local.ts';
import { LOOPBACK, type WebhookSettings } from './options.ts';
import { ReviewQueue, type ReviewQueueOptions } from './review-queue.ts';
import { SelfIssued } from './self-issued.ts';
import { WebhookServer } from './server.ts';

/** A new certificate waits this many checks in the caBundles before it is presented. */
const CHECKS_TO_SETTLE = 6;

export interface WebhooksOptions extends ReviewQueueOptions {
  options: WebhookSettings;
  credentials: Credentials;
  /** Not behind the write gate: standbys serve too. */
  client: KubeClient;
}

/**
 * An operator's webhooks. They start before its informers, whose lists may need conversion, and stop after its
 * reconcilers, whose writes may need admission.
 */
export class Webhooks {
  /** Once it listens. */
  port: number | undefined;
  readonly metrics: WebhookMetrics;
  readonly #parts: WebhooksOptions;
  readonly #queue: ReviewQueue;
  readonly #server: WebhookServer;
  readonly #undo: Undo[] = [];
  readonly #stopping = new AbortController();
  #starting: Promise<void> | undefined;
  #presented: KeyPair | undefined;

  constructor(parts: WebhooksOptions) {
    this.#parts = parts;
    const queue = (this.#queue = new ReviewQueue(parts));
    this.metrics = new WebhookMetrics(parts.webhooks);
    this.#server = new WebhookServer({
      webhooks: parts.webhooks,
      log: parts.log,
      review: (webhook, body, respond) => queue.review(webhook, body, this.metrics.track(webhook, respond)),
    });
  }

  /** Undefined with `workers: 0`. */
  get thread(): AdmissionWorker | undefined {
    return this.#parts.inline ? undefined : this.#queue.worker;
  }

  start(): Promise<void> {
    return (this.#starting = this.#start());
  }

  /** Each of its steps gets `patience()` ms. */
  async stop(patience: () => number): Promise<void> {
    this.#stopping.abort();
    const { log } = this.#parts;
    // Only registering is waited for: it is the one part of a start that leaves something behind.
    if (this.port !== undefined)
      await within(
        patience(),
        this.#starting!.catch(() => {}),
      );
    const undoing = this.#undo.map((undo) => undo().catch((err) => log.error({ err }, 'Could not remove a webhook')));
    await within(patience(), Promise.all(undoing));
    await this.#server.close(patience());
    await this.#queue.stop(patience());
  }

  async #start(): Promise<void> {
    const { options, client, log } = this.#parts;
    const load = this.#certificateSource();
    const [pair] = await Promise.all([load(), this.#queue.start()]);
    if (this.#stopping.signal.aborted) return;
    this.#present(pair);
    const { port } = await this.#server.listen(options.port, options.host);
    if (this.#stopping.signal.aborted) return this.#server.close(0);
    this.port = port;
    log.info({ port }, 'Serving webhooks');
    if (!options.local) return void this.#keepCurrent(load);
    const target = {
      name: `kubeloom-local-${crypto.randomUUID()}`,
      url: `https://${LOOPBACK}:${port}`,
      caBundle: pair.cert,
    };
    await registerLocally(client, webhookManifests(this.#parts, target), this.#undo);
  }

  #certificateSource(): () => Promise<KeyPair> {
    const { options, credentials, client, log } = this.#parts;
    const { name, certDir, namespace = credentials.namespace, checkInterval } = options;
    if (certDir) return () => readFolder(certDir);
    if (!name) return () => localCertificate(credentials);
    const hosts = [`${name}.${namespace}.svc`, ...(options.hosts ?? [])];
    const manifests = webhookManifests(this.#parts, { name, namespace });
    const settle = CHECKS_TO_SETTLE * checkInterval;
    const issuer = new SelfIssued({ client, log, name, namespace, hosts, manifests, settle });
    return () => issuer.refresh();
  }

  #present(pair: KeyPair): void {
    if (pair.cert === this.#presented?.cert) return;
    this.#server.present(pair);
    if (this.#presented) this.#parts.log.info('Presenting a new webhook certificate');
    this.#presented = pair;
  }

  async #keepCurrent(load: () => Promise<KeyPair>): Promise<void> {
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      try {
        await sleep(this.#parts.options.checkInterval, undefined, { signal });
        this.#present(await load());
      } catch (err) {
        if (!signal.aborted)
          this.#parts.log.error({ err }, 'Could not check the webhook certificate; keeping the last');
      }
    }
  }
}

/** Files are read anew and not watched, because the kubelet replaces them by swapping a link above them. */
async function readFolder(folder: string): Promise<KeyPair> {
  try {
    const { readFile } = await import('node:fs/promises');
    const [cert, key] = await Promise.all(['tls.crt', 'tls.key'].map((file) => readFile(join(folder, file), 'utf8')));
    checkKeyPair({ cert, key });
    return { cert, key };
  } catch (error) {
    throw new ConfigError(`Cannot use tls.crt and tls.key in ${folder}: ${messageOf(error)}`);
  }
}

/** A remote cluster could not call this machine, and would refuse every write that the webhooks cover. */
async function localCertificate(credentials: Credentials): Promise<KeyPair> {
  const { hostname } = new URL((await credentials.get()).server);
  if ([LOOPBACK, 'localhost', '[::1]'].includes(hostname)) return issueCertificate([LOOPBACK]);
  throw new ConfigError(`webhooks.local needs an API server on this machine, and this one is at ${hostname}`);
}
