import { createRequire } from 'node:module';
import type { RE2JS } from 're2js';

/** Compiles a schema's pattern as the API server does, or throws. RE2 has Go's syntax, and takes linear time on any input. */
export const compileRe2 = (pattern: string): RE2JS =>
  (createRequire(import.meta.url)('re2js') as typeof import('re2js')).RE2JS.compile(pattern);
