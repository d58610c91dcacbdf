import {
  type Controller,
  type ControllerDefinition,
  isController,
  outlineOf,
  primaryOf,
} from '../../src/api/controller.ts';
import { ConfigError, KubeloomError, messageOf } from '../../src/api/errors.ts';
import type { Kind } from '../../src/api/kind.ts';
import type { Logger } from '../../src/api/logger.ts';
import type { Operator } from '../../src/api/operator.ts';
import { parseJson } from '../../src/client/json.ts';
import { ControllerCache, type DeclaredStore } from '../../src/shared/controller-cache.ts';
import { Lane } from '../../src/shared/lane.ts';
import { importModule } from '../../src/shared/operator-module.ts';
import type { ControllerSpec } from '../../src/shared/pool-messages.ts';
import { disposeOf } from '../common/thread-services.ts';
import type { Thread } from './thread.ts';

/** One controller on one worker. */
export class WorkerController {
  readonly id: number;
  readonly thread: Thread;
  readonly definition: ControllerDefinition;
  readonly lane: Lane;
  readonly cache: ControllerCache;
  readonly primary: DeclaredStore;
  readonly log: Logger;
  readonly prunes: boolean;
  deps: unknown;

  static async start(thread: Thread, operator: Operator, spec: ControllerSpec): Promise<WorkerController> {
    const { definition } = await locate(operator, spec);
    const controller = new WorkerController(thread, definition, spec);
    const { config, namespace } = thread.task;
    try {
      const client = thread.client({ namespace, fieldManager: definition.name });
      controller.deps = await definition.setup?.({ config, client, log: controller.log });
    } catch (cause) {
      const message = `The setup of controller '${definition.name}' failed: ${messageOf(cause)}`;
      throw new KubeloomError('SETUP_FAILED', message, { cause });
    }
    return controller;
  }

  private constructor(thread: Thread, definition: ControllerDefinition, spec: ControllerSpec) {
    this.id = spec.id;
    this.thread = thread;
    this.definition = definition;
    this.prunes = definition.declarations.some(({ prune }) => prune);
    this.lane = new Lane(spec.concurrency, spec.lane);
    this.log = thread.log.child({ controller: definition.name });
    this.cache = new ControllerCache(definition, thread.heap, parseJson, {
      log: () => this.log,
      // The call fails only at shutdown, and lists are right without the index.
      indexLabels: (root) => void thread.main('indexLabels', root).catch(() => {}),
    });
    const stores = definition.declarations.map((declaration, at) => this.cache.attach(declaration, spec.stores[at]));
    this.primary = stores[definition.declarations.indexOf(primaryOf(definition))];
  }

  /** The stores of a kind. With `.ownsAny()`, the first use of a kind starts its informer. */
  async storesOf(kind: Kind<unknown>, toOwn: boolean = false): Promise<readonly DeclaredStore[]> {
    const { name, ownsAny } = this.definition;
    const suits = ({ declaration }: DeclaredStore): boolean => !toOwn || declaration.role === 'owns';
    const missing = (): boolean => !this.cache.storesOf(kind).some(suits);
    if (missing() && ownsAny) {
      const named = { apiVersion: kind.apiVersion, kind: kind.kind };
      const address = await this.thread.main('watchKind', this.id, named);
      if (missing()) this.cache.attach({ ...ownsAny, role: 'owns', kind: named }, address);
    }
    if (toOwn && missing())
      throw new ConfigError(`Add .owns(${kind.kind}) to controller('${name}') before it applies one`);
    return this.cache.declared(kind);
  }

  dispose(): Promise<void> {
    return disposeOf(this.deps, this.log);
  }
}

async function locate(
  { url, controllers, factories }: Operator,
  { origin, outline }: ControllerSpec,
): Promise<Controller> {
  if ('listed' in origin) return controllers[origin.listed];
  const candidates =
    'factory' in origin
      ? [factories.find(({ name }) => name === origin.factory)?.build(origin.data as never)]
      : Object.values(await importModule(url));
  const controller = candidates.filter(isController).find(({ definition }) => outlineOf(definition) === outline);
  if (controller) return controller;
  throw new ConfigError(
    'factory' in origin
      ? `Factory '${origin.factory}' must build the same controller on every thread. The main thread has ${outline}`
      : `${url} must export controller ${outline}, so that the workers can find it`,
  );
}
