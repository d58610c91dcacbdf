import type { Index } from '../../api/cache.ts';
import { sameKind } from '../../api/controller.ts';
import type { CacheOptions, Declaration } from '../../api/declaration.ts';
import type { LabelSelector } from '../../api/selector.ts';
import type { StoreAddress } from '../../shared/controller-cache.ts';
import { Informer, type InformerEnvironment, selectorsOf } from './informer.ts';
import { NamespaceSet } from './namespace-set.ts';

export type NamespaceChoice = readonly string[] | { labels: LabelSelector };

/** One declaration's use of an informer. */
export interface Subscription {
  informer: Informer;
  address: StoreAddress;
  release(): Promise<void>;
}

interface Shared {
  scope: string;
  transform: CacheOptions['transform'];
  users: number;
}

/** One informer for each kind and scope, for as long as a controller uses it. */
export class InformerRegistry {
  readonly #environment: InformerEnvironment;
  readonly #informers = new Map<Informer, Shared>();
  readonly #namespaces: NamespaceSet;
  readonly #namespaceInformer: Informer | undefined;

  constructor(environment: InformerEnvironment, namespaces: NamespaceChoice = ['']) {
    this.#environment = environment;
    if ('labels' in namespaces) {
      const kind = { apiVersion: 'v1', kind: 'Namespace' };
      const options = { labels: namespaces.labels, metadataOnly: true };
      this.#namespaceInformer = new Informer(kind, options, new NamespaceSet(['']), environment);
    }
    this.#namespaces = new NamespaceSet(this.#namespaceInformer ?? (namespaces as readonly string[]));
  }

  indexLabels(root: number): void {
    this.informers.find(({ cache }) => cache.store.root === root)?.indexLabels();
  }

  get informers(): Informer[] {
    return [...(this.#namespaceInformer ? [this.#namespaceInformer] : []), ...this.#informers.keys()];
  }

  /** The informer does nothing until `start`. One that runs cannot gain an index, so a new index gets a new informer. */
  subscribe(declaration: Declaration, controllerIndexes: readonly Index[]): Subscription {
    const { kind, namespaces, transform, metadataOnly = false, managedFields = false } = declaration;
    const place = namespaces && [...new Set(namespaces)].sort();
    const scope = JSON.stringify([
      kind.apiVersion,
      kind.kind,
      selectorsOf(declaration),
      place,
      metadataOnly,
      managedFields,
    ]);
    const needed = controllerIndexes.filter((index) => sameKind(index.kind, kind));
    const suits = ([{ started, cache }, shared]: [Informer, Shared]): boolean =>
      shared.scope === scope &&
      shared.transform === transform &&
      (!started || needed.every((index) => cache.indexes.includes(index)));

    const [informer, shared] = [...this.#informers].find(suits) ?? [
      new Informer(kind, declaration, place ? new NamespaceSet(place) : this.#namespaces, this.#environment),
      { scope, transform, users: 0 },
    ];
    this.#informers.set(informer, shared);
    shared.users++;
    const { indexes, store } = informer.cache;
    for (const index of needed) if (!indexes.includes(index)) indexes.push(index);
    return {
      informer,
      address: { root: store.root, indexes: controllerIndexes.map((index) => indexes.indexOf(index)) },
      release: async () => {
        if (--shared.users === 0 && this.#informers.delete(informer)) await informer.stop(true);
      },
    };
  }

  start(): void {
    for (const informer of this.informers) informer.start();
  }

  async stop(): Promise<void> {
    const { informers } = this;
    this.#informers.clear();
    await Promise.all(informers.map((informer) => informer.stop(false)));
  }
}
