import { defineResource, type ObjectOf } from 'kubeloom';
import { z } from 'zod';

export const Task = defineResource({
  group: 'soak.example.com',
  version: 'v1',
  kind: 'Task',
  plural: 'tasks',
  spec: z.object({
    value: z.int(),
    /** Milliseconds that a run spends on a new value. */
    work: z.int().default(0),
    /** How the first run that sees this value takes its worker down. */
    crash: z.enum(['exit', 'throw']).optional(),
  }),
  status: z.object({ value: z.int() }),
});
export type Task = ObjectOf<typeof Task>;

export const FINALIZER = 'soak.example.com/record';

/** Every child's name starts with its Task's and a dot, so that a write can be traced to its key. */
export const childName = ({ metadata }: Task, role: string): string => `${metadata.name}.${role}-${metadata.uid}`;

/** Stamped on each request by the replica that makes it. */
export const MADE_AT = 'x-made-at';

/** What a replica is told, in its environment. */
export interface ReplicaSettings {
  name: string;
  history: string;
  manager: object;
  /** Adds a runnable that needs leadership. */
  leaderRunnable: boolean;
}
