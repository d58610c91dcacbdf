import type { KeyQueue } from '../../api/controller-options.ts';
import { parseKey } from '../../api/object.ts';
import { Fifo } from './fifo.ts';

/** While both kinds of work wait, one key in this many comes from the backlog. */
const BACKLOG_TURN = 4;

interface Place {
  key: string;
}

/** Namespaces take turns, and each is first in, first out. */
class Turns {
  /** A key's current place. Any other place that names the key was left behind by `delete`. */
  readonly #places = new Map<string, Place>();
  readonly #lines = new Map<string, Fifo<Place>>();
  readonly #order = new Fifo<string>();

  push(key: string): void {
    const { namespace = '' } = parseKey(key);
    let line = this.#lines.get(namespace);
    if (line === undefined) {
      this.#lines.set(namespace, (line = new Fifo()));
      this.#order.push(namespace);
    }
    const place = { key };
    this.#places.set(key, place);
    line.push(place);
  }

  delete(key: string): boolean {
    return this.#places.delete(key);
  }

  pop(): string | undefined {
    for (let namespace; (namespace = this.#order.pop()) !== undefined;) {
      const line = this.#lines.get(namespace)!;
      const place = line.pop()!;
      if (line.size > 0) this.#order.push(namespace);
      else this.#lines.delete(namespace);
      if (this.#places.get(place.key) === place && this.delete(place.key)) return place.key;
    }
    return undefined;
  }
}

/** Fresh changes go ahead of first-list and resync work, which still gets a fixed share. */
export class PriorityQueue implements KeyQueue {
  readonly #fresh = new Turns();
  readonly #backlog = new Turns();
  #pops = 0;

  push(key: string, fresh: boolean): void {
    (fresh ? this.#fresh : this.#backlog).push(key);
  }

  promote(key: string): void {
    if (this.#backlog.delete(key)) this.#fresh.push(key);
  }

  pop(): string | undefined {
    if (++this.#pops % BACKLOG_TURN === 0) return this.#backlog.pop() ?? this.#fresh.pop();
    return this.#fresh.pop() ?? this.#backlog.pop();
  }
}
