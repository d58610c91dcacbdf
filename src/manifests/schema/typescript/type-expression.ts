import type { JsonSchema } from '../json-schema.ts';

/** Gives the TypeScript type that a `$ref` stands for. */
export type ResolveRef = (ref: string) => string;

const IDENTIFIER = /^[A-Za-z_$][\w$]*$/;
const COMMENT_WIDTH = 116;

/** A string literal. Schemas come from other people, so none of their text may become code. */
export function quote(text: string): string {
  const escaped = JSON.stringify(text).slice(1, -1).replaceAll('\\"', '"').replaceAll("'", "\\'");
  return `'${escaped.replace(/[\u2028\u2029]/g, (separator) => `\\u${separator.charCodeAt(0).toString(16)}`)}'`;
}

function docComment(text: string | undefined, indent: string): string {
  if (typeof text !== 'string' || !text.trim()) return '';
  const lines = text
    .trim()
    .replaceAll('*/', '*\\/')
    .split(/\r\n|[\n\r\u2028\u2029]/);
  if (lines.length === 1 && lines[0].length + indent.length < COMMENT_WIDTH) return `${indent}/** ${lines[0]} */\n`;
  return `${indent}/**\n${lines.map((line) => `${`${indent} * ${line}`.trimEnd()}\n`).join('')}${indent} */\n`;
}

/** The TypeScript type of the wire JSON that an OpenAPI v3 schema describes. */
function typeExpression(schema: JsonSchema, resolve: ResolveRef, indent = ''): string {
  return alternatives(schema, resolve, indent).join(' | ');
}

function alternatives(schema: JsonSchema, resolve: ResolveRef, indent: string): string[] {
  const types = nonNullAlternatives(schema, resolve, indent);
  if (types.includes('unknown')) return ['unknown'];
  return [...new Set(schema.nullable ? [...types, 'null'] : types)];
}

function nonNullAlternatives(schema: JsonSchema, resolve: ResolveRef, indent: string): string[] {
  if (schema.$ref) return [resolve(schema.$ref)];
  if (schema['x-kubernetes-int-or-string']) return ['number', 'string'];
  const literals = schema.enum?.filter((value) => value !== null);
  if (literals?.length && literals.every((value) => typeof value !== 'object')) {
    return literals.map((value) =>
      typeof value === 'string' ? quote(value) : typeof value === 'bigint' ? `${value}n` : JSON.stringify(value),
    );
  }
  switch (schema.type) {
    case 'string':
    case 'boolean':
      return [schema.type];
    case 'integer':
    case 'number':
      return ['number'];
    case 'array': {
      const items = alternatives(schema.items ?? {}, resolve, indent);
      return [items.length > 1 ? `(${items.join(' | ')})[]` : `${items[0]}[]`];
    }
    case 'object':
      return [objectType(schema, resolve, indent)];
    default: {
      if (schema.properties) return [objectType(schema, resolve, indent)];
      // Beside a `type` these keywords only restrict values; without one they are all that is known.
      const branches = schema.oneOf ?? schema.anyOf ?? (schema.allOf?.length === 1 ? schema.allOf : undefined);
      return branches?.length ? branches.flatMap((branch) => alternatives(branch, resolve, indent)) : ['unknown'];
    }
  }
}

function objectType(schema: JsonSchema, resolve: ResolveRef, indent: string): string {
  const inner = `${indent}  `;
  const required = new Set(schema.required);
  const members = Object.entries(schema.properties ?? {}).map(([name, field]) => {
    const key = `${IDENTIFIER.test(name) ? name : quote(name)}${required.has(name) ? '' : '?'}`;
    return `${docComment(field.description, inner)}${inner}${key}: ${typeExpression(field, resolve, inner)};\n`;
  });
  const rest = schema.additionalProperties;
  if (members.length === 0) {
    return `{ [key: string]: ${typeof rest === 'object' ? typeExpression(rest, resolve, indent) : 'unknown'} }`;
  }
  if (rest || schema['x-kubernetes-preserve-unknown-fields'] || schema['x-kubernetes-embedded-resource']) {
    members.push(`${inner}[key: string]: unknown;\n`);
  }
  return `{\n${members.join('')}${indent}}`;
}

/** An alias, not an interface: only aliases can be passed where an untyped manifest is expected. */
export function typeDeclaration(name: string, schema: JsonSchema, resolve: ResolveRef): string {
  return `${docComment(schema.description, '')}export type ${name} = ${typeExpression(schema, resolve)};\n`;
}

/** The schema of a stored object: it always has its kind, and the metadata that `metadataRef` resolves to. */
export function storedObject(schema: JsonSchema, metadataRef: string): JsonSchema {
  const identity = { apiVersion: { type: 'string' }, kind: { type: 'string' }, metadata: { $ref: metadataRef } };
  return {
    ...schema,
    type: 'object',
    properties: { ...identity, ...schema.properties, ...identity },
    required: [...Object.keys(identity), ...(schema.required ?? [])],
  };
}

/** The inside of an object literal with these fields of a resource. */
export function resourceFields<Field extends string>(resource: Record<Field, string>, fields: Field[]): string {
  return fields.map((field) => `${field}: ${quote(resource[field])}`).join(', ');
}
