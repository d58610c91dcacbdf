import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineResource } from 'kubeloom';
import { ManifestPool, validate } from 'kubeloom/manifests';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { tempTree } from '../../../support/tree.ts';
import { crdWith } from './differential/schemas.ts';

const crdOf = (spec: object) => crdWith('example.com', { type: 'object', properties: { spec } });
const sample = (spec: unknown) => ({ apiVersion: 'example.com/v1', kind: 'Sample', metadata: { name: 'a' }, spec });
const pod = (container: object) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'web', namespace: 'shop' },
  spec: { containers: [{ name: 'web', image: 'web', ...container }] },
});
const faults = async (...args: Parameters<typeof validate>) =>
  (await validate(...args)).findings.map(({ code, path, suggestion }) =>
    [code, path, suggestion].filter(Boolean).join(' '),
  );

describe('built-in kinds', () => {
  test('a finding names the object, the field and the likely spelling', async () => {
    const { valid, findings } = await validate([pod({}), pod({ imagePulPolicy: 'Always' })]);
    expect(valid).toBe(false);
    expect(findings).toEqual([
      {
        index: 1,
        code: 'UNKNOWN_FIELD',
        object: 'Pod shop/web',
        path: 'spec.containers[0].imagePulPolicy',
        message: 'is an unknown field',
        suggestion: 'imagePullPolicy',
      },
    ]);
  });

  test.each([
    [{ imagePullPolicy: 'Allways' }, 'ENUM spec.containers[0].imagePullPolicy Always'],
    [{ env: [{ name: 'A', value: 1 }] }, 'TYPE spec.containers[0].env[0].value'],
    [{ ports: [{ containerPort: 2 ** 31 }] }, 'BOUNDS spec.containers[0].ports[0].containerPort'],
    [{ ports: [{}] }, 'REQUIRED spec.containers[0].ports[0].containerPort'],
    [{ ports: [{ contianerPort: 80 }] }, 'UNKNOWN_FIELD spec.containers[0].ports[0].contianerPort containerPort'],
    [
      { resources: { limits: { 'example.com/gpu': '1GB' } } },
      'FORMAT spec.containers[0].resources.limits["example.com/gpu"]',
    ],
    [{ constructor: 1 }, 'UNKNOWN_FIELD spec.containers[0].constructor'],
  ])('%j is one finding', async (container, fault) => {
    expect(await faults(pod(container))).toEqual([fault]);
  });

  test('each kind has its own rule for names', async () => {
    const named = (apiVersion: string, kind: string) => faults({ apiVersion, kind, metadata: { name: 'a.b' } });
    expect(await named('v1', 'ConfigMap')).toEqual([]);
    expect(await named('v1', 'Service')).toEqual(['METADATA metadata.name']);
    expect(await faults({ apiVersion: 'v1', kind: 'LimitRange' })).toEqual([]);
  });

  test('a field that is undefined is absent', async () => {
    expect(await faults(pod({ unheard: undefined, command: undefined }))).toEqual([]);
  });

  test('no finding quotes a value', async () => {
    const data = { a: 'hunter2!', b: 20_240_229, c: ['hunter2'] };
    const { findings } = await validate({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'a' },
      data,
      stringData: 'hunter2',
    });
    expect(findings).toHaveLength(4);
    expect(JSON.stringify(findings)).not.toMatch(/hunter2|20240229/);
  });

  test('findings past the first hundred of an object are counted', async () => {
    const { findings } = await validate(pod({ args: Array(130).fill(1) }));
    expect(findings.slice(99)).toMatchObject([{ code: 'TYPE' }, { code: 'TOO_MANY', message: 'has 30 more findings' }]);
  });

  test('the items of a list are checked', async () => {
    const list = { apiVersion: 'v1', kind: 'ConfigMapList', items: [{ metadata: { name: 'a' } }, { metadata: {} }] };
    expect((await validate(list)).findings).toMatchObject([{ index: 1, path: 'metadata.name' }]);
  });
});

