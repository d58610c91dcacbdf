import type { KubeClient } from './client.ts';
import type { SetupContext } from './context.ts';
import { type Duration, toMilliseconds } from './duration.ts';
import { ConfigError } from './errors.ts';
import type { Resource } from './kind.ts';
import type { Logger } from './logger.ts';
import { isDnsLabel } from './names.ts';
import type { KubeObject } from './object.ts';
import { checkInteger, checkOptions } from './options.ts';
import { isDefinedResource } from './resource.ts';
import { type LabelSelector, toStructuredSelector } from './selector.ts';

export type AdmissionOperation = 'CREATE' | 'UPDATE' | 'DELETE';

/** An object on its way in. On a create it has no uid yet, and with `generateName` it may have no name. */
export type Admitted<T> = { [Field in keyof T]: Field extends 'metadata' ? Partial<T[Field]> : T[Field] };

export interface AdmissionContext<T = KubeObject, Deps = unknown> {
  readonly operation: AdmissionOperation;
  /** The stored object, unless this is a create. */
  readonly oldObject: T | undefined;
  readonly user: { username: string; uid?: string; groups?: string[]; extra?: Record<string, string[]> };
  readonly namespace: string | undefined;
  /** If true, the handler must leave no trace outside its answer. */
  readonly dryRun: boolean;
  /** Shows a warning to the caller, whether the request is allowed or not. */
  readonly warn: (message: string) => void;
  /** Live calls. Names default to the request's namespace. */
  readonly client: KubeClient;
  readonly log: Logger;
  /** Aborts when the webhook's time is up. */
  readonly signal: AbortSignal;
  /** What `setup` returned. */
  readonly deps: Deps;
}

export interface AdmissionOptions<T = KubeObject, Deps = unknown, Config = unknown> {
  /** Default: CREATE and UPDATE. */
  operations?: readonly AdmissionOperation[];
  /** Gets the writes to this subresource, in place of those to the object. */
  subresource?: 'status' | 'ephemeralcontainers' | 'resize';
  /** Only objects with these labels. */
  labels?: LabelSelector;
  /** Only objects in namespaces with these labels. */
  namespaceLabels?: LabelSelector;
  /** CEL expressions that the API server evaluates to decide whether to call. */
  matchConditions?: readonly { name: string; expression: string }[];
  /** What the API server does when it gets no verdict. Default: `Fail`. */
  failurePolicy?: 'Fail' | 'Ignore';
  /** From 1 to 30 s. Default: 10 s. */
  timeout?: Duration;
  /** Set it if the handler changes anything outside its answer, which it must not do in a dry run. */
  sideEffects?: boolean;
  /** Runs once on the admission worker. What it returns becomes `deps`, and is disposed of at shutdown. */
  setup?: (context: SetupContext<Config>) => Deps | Promise<Deps>;
  /** Throw to deny the request with the error's message. On a DELETE, `object` is the one that would be deleted. */
  handle: (object: Admitted<T>, context: AdmissionContext<T, Deps>) => void | Promise<void>;
}

export interface MutationOptions<T = KubeObject, Deps = unknown, Config = unknown> extends AdmissionOptions<
  T,
  Deps,
  Config
> {
  operations?: readonly ('CREATE' | 'UPDATE')[];
  /** Calls it again if a later webhook changes the object. */
  reinvoke?: boolean;
}

interface Route {
  readonly name: string;
  readonly resource: Resource<unknown>;
  /** Where the server takes its requests. It is unique in an operator. */
  readonly path: string;
  /** Milliseconds. */
  readonly timeout: number;
}

export interface AdmissionWebhook<Config = never> extends Route {
  readonly type: 'mutating' | 'validating';
  readonly operations: readonly AdmissionOperation[];
  readonly options: AdmissionOptions<KubeObject, unknown, Config> & { reinvoke?: boolean };
}

/** The fields that differ in the other version. Labels and annotations are merged, and `undefined` removes one. */
export type Converted<T> = Omit<T, keyof KubeObject> & {
  metadata?: { labels?: Record<string, string | undefined>; annotations?: Record<string, string | undefined> };
};

export interface Converter<Stored = KubeObject, Other = KubeObject> {
  toStored: (object: Other) => Converted<Stored> | Promise<Converted<Stored>>;
  fromStored: (object: Stored) => Converted<Other> | Promise<Converted<Other>>;
}

interface Conversions extends Route {
  readonly type: 'conversion';
  /** By apiVersion. */
  readonly converters: ReadonlyMap<string, Converter>;
}

export interface ConversionWebhook<Stored> extends Conversions {
  /** Says how to convert between one other version and the stored one. */
  version<Other>(resource: Resource<Other>, converter: NoInfer<Converter<Stored, Other>>): ConversionWebhook<Stored>;
}

/** `Config` is what its setup needs in the manager's `config` option. */
export type Webhook<Config = never> = AdmissionWebhook<Config> | Conversions;

/** The API server's own, which cannot be changed. */
const CONVERSION_TIMEOUT_MS = 30_000;
const OPTIONS = {
  operations: 'list',
  subresource: 'string',
  labels: 'any',
  namespaceLabels: 'any',
  matchConditions: 'list',
  failurePolicy: 'string',
  timeout: 'any',
  sideEffects: 'boolean',
  setup: 'function',
  handle: 'function',
} as const;

