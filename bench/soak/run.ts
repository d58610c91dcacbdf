import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { toMilliseconds, type Duration } from '../../src/api/duration.ts';
import { readOrExit } from '../harness/command-line.ts';
import { entriesOf, now } from './history.ts';
import { soak, type SoakResult } from './soak.ts';

const USAGE = `Usage: npm run soak -- [options]

  --duration TIME  How long to inject faults in each mode (default: 30m)
  --seed N         Chooses the changes and the faults (default: 1)
  --mode MODE      sharded, leader or both (default: both, one after the other)
  --rate N         Changes each second (default: 8)
  --keep           Keep the history and the logs of a run that passes too`;

const SHARDS: Record<string, number[]> = { sharded: [12], leader: [0], both: [12, 0] };
const MAX_PROBLEMS_SHOWN = 30;

function readCommandLine(): { duration: number; seed: number; rate: number; modes: number[]; keep?: boolean } {
  const { values } = parseArgs({
    options: {
      duration: { type: 'string', default: '30m' },
      seed: { type: 'string', default: '1' },
      mode: { type: 'string', default: 'both' },
      rate: { type: 'string', default: '8' },
      keep: { type: 'boolean' },
    },
  });
  const [seed, rate] = [Number(values.seed), Number(values.rate)];
  if (!Object.hasOwn(SHARDS, values.mode)) throw new Error(`There is no mode "${values.mode}"`);
  if (!Number.isInteger(seed) || !(rate > 0)) throw new Error('--seed must be a whole number, and --rate above 0');
  const duration = toMilliseconds(values.duration as Duration, '--duration');
  return { duration, seed, rate, modes: SHARDS[values.mode], keep: values.keep };
}

function report({ problems, history, trends }: SoakResult): void {
  const faults = new Map<string, number>();
  for (const { fault } of entriesOf(history, 'fault')) faults.set(fault, (faults.get(fault) ?? 0) + 1);
  console.log(`Faults: ${[...faults].map(([fault, count]) => `${count} ${fault}`).join(', ')}`);
  const counted = { start: 'runs', write: 'writes', cleaned: 'cleanups', exit: 'processes' } as const;
  const counts = Object.entries(counted).map(([type, noun]) => `${entriesOf(history, type as 'start').length} ${noun}`);
  const holders = new Map<string, string>();
  const takeovers = entriesOf(history, 'lease').filter(({ lease, holder }) => {
    const previous = holders.get(lease);
    if (holder) holders.set(lease, holder);
    return holder && previous && previous !== holder;
  });
  console.log(`Checked: ${counts.join(', ')}, ${takeovers.length} changes of a Lease's holder`);
  for (const measure of ['memory', 'descriptors', 'threads']) {
    const longest = trends.filter((trend) => trend.measure === measure).sort((a, b) => b.minutes - a.minutes);
    const shown = longest
      .slice(0, 3)
      .map(({ early, late, minutes }) => `${early} to ${late} in ${minutes.toFixed(1)} min`);
    console.log(`Longest-lived processes' ${measure}: ${shown.join('; ') || 'none lived long enough to judge'}`);
  }
  for (const problem of problems.slice(0, MAX_PROBLEMS_SHOWN)) console.log(`- ${problem}`);
  console.log(problems.length === 0 ? 'Passed' : `Failed, with ${problems.length} problems`);
}

const { modes, keep, ...options } = readOrExit(readCommandLine, USAGE);
for (const shards of modes) {
  const folder = mkdtempSync(join(tmpdir(), 'kubeloom-soak-'));
  const start = now();
  const progress = (message: string): void => console.error(`# ${Math.round((now() - start) / 1000)} s: ${message}`);
  console.log(`${shards > 0 ? `${shards} shards` : 'One leader'}, seed ${options.seed}; history and logs in ${folder}`);
  const result = await soak({ ...options, shards, folder, progress });
  report(result);
  if (result.problems.length > 0) process.exitCode = 1;
  else if (!keep) rmSync(folder, { recursive: true });
}
// The verdict is in. A socket that a fault left half open must not keep CI waiting.
process.exit();
