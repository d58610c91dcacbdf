import type { Logger } from '../../src/api/logger.ts';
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
  readonly log: Logger;

  constructor(task: WorkerTask) {
    super(task);
    this.task = task;
    this.heap = new Heap(task.heap, task.place);
    this.gate = new Gate(task.gate);
    this.log = createLogger(task.logLevel, (line) => this.post(line)).child({ worker: task.place });
  }

  /** A notice that is posted arrives, even if the thread is ended in its next instruction. */
  post(notice: Notice): void {
    this.task.notices.postMessage(notice);
  }
}
