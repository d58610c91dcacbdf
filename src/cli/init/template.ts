/** `init` has checked each name, so none needs escaping in the files. */
export interface Project {
  name: string;
  group: string;
  kind: string;
  plural: string;
  /** The path of kubeloom's archive inside the project. */
  vendored: string;
  versions: Record<string, string>;
}

const json = (value: object): string => `${JSON.stringify(value, undefined, 2)}\n`;

export function projectFiles({ name, group, kind, plural, vendored, versions }: Project): Record<string, string> {
  const singular = kind.toLowerCase();
  const pick = (...packages: string[]): object => Object.fromEntries(packages.map((each) => [each, versions[each]]));
  return {
    'package.json': json({
      name,
      version: '0.1.0',
      private: true,
      type: 'module',
      scripts: {
        dev: 'kubeloom run src/operator.ts --local --watch',
        start: 'kubeloom run src/operator.ts',
        test: 'tsx --test test/*.test.ts',
        typecheck: 'tsc',
        generate: 'kubeloom generate src/operator.ts',
      },
      dependencies: { kubeloom: `file:${vendored}`, ...pick('zod') },
      devDependencies: pick('@types/node', 'tsx', 'typescript'),
      engines: { node: '>=20.19' },
    }),

    'tsconfig.json': json({
      compilerOptions: {
        target: 'es2023',
        module: 'nodenext',
        types: ['node'],
        strict: true,
        noEmit: true,
        allowImportingTsExtensions: true,
        erasableSyntaxOnly: true,
        verbatimModuleSyntax: true,
      },
      include: ['src', 'test'],
    }),

    [`src/${singular}.resource.ts`]: `import { defineResource } from 'kubeloom';
import { z } from 'zod';

export const ${kind} = defineResource({
  group: '${group}',
  version: 'v1',
  kind: '${kind}',
  plural: '${plural}',
  spec: z.object({
    message: z.string().min(1).describe('The text to publish.'),
    repeat: z.int().min(1).max(100).default(1),
  }),
  status: z.object({ length: z.int() }),
  printerColumns: [
    { name: 'Message', jsonPath: '.spec.message' },
    { name: 'Ready', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
  ],
});
`,

    'src/operator.ts': `// Every thread imports this module, so it should only declare things.
import { controller, defineOperator, generationChanged } from 'kubeloom';
import { ConfigMap } from 'kubeloom/kinds';
import { ${kind} } from './${singular}.resource.ts';

const ${singular}Controller = controller('${singular}', { maxConcurrentReconciles: 'auto' })
  .for(${kind}, { when: generationChanged })
  .owns(ConfigMap)
  .reconcile(async ({ metadata, spec }, { apply, status, event, log }) => {
    const text = \`\${spec.message}\\n\`.repeat(spec.repeat);
    await apply(ConfigMap, { metadata: { name: metadata.name }, data: { text } });
    status.set({ length: text.length });
    status.condition('Ready', true, { reason: 'Published' });
    event('Normal', 'Published', \`Published \${text.length} characters\`);
    log.info({ length: text.length }, 'published');
  });

export default defineOperator(import.meta.url, { controllers: [${singular}Controller] });
`,

    'test/operator.test.ts': `import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ConfigMap } from 'kubeloom/kinds';
import { testOperator } from 'kubeloom/testing';
import { ${kind} } from '../src/${singular}.resource.ts';
import operator from '../src/operator.ts';

test('the message is published, and comes back when it is deleted', async (t) => {
  const { client, settle } = await testOperator(operator, { test: t });

  await client.create(${kind}, { metadata: { name: 'hello' }, spec: { message: 'Hi', repeat: 2 } });
  await settle();
  assert.equal((await client.get(${kind}, 'hello'))?.status?.length, 6);

  await client.delete(ConfigMap, 'hello');
  await settle();
  assert.deepEqual((await client.get(ConfigMap, 'hello'))?.data, { text: 'Hi\\nHi\\n' });
});
`,

    'sample.yaml': `apiVersion: ${group}/v1
kind: ${kind}
metadata:
  name: hello
spec:
  message: Hello, world
`,

    Dockerfile: `FROM node:24-slim
ENV NODE_ENV=production
WORKDIR /app
COPY package.json package-lock.json ./
COPY vendor vendor
RUN npm ci --omit=dev && npm cache clean --force
COPY src src
USER 65532:65532
# The generated Deployment adds the flags for leader election, probes and metrics.
ENTRYPOINT ["node", "node_modules/.bin/kubeloom", "run", "src/operator.ts"]
`,
    '.dockerignore': '*\n!package.json\n!package-lock.json\n!src\n!vendor\n',
    '.gitignore': 'node_modules\n',

    'README.md': `# ${name}

A Kubernetes operator that publishes each ${kind}'s message in a ConfigMap. It is built on kubeloom.

    npm install
    npm test        # against a local control plane
    npm run dev     # runs the operator on one, and reloads it on edits

\`npm run dev\` prints a \`KUBECONFIG\`. Export it in another terminal, and try:

    kubectl apply -f sample.yaml
    kubectl get ${plural}.${group},configmaps

## Deploy

    docker build -t REGISTRY/${name}:0.1.0 . && docker push REGISTRY/${name}:0.1.0
    npm run generate -- --image REGISTRY/${name}:0.1.0
    kubectl apply --server-side -k deploy

Put the flags that you use into the \`generate\` script in package.json. In CI, \`npm run generate -- --check\` then fails
when \`deploy/\` is stale.

| Path | Holds |
| --- | --- |
| \`src/${singular}.resource.ts\` | The resource: its type, its CRD and its validation |
| \`src/operator.ts\` | The controller |
| \`test/\` | Tests on a real API server |
| \`deploy/\` | What \`npm run generate\` writes: the CRD, RBAC and the Deployment |
| \`vendor/\` | The kubeloom that made this project. Commit it. To upgrade, put a newer archive here and \`npm install\` it |
`,
  };
}
