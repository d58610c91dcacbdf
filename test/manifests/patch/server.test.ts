// Each patch is sent to a real API server as a dry run, and its answer is compared with ours.
import fc from 'fast-check';
import * as patches from 'kubeloom/manifests';
import { beforeAll, expect, test } from 'vitest';
import { api, createNamespace, sharedCluster, uniqueName } from '../../support/cluster.ts';
import { canonical, jsonObjects } from './json-values.ts';

const options = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.CASES ?? 60) };
let cluster, templates: string, blobs: string, group: string;

beforeAll(async () => {
  cluster = await sharedCluster();
  const namespace = await createNamespace(cluster);
  group = `${uniqueName()}.example.com`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const spec = {
    group,
    scope: 'Namespaced',
    names: { kind: 'Blob', plural: 'blobs' },
    versions: [{ name: 'v1', served: true, storage: true, schema }],
  };
  const metadata = { name: `blobs.${group}` };
  await cluster.installCrds([
    { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', metadata, spec },
  ]);
  templates = `/api/v1/namespaces/${namespace}/podtemplates`;
  blobs = `/apis/${group}/v1/namespaces/${namespace}/blobs`;
});

const dryRun = (collection, stored, type, patch) =>
  api(cluster, 'PATCH', `${collection}/${stored.metadata.name}?dryRun=All`, patch, `application/${type}+json`);
const orRefused = (run) =>
  Promise.resolve()
    .then(run)
    .catch(() => 'refused');

// The test's own requests are plain JSON, which has no bigint.
const blobSpecs = (nulls) =>
  jsonObjects({ nulls }).map((spec) => JSON.parse(JSON.stringify(spec, (_, v) => (typeof v === 'bigint' ? 7 : v))));
const createBlob = (spec) =>
  api(cluster, 'POST', blobs, { apiVersion: `${group}/v1`, kind: 'Blob', metadata: { generateName: 'b-' }, spec });

test('merge patches apply as on the server, and computed ones lead there to the target', async () => {
  const property = fc.asyncProperty(blobSpecs(true), blobSpecs(true), blobSpecs(false), async (from, spec, to) => {
    const stored = await createBlob(from);
    const theirs = await dryRun(blobs, stored, 'merge-patch', { spec });
    expect(canonical(patches.applyMergePatch(stored, { spec }).spec)).toBe(canonical(theirs.spec));
    const computed = patches.createMergePatch(stored, { ...stored, spec: to });
    expect(canonical((await dryRun(blobs, stored, 'merge-patch', computed)).spec)).toBe(canonical(to));
  });
  await fc.assert(property, options);
});

test('JSON patches apply or fail as on the server, and computed ones lead there to the target', async () => {
  const escape = (key) => key.replaceAll('~', '~0').replaceAll('/', '~1');
  const pointersOf = (value, path): string[] =>
    typeof value !== 'object' || value === null
      ? [path]
      : [path, ...Object.entries(value).flatMap(([key, child]) => pointersOf(child, `${path}/${escape(key)}`))];
  const cases = blobSpecs(true).chain((from) => {
    const path = fc
      .tuple(
        fc.constantFrom(...pointersOf(from, '/spec/x')),
        fc.constantFrom('', '', '', '', '/-', '/0', '/1', '/-1', '/-2', '/01', '/a', '/'),
      )
      .map((parts) => parts.join(''));
    const op = fc.constantFrom('add', 'remove', 'replace', 'move', 'copy', 'test');
    const operation = fc.record({ op, path, from: path, value: fc.constantFrom(0, 'x', null, {}, [0], { a: null }) });
    return fc.tuple(fc.constant(from), fc.array(operation, { minLength: 1, maxLength: 2 }), blobSpecs(true));
  });
  let applied = 0;
  const property = fc.asyncProperty(cases, async ([from, patch, to]) => {
    const stored = await createBlob({ x: from });
    const ours = await orRefused(() => canonical(patches.applyJsonPatch(stored, patch as any).spec));
    const theirs = await dryRun(blobs, stored, 'json-patch', patch).then(
      ({ spec }) => canonical(spec),
      // Its library panics when it compares a list that holds null.
      (error) => (patch.some(({ op }) => op === 'test') && !/\b4\d\d\b/.test(error.message) ? ours : 'refused'),
    );
    expect(ours).toBe(theirs);
    if (ours !== 'refused') applied++;
    const computed = patches.createJsonPatch(stored, { ...stored, spec: to });
    expect(canonical((await dryRun(blobs, stored, 'json-patch', computed)).spec)).toBe(canonical(to));
  });
  await fc.assert(property, options);
  expect(applied).toBeGreaterThan(options.numRuns / 10);
});

// Pod templates can change freely, and have each sort of list. Values are spelt with their defaults.
const letter = fc.constantFrom('a', 'b', 'c', 'd', 'e');
const few = (item) => fc.array(item, { maxLength: 4 });
const fewByName = (item, minLength = 0) =>
  fc.uniqueArray(item, { minLength, maxLength: 4, selector: (x: any) => x.name });
const optional = (fields, requiredKeys: string[] = []) =>
  fc.record<any>(fields, { requiredKeys, noNullPrototype: true });
const maybe = (often, rarely) => fc.oneof({ arbitrary: often, weight: 7 }, { arbitrary: rarely, weight: 1 });
const finalizer = letter.map((name) => `example.com/${name}`);
const labels = fc.dictionary(letter, letter, { noNullPrototype: true });
const variable = optional({ name: letter, value: letter }, ['name']);
const port = fc.record({ containerPort: fc.constantFrom(53, 80, 443), protocol: fc.constantFrom('TCP', 'UDP') });
const volume = fc
  .tuple(letter, fc.constantFrom({ emptyDir: {} }, { nfs: { server: 's', path: '/' } }))
  .map(([name, source]) => ({ name, ...source }));
const DEFAULTS = { imagePullPolicy: 'Always', terminationMessagePath: '/t', terminationMessagePolicy: 'File' };
const container = (fields) =>
  optional({ name: letter, image: letter, args: few(letter), ...fields }, ['name', 'image']).map((c) => ({
    ...DEFAULTS,
    ...c,
  }));
const contents = fc.record({
  metadata: optional({ labels, finalizers: few(finalizer) }),
  spec: optional(
    {
      containers: fewByName(container({ env: few(variable), ports: few(port) }), 1),
      volumes: fewByName(volume),
      tolerations: few(fc.record({ key: letter })),
      nodeSelector: labels,
    },
    ['containers'],
  ),
});

/** The fields of a patch for one merged list: changes, deletions, a replacement and an order, which may be wrong. */
function listPatch(field, item, identity, key?) {
  const named = key ? identity.map((value) => ({ [key]: value })) : identity;
  const directive = fc.tuple(named, maybe(fc.constant('delete'), fc.constantFrom('replace', 'replace', 'merge')));
  const entry = key
    ? fc.oneof(
        item,
        item,
        directive.map(([name, $patch]) => ({ ...name, $patch })),
      )
    : item;
  return optional(
    {
      entries: few(entry),
      order: fc.array(named, { minLength: 1, maxLength: 4 }),
      removed: few(identity),
      valid: maybe(fc.constant(true), fc.constant(false)),
    },
    ['valid'],
  ).map(({ entries, order, removed, valid }) => {
    const changes = (entries ?? []).filter((e) => !e.$patch).map((e) => (key ? { [key]: e[key] } : e));
    return {
      [field]: entries,
      [`$setElementOrder/${field}`]: order && valid ? [...order.slice(0, 1), ...changes, ...order.slice(1)] : order,
      // The server's result depends on chance if one list has additions and deletions but no order.
      [`$deleteFromPrimitiveList/${field}`]: key || (entries && !order) ? undefined : removed,
    };
  });
}
const joined = (...parts) => fc.tuple(...parts).map((maps) => Object.assign({}, ...maps));
const labelPatch = fc.oneof(
  fc.constant(null),
  fc.dictionary(letter, fc.option(letter), { noNullPrototype: true }),
  joined(labels, fc.record({ $patch: fc.constantFrom('replace', 'delete') })),
);
const volumePatch = fc
  .tuple(volume, fc.boolean())
  .map(([v, wrong]) => ({ ...v, $retainKeys: wrong && v.name === 'a' ? ['name'] : Object.keys(v) }));
const containerPatch = joined(
  container({}),
  listPatch('env', optional({ name: letter, value: fc.option(letter) }, ['name']), letter, 'name'),
  optional({ ports: few(port) }),
);
const strategicPatch = optional({
  metadata: joined(optional({ labels: labelPatch }), listPatch('finalizers', finalizer, finalizer)),
  spec: fc.oneof(
    // The server takes the directives in an added item for data if the same patch then changes that item again.
    listPatch('containers', containerPatch, letter, 'name').filter(({ containers = [] }) => {
      const names = containers.filter((each) => !each.$patch).map((each) => each.name);
      return new Set(names).size === names.length;
    }),
    joined(
      listPatch('volumes', volumePatch, letter, 'name'),
      optional({ tolerations: fc.option(few(fc.record({ key: letter }))), nodeSelector: labelPatch }),
    ),
  ),
});

const createTemplate = (template) => api(cluster, 'POST', templates, { metadata: { generateName: 't-' }, template });
/** The server's own defaulting and validation, with no merging. */
const normalised = async (object) =>
  (await api(cluster, 'PUT', `${templates}/${object.metadata.name}?dryRun=All`, object)).template;

test('strategic merge patches apply or fail as on the server', async () => {
  let applied = 0;
  const property = fc.asyncProperty(contents, strategicPatch, async (from, template) => {
    // With a repeated finalizer, the server's order depends on the spare capacity of a Go slice.
    const finalizers = [...new Set(from.metadata.finalizers)];
    const stored = await createTemplate({ ...from, metadata: { ...from.metadata, finalizers } });
    const ours = await orRefused(() => normalised(patches.applyStrategicMergePatch(stored, { template })));
    const theirs = await orRefused(
      async () => (await dryRun(templates, stored, 'strategic-merge-patch', { template })).template,
    );
    expect(ours).toEqual(theirs);
    if (ours !== 'refused') applied++;
  });
  await fc.assert(property, { ...options, numRuns: options.numRuns * 2 });
  expect(applied).toBeGreaterThan(options.numRuns);
});

test('a computed strategic merge patch leads to the target, here and on the server', async () => {
  const property = fc.asyncProperty(contents, contents, async (from, template) => {
    const stored = await createTemplate(from);
    const target = { ...stored, template: await normalised({ ...stored, template }) };
    const patch = patches.createStrategicMergePatch(stored, target);
    expect(patches.applyStrategicMergePatch(stored, patch)).toEqual(target);
    expect((await dryRun(templates, stored, 'strategic-merge-patch', patch)).template).toEqual(target.template);
  });
  await fc.assert(property, options);
});
