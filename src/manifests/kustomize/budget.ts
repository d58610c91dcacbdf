import { failure } from './failure.ts';

const LIMITS = {
  kustomizations: 50_000,
  objects: 500_000,
  'characters copied by replacements': 64_000_000,
};

/** Bounds the things by which a few small files can stand for an exponentially large build. */
export class Budget {
  readonly #left = { ...LIMITS };

  spend(what: keyof typeof LIMITS, amount: number): void {
    if ((this.#left[what] -= amount) < 0) throw failure(`the build exceeds the limit of ${LIMITS[what]} ${what}`);
  }
}
