import { Gate } from '../../src/shared/gate.ts';
import { Heap } from '../../src/shared/heap.ts';
import { createLogger } from '../../src/shared/logger.ts';
import type { Notice, WorkerTask } from '../../src/shared/pool-messages.ts';
import { ThreadServices } from '../common/thread-services.ts';

/** What all the controllers on one worker share. */
export class Thread extends ThreadServices {
  readonly task: WorkerTask;
  readonly heap: Heap;
  readonly gate: Gate;

  constructor(task: WorkerTask) {
    super(task, createLogger(task.logLevel, (line) => task.notices.postMessage(line)).child({ worker: task.place }));
    this.task = task;
    this.heap = new Heap(task.heap, task.place);
    this.gate = new Gate(task.gate);
  }

  /** A notice that is posted arrives, even if the thread is ended in its next instruction. */
  post(notice: Notice): void {
    this.task.notices.postMessage(notice);
  }
}
