// How many keys may wait in a lane. More saves wake-ups; fewer keeps the queue's order exact.
import { MAX_LOOKAHEAD } from '../../shared/lane.ts';

const SHORT_RUNS_MS = 4;
/** Runs that call the API server get half a round ahead, unless they take longer than this. */
const SLOW_RUN_MS = 200;

export const UNKNOWN_RUN_MS: number = SLOW_RUN_MS;

/** A run that the scheduler interrupted says little about the next, so one sample counts only so far. */
export const meanWith = (mean: number, ran: number): number => mean + (Math.min(ran, mean * 4 + 0.01) - mean) / 8;

export function lookaheadFor(concurrency: number, workers: number, meanRunMs: number): number {
  const short = (SHORT_RUNS_MS * Math.min(concurrency, workers)) / (meanRunMs + 0.001);
  return Math.min(MAX_LOOKAHEAD, Math.floor(Math.max(short, meanRunMs < SLOW_RUN_MS ? concurrency / 2 : 0)));
}
