import type { EventType } from '../../src/api/context.ts';
import { clip } from '../../src/shared/clip.ts';
import type { Run } from './run.ts';
import type { Subject } from './subject.ts';

// The limits of the events.k8s.io API, which shows the same objects.
const MAX_REASON = 128;
const MAX_MESSAGE = 1024;

/** Hands an Event to the main thread, which alone sees what all workers say of an object. It never throws. */
export function recordEvent(run: Run, { uid }: Subject, type: EventType, reason: string, message: string): void {
  if ((type !== 'Normal' && type !== 'Warning') || typeof reason !== 'string' || typeof message !== 'string') {
    return run.log.warn("Dropped an Event: event takes 'Normal' or 'Warning', a reason and a message, as strings");
  }
  if (run.aborted) return;
  const { thread, definition, primary } = run.controller;
  const { apiVersion, kind } = primary.declaration.kind;
  thread.post({
    involvedObject: { apiVersion, kind, ...run.objectKey, uid },
    component: definition.name,
    type,
    reason: clip(reason, MAX_REASON),
    message: clip(message, MAX_MESSAGE),
    slot: run.order.slot,
    epoch: run.order.epoch,
  });
}
