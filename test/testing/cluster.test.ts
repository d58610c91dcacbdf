import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startCluster } from 'kubeloom/testing';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { adminRequest } from '../../src/testing/admin.ts';
import { controlPlaneFolder } from '../../src/testing/install.ts';
import { api, sharedCluster } from '../support/cluster.ts';

const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';
const eventually = (check) => vi.waitFor(check, { timeout: 90_000, interval: 100 });

let folder;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'cluster-test-'));
  vi.stubEnv('TMPDIR', folder);
});
afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(folder, { recursive: true });
});

const processes = () =>
  execFileSync('ps', ['-A', '-ww', '-o', 'args'], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => line.includes(folder));
const leftovers = () => [...processes(), ...readdirSync(folder)];

test('data survives a restart, a backup takes it back, and stopping leaves nothing', async () => {
  const cluster = await startCluster({ garbageCollector: false });
  onTestFinished(() => cluster.stop());
  const names = async () => (await api(cluster, 'GET', CONFIG_MAPS)).items.map(({ metadata }) => metadata.name);
  await api(cluster, 'POST', CONFIG_MAPS, { metadata: { name: 'before' } });
  const backup = await cluster.backup();
  await api(cluster, 'POST', CONFIG_MAPS, { metadata: { name: 'after' } });
  await cluster.restartApiServer(() => expect(names()).rejects.toMatchObject({ code: 'ECONNREFUSED' }));
  expect(await names()).toEqual(['after', 'before']);
  await backup.restore();
  expect(await names()).toEqual(['before']);
  expect(processes()).toHaveLength(3);
  await Promise.all([cluster.stop(), cluster.stop()]);
  expect(leftovers()).toEqual([]);
  await expect(cluster.restartApiServer()).rejects.toThrow('The cluster has been stopped');
});

test.each(['SIGKILL', 'SIGINT'] as const)("nothing outlives a %s to the caller's process group", async (signal) => {
  const script = "import { startCluster } from 'kubeloom/testing'; await startCluster();";
  const child = spawn(process.execPath, ['--input-type=module', '-e', script], { detached: true, stdio: 'inherit' });
  await eventually(() => expect(processes().join()).toContain('kube-apiserver'));
  process.kill(-child.pid!, signal);
  await once(child, 'exit');
  await eventually(() => expect(leftovers()).toEqual([]));
});

test('a server that cannot start says why and leaves nothing', async () => {
  await expect(startCluster({ apiServerArgs: ['--no-such-flag'] })).rejects.toThrow(/unknown flag: --no-such-flag/);
  expect(leftovers()).toEqual([]);
});

test('KUBEBUILDER_ASSETS is used as it is, and what it lacks is named', async () => {
  const programs = await controlPlaneFolder();
  vi.stubEnv('KUBEBUILDER_ASSETS', folder);
  symlinkSync(join(programs, 'etcd'), join(folder, 'etcd'));
  await expect(startCluster()).rejects.toThrow(`KUBEBUILDER_ASSETS (${folder}) has no kube-apiserver`);
  symlinkSync(join(programs, 'kube-apiserver'), join(folder, 'kube-apiserver'));
  await expect(startCluster({ garbageCollector: true })).rejects.toThrow('needs kube-controller-manager');
});

test('the garbage collector removes the children of a deleted object', async ({ skip }) => {
  const cluster = await sharedCluster();
  skip(!cluster.garbageCollector);
  const { name, uid } = (await api(cluster, 'POST', CONFIG_MAPS, { metadata: { generateName: 'owner-' } })).metadata;
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name, uid }];
  await api(cluster, 'POST', CONFIG_MAPS, { metadata: { name: `${name}-child`, ownerReferences } });
  await api(cluster, 'DELETE', `${CONFIG_MAPS}/${name}`);
  await eventually(() => expect(api(cluster, 'GET', `${CONFIG_MAPS}/${name}-child`)).rejects.toThrow('not found'));
});

test('streaming lists are served or refused as asked', async () => {
  const query = 'watch=1&sendInitialEvents=1&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=1&timeoutSeconds=2';
  const list = async (streamingLists) =>
    adminRequest(await sharedCluster({ streamingLists }), 'GET', `${CONFIG_MAPS}?${query}`);
  expect(await list(true)).toContain('k8s.io/initial-events-end');
  await expect(list(false)).rejects.toMatchObject({ status: 422 });
});
