import { structs } from './generated/built-in.ts';
import { GoTypes } from './go-types.ts';
import { own } from './json-value.ts';

/** The types of the Kubernetes version that the package was generated from. */
export const bundledTypes = new GoTypes((name) => own(structs, name));
