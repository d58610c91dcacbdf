// The entry of a ManifestPool's threads.
import { workerData } from 'node:worker_threads';
import { TASKS, type TaskName, type TaskOutcome } from '../src/manifests/tasks.ts';
import { toErrorData } from '../src/shared/error-data.ts';
import { bindOnce, OnceScope, type OnceMemory } from '../src/shared/once.ts';

bindOnce(new OnceScope(workerData as OnceMemory));

export default async function runTask({ name, input }: { name: TaskName; input: never }): Promise<TaskOutcome> {
  const calls: TaskOutcome['calls'] = [];
  try {
    return { value: await TASKS[name](input, (...call) => void calls.push(call)), calls };
  } catch (error) {
    return { error: toErrorData(error), calls };
  }
}
