import { AsyncLocalStorage } from 'node:async_hooks';
import { KubeloomError, messageOf } from '../api/errors.ts';
import { createTableBuffer, OnceTable, type Entry } from './once-table.ts';

/** What the threads of one pool share. It can be cloned, and so passed in `workerData`. */
export interface OnceMemory {
  readonly buffer: SharedArrayBuffer;
}

export const createOnceMemory = (): OnceMemory => ({ buffer: createTableBuffer() });

/** Lets others take over what a thread was initialising. Call it only after that thread has exited. */
export function reclaimOnce(memory: OnceMemory, threadId: number): void {
  void new OnceTable(memory.buffer).reclaim(threadId);
}

/** This thread's copy of a published value. It is decoded on first use, outside the lock. */
interface Copy {
  readonly entry: Entry;
  bytes: Buffer | undefined;
  value?: unknown;
}

type Step = { copy: Copy } | { claimed: Entry } | { awaited: Entry };

/** One thread's access to a pool's values. */
export class OnceScope {
  readonly #table: OnceTable;
  readonly #copies = new Map<string, Copy>();
  #sweepAt = 0;
  /** The claims of the initialisers that led to the running code, outermost first. */
  readonly #callers = new AsyncLocalStorage<readonly Entry[]>();
  #running = 0;

  constructor(memory: OnceMemory) {
    this.#table = new OnceTable(memory.buffer);
  }

  /** See {@link once}. */
  async run<T>(name: string, init: () => T | Promise<T>): Promise<T> {
    let copy = this.#copies.get(name);
    if (copy !== undefined && this.#table.isCurrent(copy.entry)) return valueOf(copy) as T;
    const callers = this.#callers.getStore() ?? [];
    for (copy = undefined; copy === undefined;) {
      const step = await this.#table.locked(() => this.#nextStep(name, callers));
      if ('awaited' in step) await this.#table.whileCurrent(step.awaited);
      else copy = 'copy' in step ? step.copy : await this.#initialise(name, step.claimed, callers, init);
    }
    return valueOf(copy) as T;
  }

  /** Frees a published value, so that the next `run` on any thread initialises it again. */
  forget(name: string): void {
    this.#copies.delete(name);
    void this.#table.locked(() => {
      const entry = this.#table.find(name);
      if (entry !== undefined && this.#table.isPublished(entry)) this.#table.free(entry);
    });
  }

  #nextStep(name: string, allCallers: readonly Entry[]): Step {
    const table = this.#table;
    const found = table.find(name);
    if (found !== undefined && table.isPublished(found)) return { copy: this.#copyOf(name, found) };
    // A timer that an initialiser left behind still carries its claim.
    const callers = allCallers.filter((claim) => table.isCurrent(claim));
    for (let link = found; link !== undefined; link = table.awaitedBy(link)) {
      const { block } = link;
      if (callers.some((claim) => claim.block === block)) {
        throw new KubeloomError('ONCE_RECURSION', `once('${name}') is recursive: its initialiser waits for itself.`);
      }
    }
    const claim = found ?? table.claim(name);
    if (callers.length > 0) table.setAwaited(callers[callers.length - 1], claim);
    return found === undefined ? { claimed: claim } : { awaited: claim };
  }

  async #initialise(name: string, claim: Entry, callers: readonly Entry[], init: () => unknown): Promise<Copy> {
    const table = this.#table;
    let bytes: Buffer;
    this.#running++;
    try {
      bytes = serialise(name, await this.#callers.run([...callers, claim], init));
    } catch (error) {
      await table.locked(() => table.free(claim));
      throw error;
    } finally {
      // Before Node 24, an enabled AsyncLocalStorage slows down every promise of the thread.
      if (--this.#running === 0) this.#callers.disable();
    }
    return table.locked(() => {
      try {
        return this.#copyOf(name, table.publish(name, bytes));
      } finally {
        table.free(claim);
      }
    });
  }

  #copyOf(name: string, entry: Entry): Copy {
    const known = this.#copies.get(name);
    if (known !== undefined && this.#table.isCurrent(known.entry)) return known;
    if (this.#copies.size >= this.#sweepAt) {
      // Other threads forget values without telling this one.
      for (const [key, copy] of this.#copies) if (!this.#table.isCurrent(copy.entry)) this.#copies.delete(key);
      this.#sweepAt = this.#copies.size * 2;
    }
    const copy = { entry, bytes: this.#table.read(entry) };
    this.#copies.set(name, copy);
    return copy;
  }
}

function serialise(name: string, value: unknown): Buffer {
  try {
    return process.getBuiltinModule('node:v8').serialize(value);
  } catch (cause) {
    const message = `once('${name}') must give data that can be copied between threads: ${messageOf(cause)}`;
    throw new KubeloomError('ONCE_NOT_SERIALISABLE', message, { cause });
  }
}

function valueOf(copy: Copy): unknown {
  if (copy.bytes !== undefined) {
    copy.value = process.getBuiltinModule('node:v8').deserialize(copy.bytes);
    copy.bytes = undefined;
    freezeDeeply(copy.value);
  }
  return copy.value;
}

/** A change would reach the callers on one thread and not the others. */
function freezeDeeply(value: unknown): void {
  if (typeof value !== 'object' || value === null || Object.isFrozen(value)) return;
  if (ArrayBuffer.isView(value) || value instanceof RegExp) return;
  Object.freeze(value);
  for (const child of value instanceof Map ? value.values() : Object.values(value)) freezeDeeply(child);
}

type Scope = Pick<OnceScope, 'run' | 'forget'>;

// `once` is a free function, so this is the one piece of module state: which pool the running code belongs to.
let threadScope: Scope | undefined;
const enclosingScope = new AsyncLocalStorage<OnceScope>();

const currentScope = (): Scope => enclosingScope.getStore() ?? (threadScope ??= new OnceScope(createOnceMemory()));

/** Makes `once` use this scope on this thread. A worker belongs to one pool for life. */
export function bindOnce(scope: Scope): void {
  threadScope = scope;
}

/** Makes `once` use this scope in `fn` and in all that it starts. The main thread can serve several pools. */
export function withOnce<T>(scope: OnceScope, fn: () => T): T {
  return enclosingScope.run(scope, fn);
}

/**
 * Runs `init` on exactly one thread of the pool and gives every caller its value. The others wait without blocking.
 * Outside a pool, the scope is the calling thread.
 *
 * The value must be data that structured cloning can copy, and its objects and arrays arrive frozen. If `init` throws,
 * only its own caller gets the error. Then, or if its thread dies, nothing is published and the next caller tries.
 * An initialiser that waits for itself, directly or through others, throws.
 */
export function once<T>(name: string, init: () => T | Promise<T>): Promise<T> {
  return currentScope().run(name, init);
}

/** Frees a value that `once` published. */
export function forgetOnce(name: string): void {
  currentScope().forget(name);
}
