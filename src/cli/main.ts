// Every command pays for what this file imports, so each is loaded only when it is named.
import { columns, runCommand, type Command } from './command.ts';
import { guardStdout } from './output.ts';

interface Listing {
  summary: string;
  example: string;
  load(): Promise<{ command: Command }>;
}

const COMMANDS: Readonly<Record<string, Listing>> = {
  init: {
    summary: 'Make an operator project',
    example: 'kubeloom init my-operator',
    load: () => import('./init.ts'),
  },
  run: {
    summary: 'Run an operator',
    example: 'kubeloom run src/operator.ts --local --watch',
    load: () => import('./run.ts'),
  },
  generate: {
    summary: "Write an operator's CRDs, RBAC and Deployment",
    example: 'kubeloom generate src/operator.ts',
    load: () => import('./generate.ts'),
  },
  build: {
    summary: 'Build kustomizations, exactly as kustomize does',
    example: 'kubeloom build overlays/prod',
    load: () => import('./build.ts'),
  },
  validate: {
    summary: 'Check manifests against their schemas, as the API server does',
    example: 'kubeloom validate deploy/',
    load: () => import('./validate.ts'),
  },
  types: {
    summary: "Write typed resources for other people's CRDs",
    example: 'kubeloom types crds.yaml -o src/crds.ts',
    load: () => import('./types.ts'),
  },
};

function overview(): string {
  const listings = Object.entries(COMMANDS);
  return `Usage: kubeloom COMMAND [OPTIONS]

Commands:
${columns(listings.map(([name, { summary }]) => [name, summary]))}

Options:
${columns([
  ['-h, --help', "Show this help, or after a command, that command's"],
  ['-v, --version', 'Show the version'],
])}

Examples:
${listings.map(([, { example }]) => `  ${example}`).join('\n')}
`;
}

async function main([name, ...args]: (string | undefined)[]): Promise<number> {
  if (name !== undefined && Object.hasOwn(COMMANDS, name)) {
    return runCommand(name, (await COMMANDS[name].load()).command, args as string[]);
  }
  if (name === 'help' && args.length > 0) return main([args[0], '--help']);
  if (name === '--help' || name === '-h' || name === 'help') {
    process.stdout.write(overview());
    return 0;
  }
  if (name === '--version' || name === '-v' || name === 'version') {
    const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);
    console.log((require('kubeloom/package.json') as { version: string }).version);
    return 0;
  }
  process.stderr.write(name === undefined ? overview() : `Error: unknown command '${name}'.\n\n${overview()}`);
  return 2;
}

guardStdout();
process.exitCode = await main(process.argv.slice(2));
