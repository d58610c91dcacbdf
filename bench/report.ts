import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { publish } from './report/publish.ts';

const files = process.argv.slice(2);
try {
  if (files.length === 0) throw new Error('Usage: npm run bench:report -- RESULTS.jsonl...');
  const output = files.map((file) => readFileSync(file, 'utf8')).join('\n');
  publish(output, join(import.meta.dirname, '../docs/performance.md'));
  console.log('Wrote docs/performance.md and docs/performance.svg');
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
