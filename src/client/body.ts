import { KubeloomError } from '../api/errors.ts';
import { JsonCursor, OPEN_ARRAY } from '../shared/json-cursor.ts';
import { parseJson, stringifyJson } from './json.ts';

const METADATA = ['metadata'];
const MANAGED_FIELDS = ['managedFields'];
const SPACE = 0x20;
/** Legal in a JSON string, but YAML refuses them or reads them as line breaks. */
const UNSAFE_IN_YAML = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** The object in a response. The parser's own error is dropped, because it quotes the text. */
export function decodeBody<T>(text: string, path: string): T {
  try {
    const value = parseJson(text);
    if (typeof value === 'object' && value !== null) return value as T;
  } catch {}
  throw new KubeloomError('BAD_RESPONSE', `The answer for ${path} is not a JSON object`);
}

/** Empties an object's `managedFields` in place. They are often half of it, and the slower half to parse. */
export function blankManagedFields(body: Buffer): void {
  const cursor = new JsonCursor(body, 0, body.length);
  try {
    if (!cursor.seek(METADATA) || !cursor.seek(MANAGED_FIELDS) || cursor.peek() !== OPEN_ARRAY) return;
    const start = cursor.at;
    cursor.skipValue();
    body.fill(SPACE, start + 1, cursor.at - 1);
  } catch {
    // decodeBody says what is wrong.
  }
}

/** The server reads the body of an apply as YAML. */
export function encodeApply(object: object): string {
  return stringifyJson(object).replace(UNSAFE_IN_YAML, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
