import { defineResource } from 'kubeloom';
import * as kinds from 'kubeloom/kinds';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { api, sharedCluster } from '../support/cluster.ts';

const names = { group: 'example.com', version: 'v1', kind: 'Website', plural: 'websites' };
const spec = z.object({});

test('a resource is plain data that can cross threads', () => {
  expect(structuredClone(defineResource({ ...names, spec }))).toEqual({
    ...names,
    apiVersion: 'example.com/v1',
    scope: 'Namespaced',
  });
  expect(defineResource({ group: '', version: 'v1', kind: 'Pod', plural: 'pods' })).toEqual(kinds.Pod);
});

test('defining a resource does not convert its schema', () => {
  expect(defineResource({ ...names, spec: z.date() }).kind).toBe('Website');
});

test.each([
  [{ plural: 'Websites' }, 'plural must be a lower-case name'],
  [{ version: undefined }, 'version must be'],
  [{ group: 'example.com/v1' }, 'group must be'],
  [{ group: 'example', spec }, 'needs a dot'],
  [{ scope: 'cluster' }, "scope must be 'Namespaced' or 'Cluster'"],
  [{ spec, shortnames: ['ws'] }, "unknown option 'shortnames'"],
  [{ spec, shortNames: 'ws' }, 'shortNames must be a list'],
  [{ spec, served: 'false' }, 'served must be a boolean'],
  [{ shortNames: ['ws'] }, 'needs a spec or status schema'],
  [{ spec: { html: z.string() } }, 'spec must be a schema from a Standard JSON Schema library'],
  [{ spec, otherVersions: [defineResource({ ...names, spec })] }, 'version v1 is listed twice'],
  [
    { spec, otherVersions: [defineResource({ ...names, version: 'v2', plural: 'sites', spec })] },
    "another plural: 'sites'",
  ],
])('a wrong definition is refused (%#)', (options: any, message) => {
  expect(() => defineResource({ ...names, ...options })).toThrow(message);
});

test('the built-in kinds are those that the API server serves', async () => {
  const cluster = await sharedCluster();
  for (const apiVersion of new Set(Object.values(kinds).map((kind) => kind.apiVersion))) {
    const { resources } = await api(cluster, 'GET', apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`);
    const served = resources
      .filter(({ name }) => !name.includes('/'))
      .map(({ kind, name, namespaced }) => `${kind} ${name} ${namespaced}`);
    const ours = Object.values(kinds).filter((kind) => kind.apiVersion === apiVersion);
    expect(new Set(ours.map(({ kind, plural, scope }) => `${kind} ${plural} ${scope === 'Namespaced'}`))).toEqual(
      new Set(served),
    );
  }
});
