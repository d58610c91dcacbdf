import { expect, test } from 'vitest';
import { exponentialBackoff } from '../../../src/api/rate-limiter.ts';
import { REASON } from '../../../src/api/trigger.ts';
import { Burst } from '../../../src/main/informer/burst.ts';
import { Dispatcher } from '../../../src/main/queue/dispatcher.ts';
import { Fifo } from '../../../src/main/queue/fifo.ts';
import { WorkQueue } from '../../../src/main/queue/work-queue.ts';
import { Bells } from '../../../src/shared/bells.ts';
import { HeapWriter } from '../../../src/shared/heap-writer.ts';

test('a handover waits for a run, but not for one that a stopped controller has abandoned', async () => {
  const dispatcher = new Dispatcher({
    concurrency: 1,
    queue: new WorkQueue(new Fifo(), exponentialBackoff()),
    slotOf: () => 1,
    pool: { size: 1, bells: Bells.create(1), trying: new Set() },
    heap: new HeapWriter(2 ** 20, 1),
    burst: new Burst(),
    fail: expect.unreachable,
  } as never);
  dispatcher.activate(1, 1);
  dispatcher.enqueue('a/b', REASON.changed);
  dispatcher.pump();
  expect(dispatcher.lane.claim(7)).toBe(0);

  const ended: string[] = [];
  const early = dispatcher.deactivate(1).then(() => ended.push('early'));
  await Promise.resolve();
  expect(ended).toEqual([]);
  dispatcher.stop();
  await Promise.all([early, dispatcher.deactivate(1).then(() => ended.push('late'))]);
  expect(ended).toEqual(['early', 'late']);
});
