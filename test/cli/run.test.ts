import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineResource } from 'kubeloom';
import { createClient } from 'kubeloom/manager';
import { expect, onTestFinished, test } from 'vitest';
import { readableLine } from '../../src/cli/run/log-format.ts';
import { CLI, kubeloom } from '../support/cli.ts';
import { createNamespace, sharedCluster, uniqueName } from '../support/cluster.ts';
import { startNode } from '../support/deployed.ts';
import { eventually } from '../support/operator.ts';
import { tempProject } from '../support/project.ts';

const group = `${uniqueName()}.example.com`;
const names = { group, version: 'v1', kind: 'Note', plural: 'notes' };
const Note = defineResource(names);
const files = {
  'lib/spec.ts': `import { z } from 'zod';\nexport const spec = z.object({ text: z.string().default('first') });`,
  'operator.ts': `import { controller, defineOperator, defineResource, mutatingWebhook } from 'kubeloom';
    import { spec } from './lib/spec.ts';
    setInterval(() => {}, 1000);
    const Note = defineResource({ ...${JSON.stringify(names)}, spec });
    const stamp = mutatingWebhook('stamp', Note, { handle: ({ metadata }) => void (metadata.labels = { stamped: 'yes' }) });
    const notes = controller('note')
      .for(Note)
      .setup(({ config }: { config: unknown }) => config)
      .reconcile((note, { log, deps }) => log.info({ spec: note.spec, deps }, 'seen'));
    export default defineOperator(import.meta.url, { controllers: [notes], webhooks: [stamp] });`,
};

async function clientFor(kubeConfig) {
  const client = await createClient({ kubeConfig });
  onTestFinished(() => client.close());
  return client;
}

test('it runs on the current kubeconfig, logs JSON into a pipe, and exits on SIGTERM despite a stray timer', async () => {
  const cluster = await sharedCluster();
  const [watched, other] = [await createNamespace(cluster), await createNamespace(cluster)];
  const cwd = tempProject({ ...files, 'config.yaml': 'region: north\n' });
  const args = [
    '--install-crds',
    '--webhooks',
    'off',
    '--namespaces',
    watched,
    '--workers',
    '1',
    '--config',
    'config.yaml',
  ];
  const run = startNode([CLI, 'run', 'operator.ts', ...args], {
    cwd,
    env: { ...process.env, KUBECONFIG: cluster.kubeconfig },
  });
  await run.printed(/"Started"/);
  const client = await clientFor(cluster.kubeconfig);
  for (const namespace of [other, watched]) await client.create(Note, { metadata: { name: 'a', namespace } });
  await run.printed(/"seen"/);
  expect(await run.stop()).toBe(0);
  const lines = run.output
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines.filter(({ msg }) => msg === 'seen')).toMatchObject([
    { key: `${watched}/a`, spec: { text: 'first' }, deps: { region: 'north' } },
  ]);
});

test('--local --watch keeps the cluster across edits, broken ones too, and removes it at the end', async () => {
  const cwd = tempProject(files);
  const run = startNode([CLI, 'run', 'operator.ts', '--local', '--watch', '--workers=1', '--log-format=text'], { cwd });
  const [, kubeconfig] = await run.printed(/export KUBECONFIG='(.*)'[^]*Started/);
  const client = await clientFor(kubeconfig);
  const create = (options) => client.create(Note, { metadata: { name: 'a' } }, options);
  await eventually(async () => (await create({ dryRun: true })).metadata.labels?.stamped);
  await create({});
  await run.printed(/INFO {2}note default\/a: seen worker=0 spec=\{"text":"first"\}/);

  const path = join(cwd, 'lib/spec.ts');
  const source = readFileSync(path, 'utf8');
  writeFileSync(path, 'export const spec = (');
  await run.printed(/lib\/spec.ts changed[^]*Waiting for an edit/);
  writeFileSync(path, source.replace('({', '({ size: z.int().default(7),'));
  await run.printed(/Waiting for an edit[^]*Started/);
  await expect
    .poll(async () => (await client.get(Note, 'a'))?.spec, { timeout: 30_000 })
    .toEqual({ size: 7, text: 'first' });

  expect(await run.stop('SIGINT')).toBe(0);
  expect(existsSync(kubeconfig)).toBe(false);
});

test.each([
  [[], "Name the operator's module"],
  [['absent.ts'], 'There is no file absent.ts'],
  [['operator.ts', '--workers', 'many'], '--workers must be a whole number'],
  [['operator.ts', '--namespaces', 'a,'], 'is not the name of a namespace'],
  [['operator.ts', '--namespace-selector', ''], 'would match every namespace'],
  [['operator.ts', '--shards', '4'], 'need --leader-elect'],
  [['operator.ts', '--leader-elect', 'Not A Name'], 'names a Lease'],
  [['operator.ts', '--local', '--context', 'prod'], '--local takes no'],
  [['operator.ts', '--webhook-cert-dir', ''], 'cannot be empty'],
  [['operator.ts', '--log-level', 'loud'], '--log-level must be one of'],
])('run %j is a usage error', async (args, message) => {
  const cwd = tempProject({ 'operator.ts': '' });
  expect(await kubeloom(['run', ...args], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
});

test('a module without an operator is named', async () => {
  const result = await kubeloom(['run', 'a.js'], { cwd: tempProject({ 'a.js': 'export default 1' }) });
  expect(result).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('a.js must have the result of defineOperator'),
  });
});

test('a project that is CommonJS is told what to change', async () => {
  const cwd = tempProject({ ...files, 'package.json': '{ "type": "commonjs" }' });
  expect(await kubeloom(['run', 'operator.ts'], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('operator.ts must be an ES module'),
  });
});

test('a readable line shows fields and causes, and no control character of an object’s text', () => {
  const err = {
    message: 'outer',
    stack: 'Error: outer\n  at here',
    cause: { code: 'TIMEOUT', message: 'inner', stack: 'hidden' },
  };
  const fields = { controller: 'note', key: 'a/b', reconcileId: 'x', word: 'one', text: 'two words', err };
  const line = JSON.stringify({
    level: 'error',
    time: new Date(2024, 0, 1, 12, 0, 1, 5),
    msg: 'a\u001b[2J\nb',
    ...fields,
  });
  expect(readableLine(line, false)).toBe(
    '12:00:01.005 ERROR note a/b: a\\x1b[2J\n    b word=one text="two words"\n    Error: outer\n      at here\n    caused by inner\n',
  );
});