/** Its handler edits the object in place, and the difference is sent as a patch. */
export function mutatingWebhook<T, Deps = undefined, Config = unknown>(
  name: string,
  resource: Resource<T>,
  options: MutationOptions<NoInfer<T>, Deps, Config>,
): AdmissionWebhook<Config> {
  return admissionWebhook('mutating', name, resource, options as AdmissionOptions);
}

/** Its handler sees the object after all mutations, and throws to deny it. */
export function validatingWebhook<T, Deps = undefined, Config = unknown>(
  name: string,
  resource: Resource<T>,
  options: AdmissionOptions<NoInfer<T>, Deps, Config>,
): AdmissionWebhook<Config> {
  return admissionWebhook('validating', name, resource, options as AdmissionOptions);
}

function admissionWebhook(
  type: AdmissionWebhook['type'],
  name: string,
  resource: Resource<unknown>,
  options: AdmissionOptions,
): AdmissionWebhook<unknown> {
  const what = `${type}Webhook('${name}')`;
  const mutates = type === 'mutating';
  if (!isDnsLabel(name)) {
    throw new ConfigError(`${what}: the name must be lower-case letters, digits and hyphens`);
  }
  checkResource(what, resource);
  checkOptions(what, options, mutates ? Object.assign({ reinvoke: 'boolean' }, OPTIONS) : OPTIONS);
  const { operations = ['CREATE', 'UPDATE'], failurePolicy = 'Fail', subresource = 'status' } = options;
  const checkOneOf = (option: string, value: string | undefined, choices: string[]): void => {
    if (!choices.includes(value ?? '')) throw new ConfigError(`${what}: ${option} must be ${choices.join(' or ')}`);
  };
  if (!options.handle) throw new ConfigError(`${what} needs a handle function`);
  for (const operation of operations.length > 0 ? operations : [undefined]) {
    checkOneOf('each of operations', operation, mutates ? ['CREATE', 'UPDATE'] : ['CREATE', 'UPDATE', 'DELETE']);
  }
  checkOneOf('failurePolicy', failurePolicy, ['Fail', 'Ignore']);
  checkOneOf('subresource', subresource, ['status', 'ephemeralcontainers', 'resize']);
  for (const selector of [options.labels, options.namespaceLabels]) toStructuredSelector(selector ?? '');
  const seconds = toMilliseconds(options.timeout ?? '10s', `${what}: timeout`) / 1000;
  const timeout = 1000 * checkInteger(`${what}: timeout, in seconds,`, seconds, 1, 30);
  const path = `/${mutates ? 'mutate' : 'validate'}/${qualifiedName(resource)}/${name}`;
  return Object.freeze({ type, name, resource, path, timeout, operations, options });
}

/** Converts between the versions of a custom kind. `stored` is the version that the API server stores. */
export function conversionWebhook<Stored>(stored: Resource<Stored>): ConversionWebhook<Stored> {
  checkResource('conversionWebhook', stored);
  const name = qualifiedName(stored);
  const what = `conversionWebhook(${stored.kind})`;
  const build = (converters: ReadonlyMap<string, Converter>): ConversionWebhook<Stored> =>
    Object.freeze<ConversionWebhook<Stored>>({
      type: 'conversion',
      name,
      resource: stored,
      path: `/convert/${name}`,
      timeout: CONVERSION_TIMEOUT_MS,
      converters,
      version(other, converter) {
        checkResource(what, other);
        if (qualifiedName(other) !== name || other.version === stored.version || converters.has(other.apiVersion)) {
          throw new ConfigError(`${what}: ${other.apiVersion} ${other.kind} is not a further version of this kind`);
        }
        if (typeof converter?.toStored !== 'function' || typeof converter.fromStored !== 'function') {
          throw new ConfigError(`${what}: version ${other.version} needs the functions toStored and fromStored`);
        }
        return build(new Map([...converters, [other.apiVersion, converter as unknown as Converter]]));
      },
    });
  return build(new Map());
}

/** `websites.example.com`, or `pods.core`. */
export const qualifiedName = ({ plural, group }: Resource<unknown>): string => `${plural}.${group || 'core'}`;

function checkResource(what: string, resource: Resource<unknown>): void {
  if (typeof resource?.plural === 'string') return;
  throw new ConfigError(`${what}: the kind must come from defineResource or kubeloom/kinds`);
}

/** What only the whole list can show. */
export function checkWebhooks(webhooks: readonly Webhook[]): void {
  const paths = new Set<string>();
  for (const webhook of webhooks) {
    if (typeof webhook?.path !== 'string') {
      throw new ConfigError(
        'defineOperator: webhooks come from mutatingWebhook, validatingWebhook or conversionWebhook',
      );
    }
    const { name, path, type, resource } = webhook;
    if (paths.has(path)) throw new ConfigError(`defineOperator: two ${type} webhooks are named '${name}'`);
    paths.add(path);
    if (webhook.type !== 'conversion' || !isDefinedResource(resource)) continue;
    const { otherVersions = [] } = resource.definition;
    if (otherVersions.length === 0) {
      throw new ConfigError(`conversionWebhook(${resource.kind}) takes the stored version, which lists otherVersions`);
    }
    const missing = otherVersions.find(({ apiVersion }) => !webhook.converters.has(apiVersion));
    if (missing) throw new ConfigError(`conversionWebhook(${resource.kind}) lacks the version ${missing.version}`);
  }
}
