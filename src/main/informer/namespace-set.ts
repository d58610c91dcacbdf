import type { Informer } from './informer.ts';

/** The namespaces that informers watch. The one name '' stands for all of them. */
export class NamespaceSet {
  readonly names: Set<string>;
  /** Called after `names` or `known` has changed. */
  readonly observers: Set<() => void> = new Set();
  readonly #source: Informer | undefined;

  /** Given an informer of Namespaces, the set follows what it holds. */
  constructor(from: readonly string[] | Informer) {
    this.names = new Set('cache' in from ? [] : from);
    if (!('cache' in from)) return;
    this.#source = from;
    const announce = (): void => {
      if (from.synced) for (const observer of this.observers) observer();
    };
    from.observers.add(announce);
    from.cache.listeners.add(({ type, stored }) => {
      if (type === 'modified') return;
      if (type === 'added') this.names.add(stored.key);
      else this.names.delete(stored.key);
      announce();
    });
  }

  get known(): boolean {
    return this.#source?.synced ?? true;
  }

  get problem(): unknown {
    return this.#source?.problem;
  }
}
