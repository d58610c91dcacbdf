import type { Operator } from '../../src/api/operator.ts';
import type { Webhook } from '../../src/api/webhook.ts';
import type { ClientScope } from '../../src/client/client.ts';
import { parseJson, stringifyJson } from '../../src/client/json.ts';
import { type AdmissionTask, type Question, refusal, type Reply } from '../../src/shared/admission-messages.ts';
import { createLogger } from '../../src/shared/logger.ts';
import { disposeOf, ThreadServices } from '../common/thread-services.ts';
import { admit, type AdmissionRequest, type Admitter, faultInAdmission } from './admit.ts';
import { type ConversionRequest, convert, faultInConversion } from './convert.ts';

interface Review {
  apiVersion?: string;
  kind?: string;
  request?: AdmissionRequest & ConversionRequest;
}

const ADMISSION = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview' };
const CONVERSION = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'ConversionReview' };

/** Turns the body of a request into the body of its answer. */
export class Reviewer {
  readonly services: ThreadServices;
  readonly #task: AdmissionTask;
  readonly #running: (Omit<Admitter, 'webhook'> & { webhook: Webhook })[] = [];

  constructor(task: AdmissionTask) {
    this.#task = task;
    this.services = new ThreadServices(
      task,
      createLogger(task.logLevel, (line) => task.reviews.postMessage(line)),
    );
  }

  async start({ webhooks }: Operator): Promise<void> {
    const { namespace, config } = this.#task;
    for (const webhook of webhooks) {
      const log = this.services.log.child({ webhook: webhook.name });
      const client: Admitter['client'] = (scope: ClientScope) =>
        this.services.client({ ...scope, fieldManager: webhook.name });
      const setup = webhook.type === 'conversion' ? undefined : webhook.options.setup;
      const deps: unknown = await setup?.({ config: config as never, client: client({ namespace }), log });
      this.#running.push({ webhook, deps, log, client });
    }
  }

  async review([, index, deadline, bytes]: Question): Promise<Reply> {
    const running = this.#running[index];
    const { webhook } = running;
    const { apiVersion, kind } = webhook.type === 'conversion' ? CONVERSION : ADMISSION;
    const review = parseReview(bytes);
    const request = review?.request;
    if (review?.apiVersion !== apiVersion || review.kind !== kind || typeof request?.uid !== 'string') {
      return refusal(400, `The body is not the JSON of a ${kind} request of ${apiVersion}`);
    }
    const fault =
      webhook.type === 'conversion' ? faultInConversion(webhook, request) : faultInAdmission(webhook, request);
    if (fault) return refusal(400, fault);

    try {
      const response =
        webhook.type === 'conversion'
          ? await convert(webhook, request, running.log)
          : await admit(running as Admitter, request, deadline);
      return { status: 200, body: stringifyJson({ apiVersion, kind, response: { uid: request.uid, ...response } }) };
    } catch (err) {
      running.log.error({ err }, 'Could not write the answer');
      return refusal(500, 'The answer cannot be written as JSON');
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#running.map(({ deps, log }) => disposeOf(deps, log)));
    await this.services.close();
  }
}

/** The parser's error would quote the body. */
function parseReview({ buffer, byteOffset, byteLength }: Uint8Array): Review | undefined {
  try {
    return parseJson(Buffer.from(buffer, byteOffset, byteLength).toString()) as Review;
  } catch {
    return undefined;
  }
}
