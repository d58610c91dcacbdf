import type { Kind } from '../../src/api/kind.ts';
import { stringifyJson } from '../../src/client/json.ts';
import { kindId, lostKinds } from '../../src/shared/pool-messages.ts';

/** A write that the cache may not show yet. */
export interface PendingWrite {
  state: 'stored' | 'deleted' | 'unknown';
  /** Stored: the version that it got. Deleted: a version that it is known to have had. */
  version?: string;
  uid?: string;
  /** Stored: a bit for each of the kind's stores whose selectors it matches. With none, it never arrives. */
  stores?: number;
  /** On the monotonic clock. */
  at: number;
}

/** A child's uid, the digest of the body that was applied, and the version and content digest that came of it. */
export type Applied = [uid: string, sent: string, version: string, stored: string];

type Serialised = [[string, [string, PendingWrite][]][], [string, string][], [string, Applied][], string | null];

/** 132 bits. Bodies may be Secrets, and only this is kept of them. */
export const digest = (value: unknown): string =>
  process.getBuiltinModule('node:crypto').hash('sha256', stringifyJson(value), 'base64').slice(0, 22);

/** What one run of a key hands to the next. The main thread carries it as a string, so any worker can go on. */
export class KeyRecord {
  /** By kind, then by key. */
  readonly writes: Map<string, Map<string, PendingWrite>> = new Map();
  /** Kinds with a write whose very name is unknown. Each has a version that surely covers it, or '' until one is read. */
  readonly doubts: Map<string, string>;
  /** By child. */
  readonly applied: Map<string, Applied>;
  /** The digest of a status write that would look necessary again although it is not. */
  status: string | undefined;

  constructor(text: string, kinds: readonly Kind<unknown>[]) {
    const lost = lostKinds(text);
    const [writes, doubts, applied, status]: Serialised = text === '' || lost ? [[], [], [], null] : JSON.parse(text);
    for (const [kind, entries] of writes) this.writes.set(kind, new Map(entries));
    this.doubts = new Map(lost ? [...kinds.map(kindId), ...lost].map((id) => [id, '']) : doubts);
    this.applied = new Map(applied);
    this.status = status ?? undefined;
  }

  writesOf(kind: Kind<unknown>): Map<string, PendingWrite> {
    const id = kindId(kind);
    if (!this.writes.has(id)) this.writes.set(id, new Map());
    return this.writes.get(id)!;
  }

  forgetAppliedExcept(kept: ReadonlySet<string> | undefined): void {
    // A run that applied nothing has probably returned early, and the next one will want these.
    if (kept) for (const id of this.applied.keys()) if (!kept.has(id)) this.applied.delete(id);
  }

  /** For a key whose object is gone. Returns whether anything is left to remember. */
  retire(writesToo: boolean): boolean {
    this.applied.clear();
    this.status = undefined;
    if (writesToo) {
      this.writes.clear();
      this.doubts.clear();
    }
    return this.serialise() !== '';
  }

  serialise(): string {
    const writes: Serialised[0] = [];
    for (const [kind, entries] of this.writes) if (entries.size > 0) writes.push([kind, [...entries]]);
    if (writes.length + this.doubts.size + this.applied.size === 0 && this.status === undefined) return '';
    return JSON.stringify([writes, [...this.doubts], [...this.applied], this.status ?? null] satisfies Serialised);
  }
}
