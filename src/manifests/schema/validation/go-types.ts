// Built-in kinds have no schema on the server: it decodes them into Go structs. So null fits everywhere, integers have
// a width, and times, quantities and bytes must parse.
import { isBase64, isDate } from './formats.ts';
import { checkUnique, reportEnum, reportType, reportUnknown } from './common-checks.ts';
import { isInt64, isNumeric, isObject, own, type JsonObject } from './json-value.ts';
import type { Report } from './report.ts';

/** A struct, as plain data. */
export interface Struct {
  /** Each field's type: a name from SCALARS, `any`, `[]T` for a list, `{}T` for a map, or the name of a struct. */
  fields: Record<string, string>;
  required?: string[];
  enums?: Record<string, string[]>;
  /** For lists, the fields that no two items may share; none means the whole item. */
  unique?: Record<string, string[]>;
}

/** `rules` is false where the server decodes a value but does not validate it. */
export type TypeCheck = (value: unknown, report: Report, rules: boolean) => void;

function integer(bits: 32 | 64, expected: string): TypeCheck {
  return (value, report) => {
    if (!isInt64(value)) reportType(report, expected, value);
    else if (bits === 32 && (value >= 2 ** 31 || value < -(2 ** 31))) report.add('BOUNDS', 'must fit in 32 bits');
  };
}

function parsed(description: string, test: (text: string) => boolean): TypeCheck {
  return (value, report) => {
    if (typeof value !== 'string') reportType(report, 'a string', value);
    else if (!test(value)) report.add('FORMAT', `must be ${description}`);
  };
}

function time(example: string, fraction: string): TypeCheck {
  const clock = new RegExp(`^T([01]?\\d|2[0-3]):[0-5]\\d:[0-5]\\d${fraction}(Z|[+-]([01]\\d|2[0-4]):([0-5]\\d|60))$`);
  return parsed(`a time such as ${example}`, (text) => isDate(text.slice(0, 10)) && clock.test(text.slice(10)));
}

const unless =
  (accepted: (value: unknown) => boolean, check: TypeCheck): TypeCheck =>
  (value, report, rules) => {
    if (!accepted(value)) check(value, report, rules);
  };

const isByteList = (value: unknown): boolean =>
  Array.isArray(value) && value.every((byte) => byte === null || (isInt64(byte) && byte >= 0 && byte < 256));

const isQuantity = (text: string): boolean =>
  /^ *(?=[^ ])[+-]?\d*(\.\d*)?([numkMGTPE]|[KMGTPE]i|[eE][+-]?\d+)? *$/.test(text);

const SCALARS: Record<string, TypeCheck> = {
  any: () => {},
  string: unless(
    (value) => typeof value === 'string',
    (value, report) => reportType(report, 'a string', value),
  ),
  boolean: unless(
    (value) => typeof value === 'boolean',
    (value, report) => reportType(report, 'a boolean', value),
  ),
  number: unless(isNumeric, (value, report) => reportType(report, 'a number', value)),
  int32: integer(32, 'an integer'),
  int64: integer(64, 'an integer'),
  intOrString: unless((value) => typeof value === 'string', integer(32, 'an integer or a string')),
  bytes: unless(
    isByteList,
    parsed('base64', (text) => isBase64(text.replaceAll(/[\r\n]/g, ''))),
  ),
  quantity: unless(isNumeric, parsed('a quantity such as 500m, 2 or 128Mi', isQuantity)),
  time: time('2025-01-31T12:00:00Z', '([.,]\\d+)?'),
  microTime: time('2025-01-31T12:00:00.000000Z', '[.,]\\d{6}'),
};

function checkAt(key: string | number, value: unknown, check: TypeCheck, report: Report, rules: boolean): void {
  if (value == null) return;
  report.enter(key);
  check(value, report, rules);
  report.leave();
}

/** A family of Go types. Each struct is looked up and compiled when a value first reaches it. */
export class GoTypes {
  readonly #lookUp: (name: string) => string | undefined;
  readonly #structs = new Map<string, Struct | undefined>();
  readonly #checks = new Map(Object.entries(SCALARS));

  /** `lookUp` gives a struct's JSON. */
  constructor(lookUp: (name: string) => string | undefined) {
    this.#lookUp = lookUp;
  }

  struct(name: string): Struct | undefined {
    if (!this.#structs.has(name)) {
      const json = this.#lookUp(name);
      this.#structs.set(name, json === undefined ? undefined : (JSON.parse(json) as Struct));
    }
    return this.#structs.get(name);
  }

  check(type: string): TypeCheck {
    let check = this.#checks.get(type);
    if (!check) this.#checks.set(type, (check = this.#compile(type)));
    return check;
  }

  #compile(type: string): TypeCheck {
    if (type.startsWith('[]')) {
      const item = this.check(type.slice(2));
      return (value, report, rules) => {
        if (!Array.isArray(value)) reportType(report, 'a list', value);
        else for (let index = 0; index < value.length; index++) checkAt(index, value[index], item, report, rules);
      };
    }
    if (type.startsWith('{}')) {
      const entry = this.check(type.slice(2));
      return (value, report, rules) => {
        if (!isObject(value)) reportType(report, 'an object', value);
        else for (const key of Object.keys(value)) checkAt(key, value[key], entry, report, rules);
      };
    }
    const struct = this.struct(type);
    return struct ? this.#compileStruct(struct) : SCALARS.any;
  }

  #compileField(struct: Struct, name: string): TypeCheck {
    const check = this.check(struct.fields[name]);
    // The server resets the status of a new object, and metadata has rules of its own.
    if (name === 'status' || name === 'metadata') return (value, report) => check(value, report, false);
    const allowed = own(struct.enums, name);
    const uniqueBy = own(struct.unique, name);
    if (!allowed && !uniqueBy) return check;
    // An empty string is an unset field, which may get a default.
    const checkEnum: TypeCheck = (value, report) => {
      if (allowed && typeof value === 'string' && value && !allowed.includes(value)) reportEnum(report, allowed, value);
    };
    return (value, report, rules) => {
      check(value, report, rules);
      if (!rules) return;
      if (!Array.isArray(value)) return checkEnum(value, report, rules);
      for (const [index, item] of value.entries()) checkAt(index, item, checkEnum, report, rules);
      if (uniqueBy) checkUnique(value, uniqueBy, report);
    };
  }

  #compileStruct(struct: Struct): TypeCheck {
    const fields = new Map<string, TypeCheck>();
    const { required = [] } = struct;
    const checkFields = (object: JsonObject, report: Report, rules: boolean): void => {
      for (const key of Object.keys(object)) {
        let field = fields.get(key);
        if (!field && own(struct.fields, key)) fields.set(key, (field = this.#compileField(struct, key)));
        if (field) checkAt(key, object[key], field, report, rules);
        else if (object[key] !== undefined) reportUnknown(report, key, Object.keys(struct.fields));
      }
      if (rules) for (const key of required) if (object[key] == null) report.add('REQUIRED', 'is required', [key]);
    };
    return (value, report, rules) =>
      isObject(value) ? checkFields(value, report, rules) : reportType(report, 'an object', value);
  }
}
