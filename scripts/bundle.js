// Writes the package's JavaScript. It is bundled because every worker and every command pays for each file it loads.
import { copyFileSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { build, buildSync } from 'esbuild';

const root = join(import.meta.dirname, '..');
const entriesIn = (folder) =>
  readdirSync(join(root, folder))
    .filter((name) => name.endsWith('.ts'))
    .map((name) => `${folder}/${name}`);

const common = {
  absWorkingDir: root,
  outdir: 'dist',
  outbase: '.',
  bundle: true,
  packages: 'external',
  platform: 'node',
  target: 'node20.19',
  logLevel: 'warning',
};

// Importing one of Node's own modules runs all its lazy getters, on every thread: node:http alone loads fetch and
// WebSocket. Fetching it instead loads only what is used.
const BUILTIN_IMPORT = /^import \{([^}]*)\} from '(node:[\w/]+)';$/gm;
/** Further down, such a line may be part of a template. */
const IMPORTS = /^[^]*?(?=^(?:export|const|let|class|function|async) |$(?![^]))/m;
const fetchBuiltin = (_, names, builtin) =>
  [...names.matchAll(/(?<=^|,)\s*(\w+)(?: as (\w+))?\s*(?=,|$)/g)]
    .map(
      ([, name, local = name]) =>
        `const ${local} = /* @__PURE__ */ (() => process.getBuiltinModule('${builtin}').${name})();`,
    )
    .join('');
const lazyBuiltins = {
  name: 'lazy-builtins',
  setup(builder) {
    builder.onLoad({ filter: /\.ts$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace(IMPORTS, (imports) => imports.replace(BUILTIN_IMPORT, fetchBuiltin)),
      loader: 'ts',
    }));
  },
};

rmSync(join(root, 'dist/chunks'), { recursive: true, force: true });
await build({
  plugins: [lazyBuiltins],
  ...common,
  entryPoints: [...entriesIn('src'), ...entriesIn('workers'), 'src/cli/main.ts'],
  chunkNames: 'chunks/[name]-[hash]',
  splitting: true,
  format: 'esm',
});

// `kubeloom build` and `validate`, each in one file, which src/cli/bin.cjs runs as a script with only `require` and `__filename`.
buildSync({
  ...common,
  entryPoints: ['src/cli/build-entry.ts', 'src/cli/validate-entry.ts'],
  outExtension: { '.js': '.cjs' },
  format: 'cjs',
  supported: { 'dynamic-import': false },
  // It is only ever given to createRequire, which takes a path too.
  define: { 'import.meta.url': '__filename' },
});
copyFileSync(join(root, 'src/cli/bin.cjs'), join(root, 'dist/src/cli/bin.cjs'));
