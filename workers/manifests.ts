// The entry of a ManifestPool's threads.
import { workerData } from 'node:worker_threads';
import { TASKS, type TaskName, type TaskOutcome } from '../src/manifests/tasks.ts';
import { toErrorData } from '../src/shared/error-data.ts';
import { bindOnce, OnceScope, type OnceMemory } from '../src/shared/once.ts';

/** Output of this size is handed over instead of copied. Less is not worth loading the code for that. */
const MOVE_FROM_BYTES = 256 << 10;

bindOnce(new OnceScope(workerData as OnceMemory));

export default async function runTask({ name, input }: { name: TaskName; input: never }): Promise<unknown> {
  const outcome: TaskOutcome = { calls: [] };
  try {
    outcome.value = await TASKS[name](input, (...call) => void outcome.calls.push(call));
  } catch (error) {
    outcome.error = toErrorData(error);
  }
  if (!(outcome.value instanceof Uint8Array && outcome.value.length >= MOVE_FROM_BYTES)) return outcome;
  const { move, transferableSymbol, valueSymbol } = await import('piscina');
  return move({ [transferableSymbol]: outcome.value.buffer, [valueSymbol]: outcome } as never);
}
