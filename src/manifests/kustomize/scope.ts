import type { Budget } from './budget.ts';
import type { Loader } from './files/loader.ts';
import type { KustomizeOptions } from './options.ts';
import type { ResourceSet } from './resources/resource-set.ts';
import type { Schema } from './schema/schema.ts';

/** What a generator or transformer works with. */
export interface Scope {
  readonly resources: ResourceSet;
  readonly loader: Loader;
  readonly schema: Schema;
  readonly options: KustomizeOptions;
  readonly budget: Budget;
}
