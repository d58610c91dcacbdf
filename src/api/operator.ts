import { type Controller, isController, outlineOf } from './controller.ts';
import { ConfigError } from './errors.ts';
import type { MetricsRegistry } from './metrics.ts';
import { checkOptions } from './options.ts';
import { isPermission, type Permission } from './permission.ts';
import { checkWebhooks, type Webhook } from './webhook.ts';

/** Builds a controller from data, on every thread, for kinds that are chosen at run time. */
export interface ControllerFactory<Data = never, Config = never> {
  readonly name: string;
  readonly build: (data: Data) => Controller<Config>;
}

/** List the factory in the operator, then call `manager.add(factory, data)`. `data` must survive structured cloning. */
export function controllerFactory<Data, Config = unknown>(
  name: string,
  build: (data: Data) => Controller<Config>,
): ControllerFactory<Data, Config> {
  if (typeof name !== 'string' || name === '' || typeof build !== 'function') {
    throw new ConfigError('controllerFactory takes a name and a function');
  }
  return Object.freeze({ name, build });
}

export interface OperatorParts<Config> {
  controllers?: readonly Controller<Config>[];
  factories?: readonly ControllerFactory<never, Config>[];
  webhooks?: readonly Webhook<Config>[];
  /** A prom-client registry. Every thread's copy of it is merged into /metrics. */
  metrics?: MetricsRegistry;
  /** From `allow()`: what factories, runnables and webhooks need in the RBAC that `kubeloom generate` writes. */
  permissions?: readonly Permission[];
}

/** `Config` is what its controllers need in the manager's `config` option. */
export interface Operator<Config = never> extends Required<Omit<OperatorParts<Config>, 'metrics'>> {
  readonly metrics?: MetricsRegistry;
  /** The module that every thread imports. */
  readonly url: string;
}

/** Call it with `import.meta.url`, and export the result. */
export function defineOperator<Config = unknown>(url: string, parts: OperatorParts<Config>): Operator<Config> {
  if (typeof url !== 'string' || !URL.canParse(url)) {
    throw new ConfigError('defineOperator takes import.meta.url first, so that the workers can import the module');
  }
  checkOptions('defineOperator', parts, {
    controllers: 'list',
    factories: 'list',
    webhooks: 'list',
    metrics: 'object',
    permissions: 'list',
  });
  const { controllers = [], factories = [], webhooks = [], permissions = [], metrics } = parts;
  if (metrics && typeof metrics.getMetricsAsJSON !== 'function')
    throw new ConfigError('defineOperator: metrics must be a prom-client registry');
  if (!controllers.every(isController)) throw new ConfigError('defineOperator: controllers come from controller()');
  if (!permissions.every(isPermission)) throw new ConfigError('defineOperator: permissions come from allow()');
  checkWebhooks(webhooks);
  const repeated = factories.find(({ name }, at) => factories.findIndex((other) => other.name === name) !== at);
  if (repeated) throw new ConfigError(`defineOperator: two factories are named '${repeated.name}'`);
  return Object.freeze({ url, controllers, factories, webhooks, permissions, metrics });
}

export const isOperator = (value: unknown): value is Operator =>
  typeof (value as Operator | undefined)?.url === 'string' && Array.isArray((value as Operator).controllers);

/** What two threads compare to be sure that they mean the same operator. */
export function operatorOutline({ controllers, factories, webhooks }: Operator): string {
  const parts = [
    ...controllers.map(({ definition }) => outlineOf(definition)),
    ...factories.map(({ name }) => `factory ${name}`),
    ...webhooks.map(({ path }) => `webhook ${path}`),
  ];
  return parts.join('; ') || 'nothing';
}
