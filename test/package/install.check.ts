// What a user does, outside the checkout, with the Node that runs this file.
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { startCluster } from 'kubeloom/testing';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { runProgram } from '../support/cli.ts';
import { api, createNamespace } from '../support/cluster.ts';
import { deploy, manifestsIn, startNode } from '../support/deployed.ts';
import { eventually } from '../support/operator.ts';
import { ROOT, writeFiles } from '../support/project.ts';

const home = realpathSync(mkdtempSync(join(tmpdir(), 'kubeloom-package-')));
const repository = join(home, 'repository');
// `npm run` puts the checkout's own tools on the PATH, which would hide one that a project lacks.
const path = process.env.PATH!.split(delimiter).filter((folder) => !folder.includes('node_modules'));
const env = {
  ...process.env,
  PATH: [dirname(process.execPath), ...path].join(delimiter),
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_prefer_offline: 'true',
};

/** Runs a command line, which must succeed. */
async function sh(cwd: string, command: string) {
  const { code, stdout, stderr } = await runProgram('sh', ['-c', command], { cwd, env });
  expect(code, `${command}\n${stdout}\n${stderr}`).toBe(0);
  return stdout;
}

let cluster;
beforeAll(async () => {
  // A repository of the working tree, so that uncommitted changes are tested and nothing built is in it.
  const files = (await sh(ROOT, 'git ls-files -z --cached --others --exclude-standard')).split('\0');
  for (const file of files.filter((each) => each && existsSync(join(ROOT, each))))
    cpSync(join(ROOT, file), join(repository, file));
  await sh(
    repository,
    'git init -q && git add -A && git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm test',
  );
  cluster = await startCluster();
});
afterAll(async () => {
  await cluster?.stop();
  rmSync(home, { recursive: true, force: true });
});

/** Starts what `args` name as the generated ServiceAccount, and sees the sample reconciled. */
async function expectToOperate(project: string, cwd: string, args: (podArgs: string[]) => string[]) {
  const pod = await deploy(cluster, project);
  const run = startNode(args(pod.args), { cwd, env: pod.env });
  const [sample] = manifestsIn(join(project, 'sample.yaml'));
  const namespace = await createNamespace(cluster);
  const samples = `/apis/${sample.apiVersion}/namespaces/${namespace}/greetings`;
  await api(cluster, 'POST', samples, sample);

  await eventually(async () => (await api(cluster, 'GET', `${samples}/hello`)).status.conditions[0].status === 'True');
  const core = `/api/v1/namespaces/${namespace}`;
  expect((await api(cluster, 'GET', `${core}/configmaps/hello`)).data).toEqual({ text: 'Hello, world\n' });
  await eventually(async () =>
    (await api(cluster, 'GET', `${core}/events`)).items.some(({ reason }) => reason === 'Published'),
  );
  const { items } = await api(cluster, 'GET', `/apis/coordination.k8s.io/v1/namespaces/${pod.namespace}/leases`);
  expect(items.map(({ spec }) => Boolean(spec.holderIdentity))).toEqual([true]);
  expect(await run.stop()).toBe(0);
  expect(run.output).not.toMatch(/forbidden|"level":"error"/i);
}

const SOURCES = {
  packed: async () => {
    await sh(ROOT, `npm pack --pack-destination '${home}'`);
    return join(
      home,
      readdirSync(home).find((name) => name.endsWith('.tgz'))!,
    );
  },
  git: async () => `git+${pathToFileURL(repository).href}`,
};

describe.each(Object.keys(SOURCES))('installed from %s', (source) => {
  const tools = join(home, `${source}-tools`);
  const project = join(home, `${source}-operator`);

  beforeAll(async () => {
    writeFiles(tools, { 'package.json': '{}' });
    await sh(tools, `npm install '${await SOURCES[source]()}'`);
    await sh(tools, `npx --no kubeloom init ../${source}-operator --group ${source}.example.com`);
    // The project must not need the install that made it.
    rmSync(tools, { recursive: true });
    await sh(project, 'npm install && npm run generate');
  });

  test('the new project’s test and type check pass', async () => {
    expect(await sh(project, 'npm test')).toMatch(/pass 1\b/);
    await sh(project, 'npm run typecheck');
  });

  test('its manifests are fresh, and build and validate', async () => {
    await sh(project, 'npm run generate -- --check');
    expect(await sh(project, 'npx --no kubeloom build deploy')).toContain('kind: Deployment');
    await sh(project, 'npx --no kubeloom validate deploy sample.yaml');
    writeFiles(project, {
      'wrong.yaml': readFileSync(join(project, 'sample.yaml'), 'utf8').replace('message', 'mesage'),
    });
    expect(await sh(project, 'npx --no kubeloom validate deploy wrong.yaml 2>&1; test $? = 1')).toContain('mesage');
  });

  test('the files and the entry point of its Dockerfile run with only the generated RBAC', async () => {
    const image = join(home, `${source}-image`);
    mkdirSync(image);
    const dockerfile = readFileSync(join(project, 'Dockerfile'), 'utf8');
    for (const [, copied] of dockerfile.matchAll(/^COPY (.*) \S+$/gm)) {
      for (const name of copied.split(' ')) cpSync(join(project, name), join(image, name), { recursive: true });
    }
    await sh(image, /^RUN (npm ci[^&\n]*)/m.exec(dockerfile)![1]);
    const [, ...entry] = JSON.parse(/^ENTRYPOINT (.*)/m.exec(dockerfile)![1]);
    await expectToOperate(project, image, (args) => [...entry, ...args]);
  });

  if (source !== 'packed') return;

  test.each([
    ['nodenext', 'nodenext'],
    ['preserve', 'bundler'],
  ])('every entry’s declarations compile with module %s and resolution %s', async (module, moduleResolution) => {
    const { exports } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
    const entries = Object.keys(exports).filter((entry) => !entry.endsWith('.json'));
    const compilerOptions = {
      module,
      moduleResolution,
      target: 'es2022',
      types: ['node'],
      strict: true,
      noEmit: true,
      skipLibCheck: false,
    };
    writeFiles(project, {
      'entries.ts': `${entries.map((entry, index) => `export * as entry${index} from 'kubeloom${entry.slice(1)}';`).join('\n')}
        import type { Pod } from 'kubeloom/kinds';
        // @ts-expect-error: this would pass if the types had resolved to any.
        export const wrong: Pod['metadata']['name'] = 1;`,
      'entries.json': JSON.stringify({ compilerOptions, files: ['entries.ts'] }),
    });
    await sh(project, 'npx --no -- tsc -p entries.json');
  });

  test('the documented esbuild recipe runs without the sources', async () => {
    const [, section] = readFileSync(join(ROOT, 'docs/getting-started.md'), 'utf8').split('## Bundle with esbuild');
    const block = (language) => new RegExp(`\`\`\`${language}.*\\n([^]*?)\`\`\``).exec(section)![1];
    const [install, build, start] = block('sh').trim().split('\n');
    writeFiles(project, { 'src/main.ts': block('ts').replace("'my-operator'", "'packed-operator'") });
    await sh(project, `${install} && ${build} && npm run typecheck && rm -r src`);
    await expectToOperate(project, project, () => start.split(' ').slice(1));
  });
});
