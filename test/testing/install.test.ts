import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { controlPlaneFolder } from '../../src/testing/install.ts';

let folder, server, hash, downloads;
const cache = () => readdirSync(join(folder, 'cache/kubeloom'));

/** A mirror of the envtest release, laid out as the real one is, and a PATH without micromamba. */
beforeEach(async () => {
  folder = mkdtempSync(join(tmpdir(), 'install-test-'));
  for (const path of ['bin', 'controller-tools/envtest']) mkdirSync(join(folder, path), { recursive: true });
  for (const name of ['etcd', 'kube-apiserver']) writeFileSync(join(folder, 'controller-tools/envtest', name), name);
  for (const name of ['tar', 'gzip']) {
    symlinkSync(String(execFileSync('sh', ['-c', `command -v ${name}`])).trim(), join(folder, 'bin', name));
  }
  const archive = execFileSync('tar', ['-czf', '-', 'controller-tools'], { cwd: folder });
  hash = createHash('sha512').update(archive).digest('hex');
  downloads = 0;
  const name = `envtest-v1.34.1-${process.platform}-${process.arch.replace('x64', 'amd64')}.tar.gz`;
  server = createServer(({ url }, response) => {
    if (url === `/${name}`) return void (downloads++, response.end(archive));
    if (url === '/moved') return void response.writeHead(302, { location: `/${name}` }).end();
    response.end(`releases:\n  v1.34.1:\n    ${name}:\n      hash: ${hash}\n      selfLink: ${origin}/moved\n`);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const origin = `http://127.0.0.1:${server.address().port}`;
  vi.stubEnv('KUBELOOM_ENVTEST_INDEX', `${origin}/index.yaml`);
  vi.stubEnv('KUBEBUILDER_ASSETS', '');
  vi.stubEnv('no_proxy', '127.0.0.1');
  vi.stubEnv('XDG_CACHE_HOME', join(folder, 'cache'));
  vi.stubEnv('PATH', join(folder, 'bin'));
});
afterEach(() => {
  vi.unstubAllEnvs();
  server.close();
  rmSync(folder, { recursive: true });
});

test('installs that run at once end with one whole folder, which is then used without a download', async () => {
  const [installed, ...others] = await Promise.all([1, 2, 3].map(() => controlPlaneFolder()));
  expect(others).toEqual([installed, installed]);
  expect(readFileSync(join(installed, 'kube-apiserver'), 'utf8')).toBe('kube-apiserver');
  expect(cache()).toEqual([basename(installed)]);
  downloads = 0;
  expect([await controlPlaneFolder(), downloads]).toEqual([installed, 0]);
});

test('an archive with the wrong checksum is not installed', async () => {
  hash = createHash('sha512').update('another archive').digest('hex');
  await expect(controlPlaneFolder()).rejects.toThrow('does not have the SHA-512 checksum');
  expect(cache()).toEqual([]);
});

test('envtest is used when micromamba fails', async () => {
  writeFileSync(join(folder, 'bin/micromamba'), '#!/bin/sh\nexit 1\n', { mode: 0o755 });
  expect(basename(await controlPlaneFolder())).toMatch(/^envtest-/);
  expect(cache()).toHaveLength(1);
});

test('with no way to install, the error says what to do and why each way failed', async () => {
  server.close();
  await expect(controlPlaneFolder()).rejects.toThrow(
    /Install micromamba, or set KUBEBUILDER_ASSETS.*micromamba is not on the PATH.*cannot download.*ECONNREFUSED/s,
  );
});
