import { execFileSync } from 'node:child_process';
import { readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { kustomize } from 'kubeloom/manifests';
import { describe, expect, test } from 'vitest';
import { parseRepoSpec } from '../../../src/manifests/kustomize/remote/repo-spec.ts';
import { kubeloom } from '../../support/cli.ts';
import { sameBuild } from '../../support/same-build.ts';
import { serve } from '../../support/serve.ts';
import { configMap, tempTree } from '../../support/tree.ts';

const SETTINGS = { 'user.name': 'test', 'user.email': 'test@example.com', 'protocol.file.allow': 'always' };
const envWith = (settings = {}) => {
  const entries = Object.entries({ ...SETTINGS, ...settings });
  const pairs = entries.flatMap(([key, value], i) => [
    [`GIT_CONFIG_KEY_${i}`, key],
    [`GIT_CONFIG_VALUE_${i}`, value],
  ]);
  return {
    ...process.env,
    GIT_CONFIG_GLOBAL: '/dev/null',
    GIT_CONFIG_COUNT: entries.length,
    ...Object.fromEntries(pairs),
  };
};
const env = envWith();
const git = (cwd, ...args) => execFileSync('git', args, { cwd, env, encoding: 'utf8', stdio: 'pipe' }).trim();
const commit = (cwd) => (git(cwd, 'add', '.'), git(cwd, 'commit', '-m', 'change'));

/** Two commits, of which the first is tagged v1. */
function repository(extra = {}) {
  const folder = tempTree({
    'kustomization.yaml': 'resources: [base]',
    'base/kustomization.yaml': 'resources: [cm.yaml]',
    'base/cm.yaml': configMap('first'),
    'overlay/kustomization.yaml': 'resources: [../base]\nnamePrefix: o-',
    'component/kustomization.yaml': 'kind: Component\napiVersion: kustomize.config.k8s.io/v1alpha1\nnameSuffix: -c',
    'loose/kustomization.yaml': 'resources: [../base/cm.yaml]',
    ...extra,
  });
  git(folder, 'init');
  commit(folder);
  git(folder, 'tag', 'v1');
  writeFileSync(join(folder, 'base/cm.yaml'), configMap('second'));
  commit(folder);
  return folder;
}

const using = (resource, more = '') => tempTree({ 'kustomization.yaml': `resources: ['${resource}']\n${more}` });

test.each([
  ['github.com/org/repo/deploy/base?ref=v1', 'https://github.com/org/repo', 'deploy/base', 'v1'],
  ['git::HTTP://GitHub.com/org/repo.git/base?version=v2', 'https://github.com/org/repo.git', 'base', 'v2'],
  ['ssh://git@github.com/org/repo//base?ref=a%2Fb', 'git@github.com:org/repo', 'base', 'a/b'],
  ['git@example.com:group/sub/repo.git//base', 'git@example.com:group/sub/repo.git', 'base', ''],
  ['ssh://git@example.com:2222/org/repo', 'ssh://git@example.com:2222/org/repo', '', ''],
  ['https://example.com/org/project/_git/repo/a/b', 'https://example.com/org/project/_git/repo', 'a/b', ''],
  ['file:///srv/a/b/c', 'file:///srv/a/b/c', '', ''],
])('%s names a repository', (text, url, path, ref) => {
  expect(parseRepoSpec(text)).toMatchObject({ url, path, ref });
});

test.each([
  '../base',
  '/srv/repo.git',
  'example.com/org/repo',
  'https://example.com/file.yaml',
  'github.com/org/repo//../x',
])('%s does not name a repository', (text) => expect(parseRepoSpec(text)).toBeUndefined());

describe('git bases', () => {
  test.each([
    ['', 0],
    ['//overlay?ref=v1&timeout=90s', 0],
    ['//base?ref=COMMIT&submodules=false', 0],
    ['//base?ref=missing', 1],
    ['//missing', 1],
    ['//base/cm.yaml', 1],
    ['//loose', 1],
  ])('REPO%s builds as with kustomize, and leaves no clone behind', async (suffix, code) => {
    const repo = repository();
    const url = `file://${repo}${suffix.replace('COMMIT', git(repo, 'rev-parse', 'v1'))}`;
    const root = using(
      url,
      `components: ['file://${repo}//component']\nbuildMetadata: [originAnnotations, transformerAnnotations]`,
    );
    const TMPDIR = tempTree();
    await sameBuild([root, '--load-restrictor=LoadRestrictionsNone'], { env: { ...env, TMPDIR }, code });
    expect(readdirSync(TMPDIR).filter((name) => name.startsWith('kubeloom-git'))).toEqual([]);
  });

  test('a URL can be the root, also with --out-dir', async () => {
    const rewrite = {
      env: envWith({ [`url.file://${repository()}.insteadOf`]: 'git@example.com:org/repo' }),
      cwd: tempTree(),
    };
    const url = 'git@example.com:org/repo/overlay?ref=v1';
    expect((await sameBuild([url], rewrite)).stdout).toContain('o-first');
    await kubeloom(['build', url, '--out-dir', '.'], rewrite);
    expect(readdirSync(join(rewrite.cwd, 'example.com/org/repo/overlay'))).toEqual(['v1.yaml']);
  });

  test.each([[200], [404]])('an HTTP URL that answers %i with a web page is cloned', async (status) => {
    const host = await serve((_, response) => response.writeHead(status).end('<html>\n<a b: c>: d: e</html>'));
    const rewrite = envWith({ [`url.file://${repository()}.insteadOf`]: `http://${host}/org/repo` });
    await sameBuild([using(`http://${host}/org/repo/base?ref=v1`, 'buildMetadata: [originAnnotations]')], {
      env: rewrite,
    });
  });

  test('submodules are checked out unless the URL says not to', async () => {
    const outer = repository({ 'top/kustomization.yaml': 'resources: [../sub/overlay]' });
    git(outer, 'submodule', 'add', repository(), 'sub');
    commit(outer);
    await sameBuild([using(`file://${outer}//top`)], { env });
    await sameBuild([using(`file://${outer}//top?submodules=false`)], { env, code: 1 });
  });

  test('a repository cannot reach outside itself, or include itself', async () => {
    const repo = repository({ 'up/kustomization.yaml': 'resources: [../link]' });
    symlinkSync(join(repository(), 'base'), join(repo, 'link'));
    writeFileSync(join(repo, 'loose/kustomization.yaml'), `resources: ['file://${repo}//loose']`);
    commit(repo);
    for (const path of ['link', 'up', 'loose']) await sameBuild([using(`file://${repo}//${path}`)], { env, code: 1 });
  });

  test('a ref is never a flag of git', async () => {
    const { code, stderr } = await kubeloom(['build', using(`file://${repository()}?ref=--quiet`)], { env });
    expect([code, stderr]).toEqual([1, expect.stringContaining('remote ref --quiet')]);
  });

  test("in a git hook, the user's repository is left alone", async () => {
    const own = repository();
    const before = git(own, 'log', '--all', '--decorate');
    const hookEnv = { ...env, GIT_DIR: join(own, '.git'), GIT_INDEX_FILE: join(own, '.git/index') };
    expect((await kubeloom(['build', using(`file://${repository()}?ref=v1`)], { env: hookEnv })).code).toBe(0);
    expect([git(own, 'log', '--all', '--decorate'), git(own, 'remote'), git(own, 'status', '-s')]).toEqual([
      before,
      '',
      '',
    ]);
  });

  test('a server that does not answer is given up on', async () => {
    const host = await serve((request, response) => request.url.includes('info/refs') || response.writeHead(404).end());
    const { stderr } = await kubeloom(['build', using(`http://${host}/org/repo?timeout=2`)], { env });
    expect(stderr).toContain('took more than 2 s');
  });

  test('a confined build cannot clone a local repository outside its folder', async () => {
    const root = using(`file://${repository()}`);
    await expect(kustomize(root, { remote: true, confineTo: root })).rejects.toThrow(/outside/);
  });
});

describe('HTTP files', () => {
  const files = (requests: string[] = []) =>
    serve(({ url, headers }, response) => {
      requests.push(url);
      const allowed = headers.authorization === `Basic ${btoa('user:p@ss')}`;
      if (url === '/moved') response.writeHead(302, { location: '/cm.yaml' }).end();
      else if (url === '/cm.yaml')
        response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(configMap('é')));
      else if (url === '/patch.yaml') response.end(`${configMap('é')}data: {a: b}`);
      else if (url === '/private.yaml' && allowed) response.end(configMap('private'));
      else if (url.startsWith('/broken.yaml')) response.end('a: b: c');
      else response.writeHead(404).end();
    });

  test('resources, patches and generator files can be URLs, with redirects, gzip and a password', async () => {
    const host = await files();
    const root = tempTree({
      'kustomization.yaml': `resources: ['http://${host}/moved', 'http://user:p%40ss@${host}/private.yaml']
patches: [{path: 'http://${host}/patch.yaml'}]
configMapGenerator: [{name: g, files: ['http://${host}/patch.yaml']}]
buildMetadata: [originAnnotations]`,
    });
    expect((await sameBuild([root])).stdout).toContain('name: private');
  });

  test.each([
    ['missing.yaml', '404'],
    ['a/b/missing.yaml', '404'],
    ['broken.yaml', 'broken.yaml'],
  ])('the error for %s names the cause and no secret', async (path, cause) => {
    const { stderr } = await sameBuild([using(`http://user:hunter2@${await files()}/${path}?token=hunter2`)], {
      env,
      code: 1,
    });
    expect(stderr).toContain(cause);
    expect(stderr).not.toContain('hunter2');
  });

  test('the proxy variables are followed', async () => {
    const proxy = await serve((request, response) => response.end(configMap(new URL(request.url).hostname)));
    const proxied = {
      ...env,
      http_proxy: `http://${proxy}`,
      HTTP_PROXY: `http://${proxy}`,
      no_proxy: '',
      NO_PROXY: '',
    };
    expect((await sameBuild([using('http://files.invalid/cm.yaml')], { env: proxied })).stdout).toContain(
      'files.invalid',
    );
  });

  test('the library fetches nothing unless asked', async () => {
    const requests = [];
    const root = using(`http://${await files(requests)}/cm.yaml`);
    await expect(kustomize(root)).rejects.toThrow(/remote/);
    await expect(kustomize(using(`file://${repository()}`))).rejects.toThrow(/remote/);
    expect(requests).toEqual([]);
    expect(await kustomize(root, { remote: true })).toHaveLength(1);
  });
});
