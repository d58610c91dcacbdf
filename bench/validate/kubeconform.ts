// kubeconform, with local schemas in the form that its documentation has users download or generate.
import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { fetchOpenApi } from '../../scripts/openapi.ts';
import { stringifyJson } from '../../src/client/json.ts';
import type { JsonSchema } from '../../src/manifests/schema/json-schema.ts';
import { servedKinds } from '../../src/manifests/schema/validation/crd-schemas.ts';
import { CACHE, MissingTool } from '../harness/toolchains.ts';

export const VERSION = '0.8.0';

/** It is installed apart from the other Go peers, whose libraries it would otherwise upgrade. */
export async function installKubeconform(): Promise<string> {
  const GOBIN = join(CACHE, 'go');
  const source = `github.com/yannh/kubeconform/cmd/kubeconform@v${VERSION}`;
  await promisify(execFile)('go', ['install', source], { env: { ...process.env, GOBIN } }).catch(
    (error: NodeJS.ErrnoException) => {
      throw error.code === 'ENOENT' ? new MissingTool('go is not on the PATH') : error;
    },
  );
  return join(GOBIN, 'kubeconform');
}

/** Plain JSON Schema that refuses unknown fields and allows null. Only the types that are used go into `used`. */
function strict(schema: JsonSchema, all: Record<string, JsonSchema>, used: Record<string, object>): object {
  const name = (schema.$ref ?? schema.allOf?.[0].$ref)?.split('/').at(-1);
  if (name) {
    if (!used[name]) Object.assign((used[name] = {}), strict(all[name], all, used));
    return { $ref: `#/definitions/${name}` };
  }
  const { description: _, type, properties, items, additionalProperties: values, ...rest } = schema;
  const fields = Object.entries(properties ?? {}).map(([field, child]) => [field, strict(child, all, used)]);
  const closed = properties && !schema['x-kubernetes-preserve-unknown-fields'];
  return {
    ...rest,
    type: type && [type, 'null'],
    properties: properties && Object.fromEntries(fields),
    items: items && strict(items, all, used),
    additionalProperties: typeof values === 'object' ? strict(values, all, used) : closed ? false : undefined,
  };
}

/** Writes the schemas of the built-in kinds and of the CRDs among `objects`, and gives the `-schema-location`. */
export async function writeSchemas(folder: string, objects: Iterable<unknown>): Promise<string> {
  const { schemas, kinds } = await fetchOpenApi();
  const write = (apiVersion: string, kind: string, schema: JsonSchema): void => {
    const definitions = {};
    const [group, version = group] = apiVersion.split('/');
    const text = stringifyJson({ ...strict(schema, schemas, definitions), definitions });
    mkdirSync(join(folder, group), { recursive: true });
    writeFileSync(join(folder, group, `${kind.toLowerCase()}_${version}.json`), text);
  };
  for (const { apiVersion, kind, schema } of kinds) write(apiVersion, kind, schemas[schema]);
  const metadata = { $ref: 'io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta' };
  for (const [key, data] of new Map([...objects].flatMap(servedKinds))) {
    const [apiVersion, kind] = key.split(' ');
    const schema = data.schema as JsonSchema;
    write(apiVersion, kind, {
      ...schema,
      properties: schema.properties && { apiVersion: {}, kind: {}, ...schema.properties, metadata },
    });
  }
  return join(folder, '{{.Group}}/{{.ResourceKind}}_{{.ResourceAPIVersion}}.json');
}
