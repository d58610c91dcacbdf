import { appendFileSync, readFileSync } from 'node:fs';

/** What one line of the history says. Times are milliseconds on the machine's monotonic clock, which processes share. */
export type Happening =
  // From the replicas. A `run` is a reconcile or a cleanup.
  | { type: 'start'; run: string; thread: number; key: string; uid: string; value: number }
  | { type: 'end'; run: string }
  | { type: 'wrote'; run: string; calledAt: number }
  | { type: 'aborted'; run: string }
  | { type: 'cleaned'; uid: string }
  | { type: 'crash'; thread: number }
  | { type: 'ready' | 'leading' | 'stepped-down' }
  // From each replica's proxy. A request was made at `madeAt`, before it met the gate.
  | { type: 'write'; key: string; madeAt: number | null; what: string }
  | { type: 'lease'; lease: string; holder: string; version: number; arrivedAt: number }
  // From the harness.
  | { type: 'fault'; fault: string }
  | { type: 'pause' | 'resume' }
  | { type: 'exit'; code: number | string; expected: boolean; output: string }
  | { type: 'usage'; memory: number; descriptors: number; threads: number }
  | { type: 'child'; owner: string; name: string };

export type Entry = Happening & { at: number; replica: string };
export type EntryOf<Type> = Entry & { type: Type };

export const now = (): number => Number(process.hrtime.bigint()) / 1e6;

/** One append for each line, so that lines of different threads stay whole and survive a SIGKILL. */
export function record(file: string, replica: string, happening: Happening): void {
  appendFileSync(file, `${JSON.stringify({ at: now(), replica, ...happening })}\n`);
}

export function readHistory(file: string): Entry[] {
  const lines = readFileSync(file, 'utf8').split('\n').slice(0, -1);
  return lines.map((line) => JSON.parse(line) as Entry).sort((a, b) => a.at - b.at);
}

export const entriesOf = <Type extends Entry['type']>(history: Entry[], type: Type): EntryOf<Type>[] =>
  history.filter((entry): entry is EntryOf<Type> => entry.type === type);
