import { failure } from './failure.ts';

const MAX_OBJECTS = 500_000;
const VISITS = 5000;
const VISITS_FOR_EACH_FOLDER = 200;
const COPIED_BYTES = 64_000_000;
const COPIED_BYTES_FOR_EACH_OBJECT = 100_000;

/**
 * Bounds the ways in which a few small files can stand for an exponentially large build. Allowances grow with the
 * input, so that a small bomb is refused soon and a large honest build is not refused at all.
 */
export class Budget {
  readonly #folders = new Set<string>();
  #visits = 0;
  #objects = 0;
  #copied = 0;

  enter(folder: string): void {
    const limit = VISITS + VISITS_FOR_EACH_FOLDER * this.#folders.add(folder).size;
    if (++this.#visits > limit)
      throw failure(`the same ${this.#folders.size} kustomizations are included more than ${limit} times`);
  }

  addObjects(count: number): void {
    if ((this.#objects += count) > MAX_OBJECTS) throw failure(`the build has more than ${MAX_OBJECTS} objects`);
  }

  copy(bytes: number): void {
    const limit = COPIED_BYTES + COPIED_BYTES_FOR_EACH_OBJECT * this.#objects;
    if ((this.#copied += bytes) > limit) throw failure(`replacements copy more than ${Math.round(limit / 1e6)} MB`);
  }
}
