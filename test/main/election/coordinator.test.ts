import { execFile, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { loadCredentials } from '../../../src/main/credentials/credentials.ts';
import { Coordinator } from '../../../src/main/election/coordinator.ts';
import { leaseRule } from '../../../src/main/election/options.ts';
import { api, createNamespace, restrictedUser, sharedCluster } from '../../support/cluster.ts';
import { startFaultProxy } from '../../support/fault-proxy.ts';

const SHORT = { leaseDuration: '3s', renewDeadline: '2s', retryPeriod: '200ms' };
/** Nothing expires or is retried within a test, so whatever happens is the watch's doing. */
const LONG = { leaseDuration: '1h', renewDeadline: '30m', retryPeriod: '10m' };
const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 20 });

let cluster, namespace, leases;
beforeEach(async () => {
  cluster = await sharedCluster();
  namespace = await createNamespace(cluster);
  leases = `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`;
});
const readLease = (name = 'op') => api(cluster, 'GET', `${leases}/${name}`);

async function renewals(count) {
  const seen = new Set();
  await eventually(async () => expect(seen.add((await readLease()).spec.renewTime).size).toBeGreaterThan(count));
}

async function proxied() {
  const proxy = await startFaultProxy(cluster);
  onTestFinished(() => proxy.stop());
  return proxy;
}

async function start(options, { kubeconfig } = cluster, drain = async () => {}) {
  const coordinator = new Coordinator({
    [options.shards ? 'sharding' : 'leaderElection']: { id: 'op', namespace, ...options },
  });
  const [calls, warnings] = [[] as string[], [] as string[]];
  const log: any = { info() {}, warn: (_, message) => warnings.push(message), child: () => log };
  const holder = {
    acquired: (slot) => calls.push(`acquired ${slot}`),
    drain: (slot) => (calls.push(`drain ${slot}`), drain()),
    lost: (slot) => calls.push(`lost ${slot}`),
  };
  const controller = new AbortController();
  const credentials = await loadCredentials({ kubeConfig: kubeconfig });
  const ended = coordinator.run({ credentials, log, holder }, controller.signal).catch((error) => error);
  const stop = () => (controller.abort(), ended);
  onTestFinished(stop);
  await coordinator.firstAttempt;
  const held = () => coordinator.held().flatMap(({ slot, held }) => (held ? [slot] : []));
  return { calls, warnings, ended, stop, held };
}

test.each([
  [{ leaderElection: {} }, /leaderElection.id names a Lease/],
  [{ leaderElection: true }, /leaderElection: the options must be an object/],
  [{ leaderElection: { id: 'My/Operator' } }, /not 'My\/Operator'/],
  [{ leaderElection: { id: 'op', namespace: '../x' } }, /namespace '..\/x' is not a valid name/],
  [{ leaderElection: { id: 'op', shards: 4 } }, /leaderElection: unknown option 'shards'/],
  [
    { leaderElection: { id: 'op', leaseDuration: '10s' } },
    /leaseDuration \(10000 ms\) must be more than renewDeadline/,
  ],
  [{ leaderElection: { id: 'op', retryPeriod: '9s' } }, /1.2 times retryPeriod/],
  [{ leaderElection: { id: 'op', retryPeriod: 'soon' } }, /retryPeriod must be milliseconds/],
  [{ sharding: { id: 'op' } }, /shards must be a whole number from 1 to 1024/],
  [{ sharding: { id: 'op', shards: '4' } }, /shards must be a number/],
  [{ sharding: { id: 'op', shards: 4 }, leaderElection: { id: 'other' } }, /leaderElection.id and sharding.id differ/],
])('bad options are refused by name: %j', (options: any, message) => {
  expect(() => new Coordinator(options)).toThrow(message);
});

test('the Lease is released only after the drain, and the watching standby takes it', async () => {
  let finish;
  const leader = await start({ ...LONG, identity: 'a' }, cluster, () => new Promise((resolve) => (finish = resolve)));
  const standby = await start({ ...LONG, identity: 'b' });
  expect([leader.held(), standby.held()]).toEqual([[0], []]);
  const stopped = leader.stop();
  expect((await readLease()).spec).toMatchObject({ holderIdentity: expect.stringMatching(/^a_/), leaseTransitions: 0 });
  expect(leader.held()).toEqual([0]);
  finish();
  expect(await stopped).toBeUndefined();
  await eventually(() => expect(standby.held()).toEqual([0]));
  expect([leader.calls, leader.held()]).toEqual([['acquired 0', 'drain 0'], []]);
  expect((await readLease()).spec.leaseTransitions).toBe(1);
});

test('after a drain that fails, the gate shuts and the Lease is left to expire', async () => {
  const leader = await start(LONG, cluster, () => Promise.reject(new Error('stuck')));
  expect(await leader.stop()).toBeUndefined();
  expect([leader.calls, leader.held()]).toEqual([['acquired 0', 'drain 0', 'lost 0'], []]);
  expect((await readLease()).spec.holderIdentity).not.toBe('');
});

