import type { KubeClient } from '../../src/api/client.ts';
import { KubeloomError, messageOf } from '../../src/api/errors.ts';
import type { Logger } from '../../src/api/logger.ts';
import type { KubeObject } from '../../src/api/object.ts';
import type { AdmissionContext, AdmissionOperation, AdmissionWebhook } from '../../src/api/webhook.ts';
import type { ClientScope } from '../../src/client/client.ts';
import { stringifyJson } from '../../src/client/json.ts';
import { createJsonPatch } from '../../src/manifests/patch/json-patch.ts';
import { cloneJson, isMap } from '../../src/manifests/patch/json.ts';
import { monotonicNow } from '../../src/shared/gate.ts';

export interface AdmissionRequest {
  uid: string;
  kind?: { group: string; version: string; kind: string };
  operation: AdmissionOperation;
  name?: string;
  namespace?: string;
  userInfo: AdmissionContext['user'];
  object?: KubeObject | null;
  oldObject?: KubeObject | null;
  dryRun?: boolean;
}

interface AdmissionResponse {
  allowed: boolean;
  status?: { code: number; reason: string; message: string };
  patchType?: 'JSONPatch';
  patch?: string;
  warnings?: string[] | undefined;
}

/** A webhook on this worker. */
export interface Admitter {
  webhook: AdmissionWebhook;
  deps: unknown;
  log: Logger;
  client(scope: ClientScope): KubeClient;
}

/** Most handlers use none of the client, the log and the signal, so each is made when it is first read. */
class Context implements AdmissionContext {
  readonly operation: AdmissionOperation;
  readonly oldObject: KubeObject | undefined;
  readonly user: AdmissionContext['user'];
  readonly namespace: string | undefined;
  readonly dryRun: boolean;
  readonly deps: unknown;
  warnings: string[] | undefined;
  readonly #admitter: Admitter;
  readonly #request: AdmissionRequest;
  readonly #deadline: number;
  #log: Logger | undefined;
  #signal: AbortSignal | undefined;

  constructor(admitter: Admitter, request: AdmissionRequest, deadline: number) {
    this.operation = request.operation;
    this.oldObject = request.oldObject ?? undefined;
    this.user = request.userInfo;
    this.namespace = request.namespace;
    this.dryRun = request.dryRun === true;
    this.deps = admitter.deps;
    this.#admitter = admitter;
    this.#request = request;
    this.#deadline = deadline;
  }

  get warn(): (message: string) => void {
    // The API server drops a warning that holds a control character.
    return (message) => void (this.warnings ??= []).push(message.replace(/\p{Cc}+/gu, ' '));
  }

  get client(): KubeClient {
    return this.#admitter.client({ namespace: this.namespace, signal: this.signal });
  }

  get log(): Logger {
    const { uid, namespace, name } = this.#request;
    return (this.#log ??= this.#admitter.log.child({ requestId: uid, namespace, name }));
  }

  get signal(): AbortSignal {
    return (this.#signal ??= AbortSignal.timeout(Math.max(0, Math.ceil(this.#deadline - monotonicNow()))));
  }
}

const subjectOf = ({ operation, object, oldObject }: AdmissionRequest): unknown =>
  operation === 'DELETE' ? oldObject : object;

/** Why this is not a request for this webhook, if it is not. */
export function faultInAdmission({ resource }: AdmissionWebhook, request: AdmissionRequest): string | undefined {
  const { kind } = request;
  if (kind?.kind !== resource.kind || kind.group !== resource.group || kind.version !== resource.version) {
    return `This webhook takes only ${resource.apiVersion} ${resource.kind}`;
  }
  const subject = subjectOf(request);
  return isMap(subject) && isMap(subject.metadata) ? undefined : 'The request has no object';
}

export async function admit(
  admitter: Admitter,
  request: AdmissionRequest,
  deadline: number,
): Promise<AdmissionResponse> {
  const { type, operations, options } = admitter.webhook;
  // The configuration may be that of another release, and the handler was not written for this operation.
  if (!operations.includes(request.operation)) return { allowed: true };
  const context = new Context(admitter, request, deadline);
  const original = subjectOf(request) as KubeObject;
  try {
    const object = type === 'mutating' ? cloneJson(original) : original;
    const returned: unknown = await options.handle(object, context);
    // Ignoring these would let through what the author meant to stop or to change.
    if (type === 'validating' && returned !== undefined) {
      throw new TypeError('A validating handler must return nothing, and throw to deny');
    }
    if (returned === false || (returned !== object && isMap(returned) && 'metadata' in returned)) {
      throw new TypeError('A mutating handler must edit the object in place, and throw to deny');
    }
    const patch = object === original ? [] : createJsonPatch(original, object);
    const { warnings } = context;
    if (patch.length === 0) return { allowed: true, warnings };
    return {
      allowed: true,
      patchType: 'JSONPatch',
      patch: Buffer.from(stringifyJson(patch)).toString('base64'),
      warnings,
    };
  } catch (error) {
    const unintended = error instanceof TypeError || error instanceof ReferenceError || error instanceof KubeloomError;
    if (unintended) context.log.error({ err: error }, 'The handler failed, so the request is denied');
    const status = { code: 403, reason: 'Forbidden', message: messageOf(error) };
    return { allowed: false, status, warnings: context.warnings };
  }
}
