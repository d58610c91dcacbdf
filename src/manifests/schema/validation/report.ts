import { KubeloomError } from '../../../api/errors.ts';

export type FindingCode =
  | 'SYNTAX'
  | 'NO_SCHEMA'
  | 'UNKNOWN_FIELD'
  | 'REQUIRED'
  | 'TYPE'
  | 'ENUM'
  | 'FORMAT'
  | 'PATTERN'
  | 'BOUNDS'
  | 'DUPLICATE'
  | 'ALTERNATIVES'
  | 'METADATA'
  | 'TOO_DEEP'
  | 'TOO_MANY'
  | 'SERVER';

export type FieldPath = (string | number)[];

/** Messages never quote the value that was found: it may be a secret, in an object of any kind. */
export interface Problem {
  code: FindingCode;
  /** The keys and list indexes that lead to the field; empty for the object as a whole. */
  keys: FieldPath;
  message: string;
  /** The field, value or kind that was probably meant. */
  suggestion?: string;
}

const MAX_DEPTH = 500;

/** Collects the problems of one object. The walks keep its path current, so valid input builds no path. */
export class Report {
  readonly problems: Problem[] = [];
  /** Whether a value was seen that has CEL rules. */
  skippedCel = false;
  readonly #keys: FieldPath = [];

  enter(key: string | number): void {
    if (this.#keys.push(key) > MAX_DEPTH) {
      throw new KubeloomError('TOO_DEEP', `is nested more than ${MAX_DEPTH} levels deep`);
    }
  }

  leave(): void {
    this.#keys.pop();
  }

  /** Reports the current field, or the one that `below` leads to from it. */
  add(code: FindingCode, message: string, below: FieldPath = [], suggestion?: string): void {
    this.problems.push({ code, keys: [...this.#keys, ...below], message, ...(suggestion && { suggestion }) });
  }

  /** Runs `check` and hands back its problems in place of keeping them. */
  trial(check: () => void): Problem[] {
    const before = this.problems.length;
    check();
    return this.problems.splice(before);
  }
}

/** `spec.ports[0].name`, with awkward keys quoted: `metadata.labels["example.com/tier"]`. */
export function formatPath(keys: FieldPath): string {
  let path = '';
  for (const key of keys) {
    if (typeof key === 'string' && /^[\w$-]+$/.test(key)) path += path ? `.${key}` : key;
    else path += `[${JSON.stringify(key)}]`;
  }
  return path;
}

export const count = (amount: number, noun: string, plural = `${noun}s`): string =>
  `${amount} ${amount === 1 ? noun : plural}`;