test('a leader whose Lease is overwritten stops at once, and says by whom', async () => {
  const leader = await start(LONG);
  await api(cluster, 'PATCH', `${leases}/op`, { spec: { holderIdentity: 'intruder' } });
  expect(await leader.ended).toMatchObject({ code: 'LEADERSHIP_LOST', message: expect.stringContaining('intruder') });
  expect(leader.calls).toEqual(['acquired 0', 'lost 0']);
});

test('a leader rides out stalled connections, a hidden answer, passing refusals and an edit', async () => {
  const proxy = await proxied();
  const leader = await start({ leaseDuration: '6s', renewDeadline: '5s', retryPeriod: '200ms' }, proxy);
  proxy.stallConnections();
  await renewals(2);
  for (const fault of [{ reset: 'after' }, { status: 403 }, { status: 500 }] as const) {
    const rule = proxy.inject({ method: 'PUT' }, { ...fault, times: 2 });
    await eventually(() => expect(rule.hits).toBe(2));
    await renewals(2);
  }
  await api(cluster, 'PATCH', `${leases}/op`, { metadata: { labels: { team: 'x' } } });
  await renewals(2);
  expect([leader.calls, leader.held()]).toEqual([['acquired 0'], [0]]);
  expect((await readLease()).metadata.labels).toEqual({ team: 'x' });
});

test('an unreachable server is logged and tried again, and does not hold up a stop', async () => {
  const proxy = await proxied();
  proxy.refuse();
  const candidate = await start(LONG, proxy);
  expect(candidate.warnings).toEqual([expect.stringContaining('Cannot list Leases')]);
  expect(await candidate.stop()).toBeUndefined();
  const patient = await start(SHORT, proxy);
  await proxy.accept();
  await eventually(() => expect(patient.held()).toEqual([0]));
});

test.each(['list', 'watch', 'create'])('without the permission to %s, one error says what to grant', async (verb) => {
  const rule = leaseRule(false);
  const user = await restrictedUser(cluster, [{ ...rule, verbs: rule.verbs.filter((other) => other !== verb) }]);
  const error = await (await start(SHORT, user)).ended;
  expect(error.code).toBe('INVALID_CONFIG');
  expect(error.message).toMatch(new RegExp(`^Cannot ${verb} Leases in the namespace ${namespace}.*Grant list, watch`));
});

test('a namespace that does not exist is named', async () => {
  const { ended } = await start({ ...SHORT, namespace: 'nowhere' });
  expect((await ended).message).toMatch(/namespaces "nowhere" not found/);
});

test('the exported rules are enough to shard, to change the mode and to leave', async () => {
  const [sharding, single] = await Promise.all([true, false].map((mode) => restrictedUser(cluster, [leaseRule(mode)])));
  const options = { ...LONG, shards: 64 };
  const replicas = [await start(options, sharding), await start(options, sharding)];
  await eventually(() => expect(replicas.map(({ held }) => held().length)).toEqual([33, 32]));
  const unsharded = await start(LONG, single);
  expect(unsharded.held()).toEqual([]);
  for (const replica of replicas) expect(await replica.stop()).toBeUndefined();
  await eventually(() => expect(unsharded.held()).toEqual([0]));
  expect((await api(cluster, 'GET', leases)).items).toHaveLength(65);
  expect([...replicas, unsharded].flatMap(({ warnings }) => warnings)).toEqual([]);
});

test('losing one shard leaves the others alone, and it comes back when its Lease has expired', async () => {
  const replica = await start({ ...SHORT, shards: 3 });
  await eventually(() => expect(replica.held()).toEqual([0, 1, 2, 3]));
  await api(cluster, 'PATCH', `${leases}/op-shard-1`, {
    spec: { holderIdentity: 'intruder', leaseDurationSeconds: 1 },
  });
  await eventually(() => expect(replica.calls.slice(4)).toEqual(['lost 2', 'acquired 2']));
});

describe.runIf(spawnSync('go', ['version']).status === 0)('with a client-go candidate', () => {
  test('the Lease passes both ways, by release and by expiry', { timeout: 900_000 }, async () => {
    const program = join(dirname(cluster.kubeconfig), 'client-go-candidate');
    await promisify(execFile)('go', ['build', '-buildvcs=false', '-o', program], {
      cwd: join(import.meta.dirname, 'client-go'),
    });
    const startGo = () => {
      const child = spawn(program, [cluster.kubeconfig, namespace, 'op'], { stdio: ['pipe', 'pipe', 'ignore'] });
      onTestFinished(() => void child.kill('SIGKILL'));
      const go = { child, leads: false, leading: once(child.stdout, 'data').then(() => (go.leads = true)) };
      return go;
    };

    const first = startGo();
    await first.leading;
    const ours = await start(SHORT);
    await renewals(12);
    expect(ours.calls).toEqual([]);
    first.child.stdin.end();
    await eventually(() => expect(ours.held()).toEqual([0]));

    const second = startGo();
    await renewals(20);
    expect(second.leads).toBe(false);
    await ours.stop();
    await second.leading;

    const sharded = await start({ ...SHORT, shards: 2 });
    await renewals(2);
    expect(sharded.calls).toEqual([]);
    second.child.kill('SIGKILL');
    await eventually(() => expect(sharded.held()).toEqual([0, 1, 2]));
    expect((await readLease()).spec.leaseTransitions).toBe(3);
  });
});
