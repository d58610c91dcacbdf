import { execFileSync } from 'node:child_process';

/** Workers and `import 'kubeloom'` load the built package, so build it before any test. */
export default function setup() {
  execFileSync(process.execPath, ['scripts/bundle.js'], { stdio: 'inherit' });
}
