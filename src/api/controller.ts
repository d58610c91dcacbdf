import type { Index } from './cache.ts';
import type { BaseContext, Context, ReconcileResult, SetupContext } from './context.ts';
import type { ControllerOptions } from './controller-options.ts';
import { checkDeclared } from './declaration.ts';
import type { CacheOptions, Declaration, ForOptions, OwnsOptions, Role, WatchesOptions } from './declaration.ts';
import { ConfigError } from './errors.ts';
import type { Kind, ObjectOf } from './kind.ts';
import type { KubeObject, ObjectKey, ObjectRef, Unstructured } from './object.ts';
import { allow, type Permission, type PermissionOptions, type PermissionTarget, type Verb } from './permission.ts';

/** Feeds keys from outside the cluster. It runs on the main thread while the controller is active. */
export type Source = (enqueue: (ref: ObjectRef) => void, signal: AbortSignal) => Promise<void>;

type Handler<Subject, With> = (subject: Subject, context: With) => ReconcileResult | Promise<ReconcileResult>;
type AnyKind = Kind<unknown>;

/** What the builder has collected. */
export interface ControllerDefinition {
  readonly name: string;
  readonly options: ControllerOptions;
  readonly declarations: readonly Declaration[];
  readonly ownsAny?: OwnsOptions;
  readonly indexes: readonly Index[];
  readonly sources: readonly Source[];
  readonly permissions: readonly Permission[];
  readonly finalizers: readonly { name: string; cleanup: (object: KubeObject, context: Context) => unknown }[];
  readonly setup?: (context: SetupContext) => unknown;
  readonly reconcile?: Handler<KubeObject, Context>;
  readonly deleted?: (key: ObjectKey, context: BaseContext) => unknown;
}

/** Any controller, as an operator lists it. `Config` is what its `.setup` needs from the manager. */
export interface Controller<Config = never> {
  readonly definition: ControllerDefinition;
  /** For inference only. */
  readonly '~config'?: (config: Config) => void;
}

const FINALIZER_NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?\/[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;

/** Each method returns a new builder, and none does any I/O. */
export class ControllerBuilder<
  T,
  Owned extends AnyKind,
  Readable extends AnyKind,
  Deps,
  Config,
> implements Controller<Config> {
  readonly definition: ControllerDefinition;
  declare readonly '~config'?: (config: Config) => void;

  constructor(definition: ControllerDefinition) {
    this.definition = definition;
  }

  /** The kind whose objects are reconciled. */
  for<K extends AnyKind>(
    kind: K,
    options: ForOptions<ObjectOf<K>> = {},
  ): ControllerBuilder<ObjectOf<K>, Owned, Readable | K, Deps, Config> {
    if (this.definition.declarations.some(({ role }) => role === 'for')) this.#refuse('.for is called twice');
    return this.#declare('for', kind, options);
  }

  /** A kind that `apply` may write. A change to a child reconciles the owner that controls it. */
  owns<K extends AnyKind>(
    kind: K,
    options: OwnsOptions<ObjectOf<K>> = {},
  ): ControllerBuilder<T, Owned | K, Readable | K, Deps, Config> {
    return this.#declare('owns', kind, options);
  }

  /** Lets `apply` write any kind, and watches each from its first use, with these options. */
  ownsAny(options: OwnsOptions<Unstructured> = {}): ControllerBuilder<T, AnyKind, AnyKind, Deps, Config> {
    checkDeclared(`controller('${this.definition.name}').ownsAny`, 'owns', options as object);
    if (options.prune) this.#refuse('.ownsAny cannot prune, because it forgets its kinds at a restart');
    return this.#with({ ownsAny: options as object });
  }

  /** A kind whose changes reconcile the objects that `map` names. */
  watches<K extends AnyKind>(
    kind: K,
    options: WatchesOptions<ObjectOf<K>>,
  ): ControllerBuilder<T, Owned, Readable | K, Deps, Config> {
    return this.#declare('watches', kind, options ?? {});
  }

  /** A kind that is cached and triggers nothing. */
  reads<K extends AnyKind>(
    kind: K,
    options: CacheOptions<ObjectOf<K>> = {},
  ): ControllerBuilder<T, Owned, Readable | K, Deps, Config> {
    return this.#declare('reads', kind, options);
  }

  /** Declares what `client` calls need, for the RBAC that `kubeloom generate` writes. */
  allow(target: PermissionTarget, verbs: readonly Verb[], options?: PermissionOptions): this {
    return this.#with({ permissions: [...this.definition.permissions, allow(target, verbs, options)] });
  }

  indexes(...indexes: Index[]): this {
    return this.#with({ indexes: [...this.definition.indexes, ...indexes] });
  }

  source(source: Source): this {
    return this.#with({ sources: [...this.definition.sources, this.#checked('source', source)] });
  }

  /** Runs once on each worker. Its result is `deps`, and is disposed at shutdown if it is disposable. */
  setup<Result, Needs = unknown>(
    setup: (context: SetupContext<Needs>) => Result,
  ): ControllerBuilder<T, Owned, Readable, Awaited<Result>, Needs> {
    return this.#once('setup', setup);
  }

  /** Holds up the object's deletion until `cleanup` has succeeded. */
  finalizer(name: string, cleanup: (object: T, context: Context<T, Owned, Readable, Deps>) => unknown): this {
    const { finalizers } = this.definition;
    if (!FINALIZER_NAME.test(name)) this.#refuse(`a finalizer's name looks like 'example.com/dns', not '${name}'`);
    if (finalizers.some((other) => other.name === name)) this.#refuse(`finalizer '${name}' is declared twice`);
    return this.#with({ finalizers: [...finalizers, { name, cleanup: this.#checked('finalizer', cleanup) as never }] });
  }

  /** Called after an object is gone. A deletion is missed while the operator is down; a finalizer is not. */
  deleted(handler: (key: ObjectKey, context: BaseContext<Readable, Deps>) => unknown): this {
    return this.#once('deleted', handler);
  }

  /** The object is a private copy. */
  reconcile(reconciler: Handler<T, Context<T, Owned, Readable, Deps>>): this {
    return this.#once('reconcile', reconciler);
  }

  #declare<Next>(role: Role, kind: AnyKind, options: object): Next {
    if (typeof kind?.apiVersion !== 'string' || typeof kind.kind !== 'string') {
      this.#refuse(`.${role} needs a kind, from defineResource or kubeloom/kinds`);
    }
    checkDeclared(`controller('${this.definition.name}').${role}(${kind.kind})`, role, options);
    return this.#with({ declarations: [...this.definition.declarations, { ...options, role, kind }] });
  }

  #once<Next>(part: 'setup' | 'deleted' | 'reconcile', handler: unknown): Next {
    if (this.definition[part]) this.#refuse(`.${part} is called twice`);
    return this.#with({ [part]: this.#checked(part, handler) });
  }

  #checked<F>(method: string, handler: F): F {
    return typeof handler === 'function' ? handler : this.#refuse(`.${method} needs a function`);
  }

  #with<Next>(change: Partial<ControllerDefinition>): Next {
    return new ControllerBuilder({ ...this.definition, ...change }) as Next;
  }

  #refuse(problem: string): never {
    throw new ConfigError(`controller('${this.definition.name}'): ${problem}`);
  }
}

