import type { Cache } from '../../src/api/cache.ts';
import type { KubeClient } from '../../src/api/client.ts';
import type { Context, ControllerHandle, ManagerHandle } from '../../src/api/context.ts';
import { ConfigError } from '../../src/api/errors.ts';
import type { Kind } from '../../src/api/kind.ts';
import type { Logger } from '../../src/api/logger.ts';
import type { ObjectRef } from '../../src/api/object.ts';
import { reasonsIn, type Trigger } from '../../src/api/trigger.ts';
import { type ListArguments, toQuery } from '../../src/shared/controller-cache.ts';
import type { AddedController } from '../../src/shared/pool-messages.ts';
import { applyChild, type Body } from './children.ts';
import { recordEvent } from './events.ts';
import type { Run } from './run.ts';
import { PendingStatus } from './status.ts';
import type { Subject } from './subject.ts';

/** What the user's code gets. Each member is a getter, so a run pays only for those that it takes. */
export class RunContext implements Context {
  readonly #run: Run;
  readonly #subject: Subject | undefined;

  /** `.deleted` has no subject. */
  constructor(run: Run, subject?: Subject) {
    this.#run = run;
    this.#subject = subject;
  }

  get apply(): Context['apply'] {
    return (kind, body) => applyChild(this.#run, this.#need('apply'), kind, body as Body) as never;
  }

  get status(): Context['status'] {
    const subject = this.#need('status');
    return (subject.status ??= new PendingStatus(this.#run, subject)).writer;
  }

  get event(): Context['event'] {
    const subject = this.#need('event');
    return (type, reason, message) => recordEvent(this.#run, subject, type, reason, message);
  }

  get cache(): Cache {
    const run = this.#run;
    const { controller } = run;
    return {
      async get(kind: Kind<unknown>, ref: ObjectRef) {
        const stores = await controller.storesOf(kind);
        run.checkAlive();
        return run.view.get(stores, controller.cache.locate(stores, ref, run.objectKey.namespace));
      },
      async list(...args: ListArguments) {
        const query = toQuery(args);
        const stores = await controller.storesOf(query.kind);
        run.checkAlive();
        return run.view.list(stores, query);
      },
    } as Cache;
  }

  get client(): KubeClient {
    return this.#run.client;
  }

  get log(): Logger {
    return this.#run.log;
  }

  get signal(): AbortSignal {
    return this.#run.signal;
  }

  get deps(): unknown {
    return this.#run.controller.deps;
  }

  get trigger(): Trigger {
    const { reasons, failures } = this.#run.order;
    return { reasons: reasonsIn(reasons), failures };
  }

  get manager(): ManagerHandle {
    const { controller, order } = this.#run;
    const { main } = controller.thread;
    const handle = <Data>({ id, name, data }: AddedController): ControllerHandle<Data> => ({
      name,
      data: data as Data,
      async stop() {
        const stopped = main('stopController', id);
        // Stopping waits for the controller's runs, and this is one of them.
        if (id === controller.id) stopped.catch(() => {});
        else await stopped;
      },
    });
    return {
      add: async ({ name }, data) => handle(await main('addController', name, data, order.slot, order.epoch)),
      running: async ({ name }) => (await main('addedControllers', name)).map((added) => handle(added)),
    };
  }

  #need(member: string): Subject {
    if (this.#subject) return this.#subject;
    throw new ConfigError(`.deleted has no ${member}, because the object is gone. Use client`);
  }
}