describe('custom resources', () => {
  const crd = crdOf({
    type: 'object',
    properties: { size: { type: 'integer', default: 3 }, note: { type: 'string' } },
  });

  test('the result has them pruned and defaulted, and the input is unchanged', async () => {
    const object = sample({ note: null, extra: 1 });
    const { objects, findings } = await validate([object, crd]);
    expect(objects[0]).toEqual(sample({ size: 3 }));
    expect(findings).toMatchObject([{ code: 'UNKNOWN_FIELD', path: 'spec.extra' }]);
    expect(object).toEqual(sample({ note: null, extra: 1 }));
  });

  test('a resource from defineResource is a schema', async () => {
    const names = { group: 'example.com', version: 'v1', kind: 'Sample', plural: 'samples' };
    const crds = [defineResource({ ...names, spec: z.object({ size: z.int().max(3) }) })];
    expect(await faults(sample({ size: 4 }), { crds })).toEqual(['BOUNDS spec.size']);
  });

  test('a CRD in the input wins over a given one', async () => {
    expect(await faults([sample('text'), crdOf({ type: 'string' })], { crds: [crd] })).toEqual([]);
  });

  test('a changed file of CRDs is read again', async () => {
    const folder = tempTree();
    for (const [type, expected] of [
      ['string', []],
      ['integer', ['TYPE spec']],
      ['string', []],
    ] as const) {
      writeFileSync(join(folder, 'crd.json'), JSON.stringify(crdOf({ type })));
      expect(await faults(sample('text'), { crds: [folder] })).toEqual(expected);
    }
  });

  test('CEL rules are reported as unchecked only where a value has some', async () => {
    const size = { type: 'integer', 'x-kubernetes-validations': [{ rule: 'self > 0' }] };
    const crds = [crdOf({ type: 'object', properties: { size } })];
    const { valid, unchecked } = await validate([sample({ size: 0 }), sample({ size: 1 }), sample({})], { crds });
    expect(valid).toBe(true);
    expect(unchecked).toEqual([{ code: 'CEL_RULES', apiVersion: 'example.com/v1', kind: 'Sample', objects: 2 }]);
  });

  test('a pattern that would make a backtracking engine hang is answered', async () => {
    const crds = [crdOf({ type: 'string', pattern: '^(a+)+$' })];
    expect(await faults(sample(`${'a'.repeat(10_000)}!`), { crds })).toEqual(['PATTERN spec']);
  });

  test('a malformed CRD gives findings, not a crash', async () => {
    const broken = crdOf({ type: 'object', required: 'a', properties: { a: { pattern: '(?=x)' }, b: 7 } });
    expect(await faults([broken, sample({ a: 'x', b: 1 })])).toEqual([
      'TYPE spec.versions[0].schema.openAPIV3Schema.properties.spec.required',
      'TYPE spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.b',
      'PATTERN spec.a',
    ]);
  });

  test('__proto__ is a key like any other', async () => {
    const crds = [crdOf({ type: 'object', additionalProperties: { type: 'object' } })];
    const { objects } = await validate(sample(JSON.parse('{"__proto__":{}}')), { crds });
    expect(JSON.stringify(objects[0])).toContain('"spec":{"__proto__":{}}');
  });

  test('an object that contains itself is refused', async () => {
    const loop: unknown[] = [];
    loop.push(loop);
    expect(await faults(sample(loop), { crds: [crd] })).toEqual(['TOO_DEEP']);
  });
});

test('a pool gives the same result, and all its threads notice a changed file of CRDs', async () => {
  const pool = new ManifestPool({ workers: 2 });
  onTestFinished(() => pool.close());
  const crds = [join(tempTree(), 'crd.json')];
  const input = [sample(2n ** 60n), pod({ tty: 1 })];
  for (const type of ['integer', 'string']) {
    writeFileSync(crds[0], JSON.stringify(crdOf({ type })));
    const expected = await validate(input, { crds });
    expect(expected.findings).toHaveLength(type === 'integer' ? 1 : 2);
    for (const result of await Promise.all([1, 2, 3, 4].map(() => pool.validate(input, { crds }))))
      expect(result).toEqual(expected);
  }
});

describe('missing schemas', () => {
  test('fail unless they are allowed, and are then listed', async () => {
    expect(await faults(sample({}))).toEqual(['NO_SCHEMA kind']);
    expect(await validate(sample({}), { allowMissingSchemas: true })).toMatchObject({
      valid: true,
      unchecked: [{ code: 'NO_SCHEMA', kind: 'Sample', objects: 1 }],
    });
  });

  test.each([
    ['apps/v1', 'Deploymnet', 'NO_SCHEMA kind Deployment'],
    ['policy/v1beta1', 'PodDisruptionBudget', 'NO_SCHEMA apiVersion policy/v1'],
    ['extensions/v1beta1', 'Ingress', 'NO_SCHEMA apiVersion networking.k8s.io/v1'],
  ])('%s %s fails even then, since no CRD can define it', async (apiVersion, kind, fault) => {
    expect(await faults({ apiVersion, kind }, { allowMissingSchemas: true })).toEqual([fault]);
  });
});

test('a value that is no manifest is a finding, and a wrong argument is an error', async () => {
  expect(await faults([null, {}] as object[])).toEqual(['TYPE', 'REQUIRED apiVersion', 'REQUIRED kind']);
  await expect(validate('kind: Pod' as never)).rejects.toThrow('takes an object or an array of objects, not string');
  await expect(validate([], { crds: [{}] })).rejects.toThrow('crds[0] must be a path');
  await expect(validate([], { crds: ['no/such/folder'] })).rejects.toThrow('no file or folder no/such/folder');
});
