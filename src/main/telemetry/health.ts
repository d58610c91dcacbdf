import { messageOf } from '../../api/errors.ts';
import { groupKind } from '../../api/kind.ts';
import { monotonicNow } from '../../shared/gate.ts';
import type { Informer } from '../informer/informer.ts';
import type { RunningController } from '../manager/running-controller.ts';

export type Phase = 'starting' | 'running' | 'stopping';

const seconds = (ms: number): string => `${Math.round(ms / 1000)} s`;
const nameOf = ({ registration }: RunningController): string => `Controller '${registration.definition.name}'`;

/** Why the replica is not ready. A standby is ready, since it could take over. */
export function readinessProblems(
  phase: Phase,
  controllers: readonly RunningController[],
  idleTimeout: number,
): string[] {
  if (phase === 'stopping') return ['The manager is shutting down'];
  const starting = phase === 'starting';
  // A controller that joins a running manager is its caller's concern until it has synced.
  const problems = controllers
    .filter(({ ready }) => ready || starting)
    .flatMap((controller) => {
      const watches = controller.required.flatMap((informer) => watchProblem(informer, idleTimeout) ?? []);
      if (watches.length === 0 && !controller.ready) return `${nameOf(controller)} is starting on the workers`;
      return watches.map((problem) => `${nameOf(controller)}: ${problem}`);
    });
  return starting ? ['The manager is starting', ...problems] : problems;
}

function watchProblem({ kind, problem, synced, heardAt }: Informer, idleTimeout: number): string | undefined {
  if (problem !== undefined) return `cannot watch ${groupKind(kind)}. ${messageOf(problem)}`;
  if (!synced) return `the cache of ${groupKind(kind)} has not synced`;
  // A silent watch is opened again after idleTimeout, and the server's answer to that counts as hearing from it.
  const silence = monotonicNow() - heardAt;
  return silence > 2 * idleTimeout ? `nothing heard of ${groupKind(kind)} for ${seconds(silence)}` : undefined;
}

/** Finds what only a restart would mend. It never looks at the API server, whose outage a restart makes worse. */
export class Liveness {
  readonly #stuckAfter: number;
  /** Since which probe a controller's keys have waited for nothing, and how many of its runs had ended by then. */
  readonly #stalls = new WeakMap<RunningController, { since: number; ended: number }>();

  constructor(stuckAfter: number) {
    this.#stuckAfter = stuckAfter;
  }

  problems(controllers: readonly RunningController[]): string[] {
    const now = monotonicNow();
    const starts = controllers.map(({ dispatcher }) => dispatcher.runStarts);
    // Keys may wait for as long as a run occupies their worker. reconcileTimeout bounds that.
    const working = starts.some(({ length }) => length > 0);
    return controllers.flatMap(
      (controller, at) => this.#overdue(controller, starts[at], now) ?? this.#stalled(controller, working, now) ?? [],
    );
  }

  #overdue(controller: RunningController, starts: number[], now: number): string | undefined {
    const { reconcileTimeout, reconcileGracePeriod } = controller.registration.settings;
    const age = starts.reduce((most, startedAt) => Math.max(most, now - startedAt), 0);
    if (age <= reconcileTimeout + reconcileGracePeriod + this.#stuckAfter) return undefined;
    return `${nameOf(controller)} has a run that began ${seconds(age)} ago and cannot be ended`;
  }

  #stalled(controller: RunningController, working: boolean, now: number): string | undefined {
    const { pending: waiting, outcomes } = controller.dispatcher;
    if (waiting === 0 || working) return void this.#stalls.delete(controller);
    const ended = Object.values(outcomes).reduce((sum, count) => sum + count);
    if (this.#stalls.get(controller)?.ended !== ended) this.#stalls.set(controller, { since: now, ended });
    const stalled = now - this.#stalls.get(controller)!.since;
    if (stalled <= this.#stuckAfter) return undefined;
    return `${nameOf(controller)} has started no run for ${seconds(stalled)}, and its queue holds ${waiting}`;
  }
}
