import { messageOf } from '../../src/api/errors.ts';
import type { Logger } from '../../src/api/logger.ts';
import { formatKey, type KubeObject } from '../../src/api/object.ts';
import type { Converter, Webhook } from '../../src/api/webhook.ts';
import { isMap } from '../../src/manifests/patch/json.ts';

type ConversionWebhook = Extract<Webhook, { type: 'conversion' }>;

export interface ConversionRequest {
  uid: string;
  desiredAPIVersion: string;
  objects: KubeObject[];
}

interface ConversionResponse {
  result: { status: 'Success' | 'Failure'; message?: string };
  convertedObjects?: KubeObject[];
}

/** Why this is not a request for this webhook, if it is not. */
export function faultInConversion({ resource }: ConversionWebhook, { objects }: ConversionRequest): string | undefined {
  const fits = (object: unknown): boolean => isMap(object) && object.kind === resource.kind && isMap(object.metadata);
  return Array.isArray(objects) && objects.every(fits) ? undefined : `The request has no list of ${resource.plural}`;
}

export async function convert(
  webhook: ConversionWebhook,
  request: ConversionRequest,
  log: Logger,
): Promise<ConversionResponse> {
  const { desiredAPIVersion: desired, objects } = request;
  const stored = webhook.resource.apiVersion;
  const converterOf = (apiVersion: string): Converter => {
    const converter = webhook.converters.get(apiVersion);
    if (!converter) throw new Error(`${apiVersion} is not a version that this webhook knows`);
    return converter;
  };

  const convertedObjects: KubeObject[] = [];
  for (let object of objects) {
    const { apiVersion, metadata } = object;
    try {
      if (apiVersion !== desired) {
        if (apiVersion !== stored) object = merge(object, await converterOf(apiVersion).toStored(object), stored);
        if (desired !== stored) object = merge(object, await converterOf(desired).fromStored(object), desired);
      }
      convertedObjects.push(object);
    } catch (error) {
      const what = `Cannot convert ${formatKey(metadata.namespace, metadata.name)} from ${apiVersion} to ${desired}`;
      log.error({ err: error }, what);
      return { result: { status: 'Failure', message: `${what}: ${messageOf(error)}` } };
    }
  }
  return { result: { status: 'Success' }, convertedObjects };
}

/** What a converter leaves out is carried over, so that forgetting the status or a label does not lose it. */
function merge(object: KubeObject, converted: unknown, apiVersion: string): KubeObject {
  if (!isMap(converted)) throw new TypeError('A converter must return the fields of the other version');
  const metadata = { ...object.metadata };
  for (const field of ['labels', 'annotations'] as const) {
    const changes = (converted as Partial<KubeObject>).metadata?.[field];
    if (changes) metadata[field] = { ...metadata[field], ...changes };
  }
  return { ...object, ...converted, apiVersion, kind: object.kind, metadata };
}
