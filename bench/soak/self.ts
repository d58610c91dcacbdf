// What each thread of a replica knows about itself.
import { record, type Happening } from './history.ts';
import type { ReplicaSettings } from './task.ts';

export const settings = JSON.parse(process.env.SOAK_REPLICA!) as ReplicaSettings;
export const note = (happening: Happening): void => record(settings.history, settings.name, happening);
