import type { StatusWriter } from '../../src/api/context.ts';
import { isWhole } from '../../src/api/declaration.ts';
import type { Condition, KubeObject } from '../../src/api/object.ts';
import { parseJson, stringifyJson } from '../../src/client/json.ts';
import { createMergePatch } from '../../src/manifests/patch/merge-patch.ts';
import { clip } from '../../src/shared/clip.ts';
import { digest } from './key-record.ts';
import type { Run } from './run.ts';
import { editSubject, type Subject } from './subject.ts';

type Status = Record<string, unknown> & { conditions?: Condition[] };
type Wanted = Pick<Condition, 'status' | 'reason' | 'message'>;

/** The API server's limit for a condition's message. A longer one would make it refuse the whole status. */
const MAX_MESSAGE = 32_768;

const statusOf = (object: KubeObject): Status => (object as { status?: Status }).status ?? {};

/** Collects a run's status calls, and writes them once. */
export class PendingStatus {
  readonly #run: Run;
  readonly #subject: Subject;
  readonly #fields = new Map<string, unknown>();
  readonly #conditions = new Map<string, Wanted | undefined>();

  readonly writer: StatusWriter<{ status?: Status }> = {
    set: (fields) => {
      this.#run.checkAlive();
      // As JSON, so that later changes by the caller, and values such as `undefined`, cannot look like a difference.
      const copy = new Map(Object.entries(parseJson(stringifyJson(fields)) as Status));
      for (const name of Object.keys(fields)) this.#fields.set(name, copy.get(name) ?? undefined);
    },
    condition: (type, status, { reason, message = '' }) => {
      this.#run.checkAlive();
      const text = status === 'Unknown' ? status : status ? 'True' : 'False';
      this.#conditions.set(type, { status: text, reason, message: clip(message, MAX_MESSAGE) });
    },
    removeCondition: (type) => {
      this.#run.checkAlive();
      this.#conditions.set(type, undefined);
    },
  };

  constructor(run: Run, subject: Subject) {
    this.#run = run;
    this.#subject = subject;
  }

  async write(): Promise<void> {
    if (this.#fields.size === 0 && this.#conditions.size === 0) return;
    const { view, record, controller, objectKey } = this.#run;
    const { declaration } = controller.primary;
    const whole = isWhole(declaration);
    const cached = await view.primary('status');
    // What was asked for, and what the server made of it.
    const outcomeOn = (object: KubeObject): string => {
      const asked = [[...this.#fields], [...this.#conditions], this.#subject.generation];
      return digest([asked, whole ? statusOf(object) : object.metadata.resourceVersion]);
    };
    if (cached && record.status !== undefined && record.status === outcomeOn(cached)) return;

    const current = cached && whole ? cached : await view.readLive(declaration.kind, objectKey);
    const result = await editSubject(
      this.#run,
      this.#subject.uid,
      current,
      (object) => this.#patchFor(object),
      'status',
    );
    // The next run can see for itself that nothing needs doing, unless the server pruned or defaulted what we sent.
    const evident = !result || (whole && (result === current || !this.#patchFor(result)));
    record.status = evident ? undefined : outcomeOn(result);
  }

  #patchFor(object: KubeObject): { status: unknown } | undefined {
    const before = statusOf(object);
    const after = new Map([...Object.entries(before), ...this.#fields]);
    if (this.#conditions.size > 0) {
      const conditions = this.#merged((after.get('conditions') as Condition[] | undefined) ?? []);
      if (conditions.length > 0 || after.has('conditions')) after.set('conditions', conditions);
    }
    const kept = [...after].filter(([, value]) => value !== undefined);
    const patch = createMergePatch(before, Object.fromEntries(kept)) as object;
    return Object.keys(patch).length === 0 ? undefined : { status: patch };
  }

  #merged(conditions: Condition[]): Condition[] {
    const { generation } = this.#subject;
    const merged = new Map(conditions.map((condition) => [condition.type, condition]));
    for (const [type, wanted] of this.#conditions) {
      if (!wanted) {
        merged.delete(type);
        continue;
      }
      const old = merged.get(type);
      const since = old?.status === wanted.status ? old.lastTransitionTime : undefined;
      const lastTransitionTime = since ?? new Date().toISOString().replace(/\.\d+/, '');
      const observed = generation === undefined ? {} : { observedGeneration: generation };
      merged.set(type, { ...old, type, ...wanted, ...observed, lastTransitionTime });
    }
    return [...merged.values()];
  }
}
