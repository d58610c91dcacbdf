import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { KubeloomError } from 'kubeloom';
import { kustomize, ManifestPool, readYaml } from 'kubeloom/manifests';
import { expect, onTestFinished, test, vi } from 'vitest';
import { runProgram } from '../../support/cli.ts';
import { configMap, tempTree } from '../../support/tree.ts';

function newPool(workers) {
  const pool = new ManifestPool({ workers });
  onTestFinished(() => pool.close());
  return pool;
}

const overlay = (prefix) => ({
  disk: false,
  files: {
    'kustomization.yaml': `resources: [cm.yaml]\nnamePrefix: ${prefix}`,
    'cm.yaml': `${configMap('a')}big: 9007199254740993\n__proto__: {x: 1}\n`,
  },
});

test('builds in the pool give what the function gives, as objects and as YAML', async () => {
  const pool = newPool(2);
  const prefixes = Array.from({ length: 40 }, (_, i) => `p${i}-`);
  const all = (builder) =>
    Promise.all(prefixes.map((prefix) => builder.kustomize('/app', { ...overlay(prefix), output: 'yaml' })));
  expect(await all(pool)).toEqual(await all({ kustomize }));
  const [object] = await pool.kustomize('/app', overlay('x-'));
  expect([object.metadata.name, object.big, Object.hasOwn(object, '__proto__')]).toEqual([
    'x-a',
    9007199254740993n,
    true,
  ]);
});

test('a large output arrives whole, in memory of its own size', async () => {
  const options = overlay('x-');
  options.files['cm.yaml'] += `list:\n${'- é and more\n'.repeat(40_000)}long: ${'x'.repeat(100_000)}\n`;
  const bytes = await newPool(1).kustomize('/app', { ...options, output: 'bytes' });
  expect(readYaml(bytes)[0].value).toEqual((await kustomize('/app', options))[0]);
  expect(bytes.buffer.byteLength).toBe(bytes.length);
});

test('errors keep their class and code, and warnings arrive', async () => {
  const onWarning = vi.fn();
  const build = newPool(1).kustomize(tempTree({ 'kustomization.yaml': 'bases: [missing]' }), { onWarning });
  await expect(build).rejects.toBeInstanceOf(KubeloomError);
  await expect(build).rejects.toMatchObject({ code: 'KUSTOMIZE_FAILED', message: expect.stringContaining('missing') });
  expect(onWarning).toHaveBeenCalledWith(expect.stringContaining('bases'));
});

test('aborting a running build ends its thread, and the queued builds still run', async () => {
  const dir = tempTree({
    'kustomization.yaml': 'helmCharts: [{name: slow}]',
    helm: '#!/bin/sh\ntouch "$0.started"; sleep 2',
  });
  execFileSync('chmod', ['+x', join(dir, 'helm')]);
  const pool = newPool(1);
  const abort = new AbortController();
  const stuck = pool.kustomize(dir, { helm: { command: join(dir, 'helm') }, signal: abort.signal });
  await vi.waitUntil(() => existsSync(join(dir, 'helm.started')), 60_000);
  const queued = pool.kustomize('/app', overlay('q-'));
  abort.abort(new Error('enough'));
  await expect(stuck).rejects.toThrow('enough');
  expect(await queued).toHaveLength(1);
});

test('close waits for submitted builds and refuses later ones', async () => {
  const pool = newPool(1);
  const builds = Promise.all(['a-', 'b-'].map((prefix) => pool.kustomize('/app', overlay(prefix))));
  await pool.close();
  expect(await builds).toHaveLength(2);
  await expect(pool.kustomize('/app')).rejects.toMatchObject({ code: 'POOL_CLOSED' });
});

test('a wrong size is refused', () => {
  expect(() => new ManifestPool({ workers: 0 })).toThrow('workers must be');
});

test('a pool that is never closed finishes its builds and lets the process exit', async () => {
  const program = `import { ManifestPool } from 'kubeloom/manifests';
    const pool = new ManifestPool({ workers: 3 });
    const build = () => pool.kustomize('/app', ${JSON.stringify(overlay('x-'))});
    console.log((await Promise.all([build(), build(), build(), build()])).length);`;
  const result = await runProgram(process.execPath, ['--input-type=module', '-e', program], { timeout: 60_000 });
  expect(result).toEqual({ code: 0, stdout: '4\n', stderr: '' });
});
