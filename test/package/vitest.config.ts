import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

// These install from the registry, so they are slow and stay out of `npm test`.
export default defineConfig({
  root: join(import.meta.dirname, '../..'),
  test: {
    include: ['test/package/*.check.ts'],
    globalSetup: ['test/support/build.ts'],
    server: { deps: { external: [/\/dist\//] } },
    testTimeout: 600_000,
    hookTimeout: 600_000,
  },
});
