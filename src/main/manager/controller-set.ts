import type { ControllerOptions } from '../../api/controller-options.ts';
import { type Controller, isController, primaryOf } from '../../api/controller.ts';
import { ConfigError } from '../../api/errors.ts';
import type { Operator } from '../../api/operator.ts';
import { type AddedController, type ControllerOrigin, type ManagerApi, NO_SLOT } from '../../shared/pool-messages.ts';
import { checkGate } from '../../shared/write-check.ts';
import { controllerSettings } from './controller-settings.ts';
import type { Engine } from './engine.ts';
import { checkCloneable } from './options.ts';
import { shuttingDown } from './runnables.ts';
import { type Registration, RunningController } from './running-controller.ts';

/** A manager's controllers: those that the operator lists, and those that come and go while it runs. */
export class ControllerSet {
  /** By registration id. */
  readonly running: Map<number, RunningController> = new Map();
  readonly #operator: Operator;
  readonly #defaults: ControllerOptions;
  readonly #workers: number;
  readonly #registered = new Map<number, Registration>();
  readonly #stops = new Map<number, Promise<void>>();
  #engine: Engine | undefined;
  #lastId = 0;
  #closed = false;

  readonly api: ManagerApi = {
    watchKind: (id, kind) => this.running.get(id)!.watchKind(kind),
    indexLabels: (root) => this.#engine!.registry.indexLabels(root),
    addController: async (factory, data, slot, epoch) => {
      const engine = this.#engine!;
      checkGate(engine.gate, slot, epoch);
      return this.addBuilt(factory, data, engine.election?.sharded && slot !== NO_SLOT ? slot : undefined);
    },
    addedControllers: (factory) =>
      [...this.#registered.values()]
        .filter(({ id, origin }) => 'factory' in origin && origin.factory === factory && !this.#stops.has(id))
        .map(describe),
    stopController: (id) => this.stop(id),
  };

  constructor(operator: Operator, defaults: ControllerOptions, workers: number) {
    this.#operator = operator;
    this.#defaults = defaults;
    this.#workers = workers;
    operator.controllers.forEach((controller, listed) => this.#register(controller, { listed }));
  }

  /** Starts those that are registered by now. Their informers wait for `registry.start`. */
  async start(engine: Engine): Promise<void> {
    this.#engine = engine;
    const controllers = [...this.#registered.values()].map((registration) => this.#create(registration, engine));
    await Promise.all(controllers.map((controller) => controller.start(false)));
  }

  addBuilt(factoryName: string, data: unknown, slot?: number): Promise<AddedController> {
    const factory = this.#operator.factories.find(({ name }) => name === factoryName);
    if (!factory)
      throw new ConfigError(`List factory '${factoryName}' in defineOperator's factories, so that workers can find it`);
    checkCloneable(`The data for factory '${factoryName}'`, data);
    const origin = { factory: factoryName, data: structuredClone(data) };
    const controller = factory.build(structuredClone(data) as never);
    if (!isController(controller)) throw new ConfigError(`Factory '${factoryName}' must return a controller, at once`);
    return this.add(controller, origin, slot);
  }

  /** Before the start, it only registers. A failure afterwards leaves nothing behind, and the manager goes on. */
  async add(controller: Controller, origin: ControllerOrigin, slot?: number): Promise<AddedController> {
    if (this.#closed) throw shuttingDown();
    const registration = this.#register(controller, origin, slot);
    if (!this.#engine) return describe(registration);
    try {
      const started = this.#create(registration, this.#engine).start(true);
      this.#engine.registry.start();
      await started;
    } catch (error) {
      await this.stop(registration.id);
      throw error;
    }
    if (this.#closed) throw shuttingDown();
    return describe(registration);
  }

  stop(id: number): Promise<void> {
    if (!this.#registered.has(id)) return Promise.resolve();
    if (!this.#stops.has(id))
      this.#stops.set(
        id,
        this.#remove(id).finally(() => this.#stops.delete(id)),
      );
    return this.#stops.get(id)!;
  }

  /** Resolves once no run of the slot is left. Controllers that belong to it go with it. */
  async release(slot: number, cause?: 'leadership'): Promise<void> {
    const controllers = [...this.running.values()];
    const released = Promise.all(controllers.map((controller) => controller.release(slot, cause)));
    const stopBound = (): void => {
      for (const { id, slot: bound } of this.#registered.values())
        if (bound === slot) this.stop(id).catch(this.#engine!.fail);
    };
    stopBound();
    await released;
    // A run that was still going may have added one.
    if (!this.#engine!.tenures.has(slot)) stopBound();
  }

  /** Takes no new controller and no new work, and resolves when every run has ended. */
  async drain(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.running.values()].map((controller) => controller.drain()));
  }

  async #remove(id: number): Promise<void> {
    const controller = this.running.get(id);
    if (controller) {
      await controller.drain();
      if (!this.#closed) await controller.remove();
      controller.dispatcher.stop();
    }
    this.running.delete(id);
    this.#registered.delete(id);
  }

  #create(registration: Registration, engine: Engine): RunningController {
    const controller = new RunningController(registration, engine);
    this.running.set(registration.id, controller);
    engine.observe(controller);
    return controller;
  }

  #register({ definition }: Controller, origin: ControllerOrigin, slot?: number): Registration {
    const { name, options } = definition;
    primaryOf(definition);
    const settings = controllerSettings(`controller('${name}')`, options, this.#defaults, this.#workers);
    const namesake = [...this.#registered.values()].find((other) => other.definition.name === name);
    if (namesake && !settings.skipNameValidation) {
      // Waiting for a stop could be for ever: the caller may be one of the runs that it waits for.
      throw new ConfigError(
        this.#stops.has(namesake.id)
          ? `A controller named '${name}' is still stopping. Add it again once its runs have ended`
          : `A controller named '${name}' exists already. They would share metrics and a field manager, ` +
              'so rename one or set skipNameValidation',
      );
    }
    const registration = { id: ++this.#lastId, definition, settings, origin, slot };
    this.#registered.set(registration.id, registration);
    return registration;
  }
}

function describe({ id, definition, origin }: Registration): AddedController {
  return { id, name: definition.name, data: 'data' in origin ? origin.data : undefined };
}