/** The name is the controller's field manager, and labels its logs and metrics. */
export function controller(
  name: string,
  options: ControllerOptions = {},
): ControllerBuilder<never, never, never, undefined, unknown> {
  if (typeof name !== 'string' || name === '') throw new ConfigError('A controller needs a name');
  if (!/^[!-~][ -~]{0,127}$/.test(name)) {
    throw new ConfigError(`A controller's name is 128 printable ASCII characters at most, not ${JSON.stringify(name)}`);
  }
  return new ControllerBuilder({
    name,
    options,
    declarations: [],
    indexes: [],
    sources: [],
    permissions: [],
    finalizers: [],
  });
}

export const sameKind = (a: AnyKind, b: AnyKind): boolean => a.kind === b.kind && a.apiVersion === b.apiVersion;

/** Refuses an unfinished controller, and gives its `.for`. */
export function primaryOf({ name, declarations, indexes, reconcile }: ControllerDefinition): Declaration {
  if (!reconcile) throw new ConfigError(`controller('${name}') has no reconciler: call .reconcile()`);
  const primary = declarations.find(({ role }) => role === 'for');
  if (!primary) throw new ConfigError(`controller('${name}') has no kind: call .for()`);
  for (const index of indexes) {
    if (declarations.some(({ kind }) => sameKind(kind, index.kind))) continue;
    const { kind } = index.kind;
    throw new ConfigError(`controller('${name}'): index '${index.name}' is on ${kind}, so add .reads(${kind})`);
  }
  return primary;
}

/** What two threads compare to be sure that they mean the same controller. */
export function outlineOf({ name, declarations, indexes, finalizers }: ControllerDefinition): string {
  const parts = [
    ...declarations.map(({ role, kind }) => `${role} ${kind.apiVersion} ${kind.kind}`),
    ...indexes.map((index) => `index ${index.name}`),
    ...finalizers.map((finalizer) => `finalizer ${finalizer.name}`),
  ];
  return `${name} (${parts.join(', ')})`;
}

export const isController = (value: unknown): value is Controller =>
  Array.isArray((value as Controller | undefined)?.definition?.declarations);
