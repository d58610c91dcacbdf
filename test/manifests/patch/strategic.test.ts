import { applyStrategicMergePatch, createStrategicMergePatch } from 'kubeloom/manifests';
import { expect, test } from 'vitest';

const pod = (spec) => ({ apiVersion: 'v1', kind: 'Pod', spec });

test('a computed patch holds only what changed, in the form that kubectl uses', () => {
  const from = pod({ containers: [{ name: 'a', image: '1' }, { name: 'b' }], volumes: [{ name: 'v', emptyDir: {} }] });
  const to = pod({ containers: [{ name: 'a', image: '2' }], volumes: [{ name: 'v', nfs: { path: '/' } }] });
  expect(createStrategicMergePatch(from, to).spec).toEqual({
    containers: [
      { name: 'a', image: '2' },
      { name: 'b', $patch: 'delete' },
    ],
    '$setElementOrder/containers': [{ name: 'a' }],
    volumes: [{ name: 'v', emptyDir: null, nfs: { path: '/' }, $retainKeys: ['name', 'nfs'] }],
    '$setElementOrder/volumes': [{ name: 'v' }],
  });
  expect(createStrategicMergePatch(to, structuredClone(to))).toEqual({});
});

test('the merge keys are those of a current Kubernetes', () => {
  const patched = applyStrategicMergePatch(pod({ resourceClaims: [{ name: 'a' }] }), {
    spec: { resourceClaims: [{ name: 'b' }] },
  });
  expect(patched.spec.resourceClaims).toEqual([{ name: 'b' }, { name: 'a' }]);
});

test("a disruption budget's selector is replaced whole", () => {
  const kind = { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget' };
  const [from, to] = [{ a: '1', b: '2' }, { a: '1' }].map((matchLabels) => ({ spec: { selector: { matchLabels } } }));
  expect(createStrategicMergePatch(from, to, kind)).toEqual(to);
  expect(applyStrategicMergePatch(from, to, kind)).toEqual(to);
});

test('__proto__ is data, bigint survives, and no argument changes', () => {
  const from = pod({ activeDeadlineSeconds: 1, nodeSelector: {} });
  const to = pod({ activeDeadlineSeconds: 2n ** 60n + 1n, nodeSelector: JSON.parse('{"__proto__":"x"}') });
  const patch = createStrategicMergePatch(from, to);
  const before = structuredClone([from, patch]);
  const { spec } = applyStrategicMergePatch(from, patch);
  expect([spec.activeDeadlineSeconds, Object.entries(spec.nodeSelector)]).toEqual([
    2n ** 60n + 1n,
    [['__proto__', 'x']],
  ]);
  expect([from, patch]).toEqual(before);
});

test('errors name the cause', () => {
  expect(() => applyStrategicMergePatch({ apiVersion: 'example.com/v1', kind: 'Site' }, {})).toThrow(
    'Use a merge patch',
  );
  expect(() => createStrategicMergePatch({}, {})).toThrow('no apiVersion and kind');
  expect(() => applyStrategicMergePatch(pod({ containers: [] }), { spec: { containers: [{ image: 'x' }] } })).toThrow(
    "at .spec.containers: each item needs the merge key 'name'",
  );
});
