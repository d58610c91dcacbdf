import { join } from 'node:path';
import { expect, test } from 'vitest';
import { electionSettings } from '../../../src/main/election/options.ts';
import { api } from '../../support/cluster.ts';
import { eventually, LONG, SHORT, startFleet } from '../../support/fleet.ts';

const FOR_EVER = 1_000_000;

test('the durations are 15 s, 10 s and 2 s by default', () => {
  const settings = electionSettings({ leaderElection: { id: 'op' } });
  expect(settings).toMatchObject({ leaseDuration: 15_000, renewDeadline: 10_000, retryPeriod: 2000 });
});

test('a leader that shuts down finishes its run, then releases, and a warm standby takes over', async () => {
  const { add, tasks, seen, sees, converged, violations } = await startFleet();
  const leader = await add(LONG);
  await sees('leading', leader);
  const standby = await add(LONG);
  await tasks.put('slow', { value: 1, work: 1500 });
  await sees('wrote', leader);
  await eventually(() => expect(standby.proxy.watches({ path: /tasks|secrets|configmaps/ })).toHaveLength(3));

  expect(await leader.end('SIGTERM')).toBe(0);
  expect((await tasks.list())[0].status).toMatchObject({ value: 1 });
  expect(seen('aborted')).toEqual([]);
  const release = seen('lease', leader).at(-1);
  expect(release.holder).toBe('');
  expect(release.arrivedAt).toBeGreaterThan(seen('end', leader).at(-1).at);

  await sees('leading', standby);
  await tasks.put('slow', { value: 2 });
  await converged();
  expect(violations()).toEqual([]);
});

test('a standby that gets SIGTERM exits without running any leader work', async () => {
  const { add, tasks, seen, sees, converged, holders } = await startFleet();
  await tasks.put('a', { value: 1 });
  await sees('leading', await add(LONG));
  const standby = await add(LONG);
  await converged();
  expect(await standby.end('SIGTERM')).toBe(0);
  expect([...seen('leading', standby), ...seen('start', standby)]).toEqual([]);
  expect(standby.proxy.matching(({ method }) => method !== 'GET')).toEqual([]);
  expect(await holders()).toEqual({ soak: 'r1' });
});

test.each([
  ['lag', (watch) => (watch.fault = { eventDelay: 3000 })],
  ['are silent', (watch) => watch.silence()],
])("a new leader whose watches %s does not act on a cache older than its predecessor's writes", async (_, spoil) => {
  const { add, tasks, seen, sees, converged } = await startFleet();
  await tasks.put('old', { value: 1 });
  const leader = await add(LONG);
  await converged();
  const standby = await add(LONG);
  standby.proxy.watches({ path: /tasks|secrets|configmaps/ }).forEach(spoil);
  await tasks.put('old', { value: 2 });
  await tasks.put('new', { value: 2 });
  await converged();
  await leader.end('SIGTERM');
  await sees('start', standby);
  await eventually(() => expect(new Set(seen('start', standby).map(({ key }) => key)).size).toBe(2));
  await standby.end('SIGTERM');
  expect(seen('start', standby).filter(({ value }) => value !== 2)).toEqual([]);
  expect(await tasks.secrets()).toHaveLength(2);
});

test.each([
  ['its Lease calls are black-holed', (leader) => void leader.proxy.inject({ path: '/leases' }, { blackHole: true })],
  ['it is paused with SIGSTOP', (leader) => leader.pause()],
  ['its main thread is frozen', (leader) => (leader.note({ type: 'pause' }), leader.freeze(8000))],
])(
  'when %s, no write passes the gate after the renew deadline, and the leader ends with an error',
  async (_, fault) => {
    const { add, tasks, seen, sees, violations } = await startFleet();
    const leader = await add(SHORT);
    await tasks.put('endless', { value: 1, work: FOR_EVER });
    await sees('wrote', leader);
    const standby = await add(SHORT);
    const resume = fault(leader);
    await sees('wrote', standby);
    resume?.();
    expect(await leader.exited).toBe(1);
    expect(leader.output).toContain('LEADERSHIP_LOST');
    expect(seen('stepped-down', leader)).toHaveLength(1);
    expect(violations()).toEqual([]);
  },
);

test('a run that was still adding its finalizer at the renew deadline does not go on to the reconciler', async () => {
  const { add, tasks, seen, sees } = await startFleet();
  const leader = await add(SHORT);
  leader.proxy.inject({ method: 'PATCH', path: '/tasks/' }, { delayResponse: SHORT.renewDeadline + 500 });
  await tasks.put('a', { value: 1 });
  await sees('write', leader);
  leader.freeze(SHORT.renewDeadline + 2000);
  expect(await leader.exited).toBe(1);
  expect(seen('start')).toEqual([]);
});

test("losing the Lease aborts the run's signal", async () => {
  const { add, cluster, leases, tasks, seen, sees } = await startFleet();
  const leader = await add(LONG);
  await tasks.put('endless', { value: 1, work: FOR_EVER });
  await sees('wrote', leader);
  await api(cluster, 'PATCH', `${leases}/soak`, { spec: { holderIdentity: 'intruder' } });
  expect(await leader.exited).toBe(1);
  expect(seen('aborted', leader)).toHaveLength(1);
});

test('a Lease is not released while a run outlasts the shutdown timeout and ignores its signal', async () => {
  const operator = join(import.meta.dirname, '../../../bench/replicas/operator.ts');
  const { add, tasks, sees, holders } = await startFleet({ operator });
  const leader = await add(LONG, { shutdownTimeout: 300 });
  await tasks.put('endless', { value: 1, work: FOR_EVER });
  await sees('start', leader);
  await leader.end('SIGTERM');
  expect(await holders()).toEqual({ soak: 'r1' });
});

test('the Lease is renewed, on its own connection, while 5,000 writes wait behind a low rate limit', async () => {
  const { add, cluster, namespace, seen } = await startFleet({
    operator: join(import.meta.dirname, 'flood-operator.js'),
  });
  const leader = await add(SHORT, { rateLimit: { qps: 2, burst: 10 } });
  await api(cluster, 'POST', `/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name: 'go' } });
  const writes = () => leader.proxy.matching({ method: 'POST', path: '/secrets' });
  await eventually(() => expect(writes()).not.toEqual([]));
  const renewals = seen('lease').length;
  await eventually(() => expect(seen('lease').length).toBeGreaterThan(renewals + 15));
  expect([leader.running, seen('stepped-down')]).toEqual([true, []]);
  expect(writes().length).toBeLessThan(1000);
  const leaseConnections = new Set(leader.proxy.matching({ path: '/leases' }).map(({ connection }) => connection));
  expect(
    leader.proxy.matching(({ path, connection }) => !path.includes('/leases') && leaseConnections.has(connection)),
  ).toEqual([]);
});
