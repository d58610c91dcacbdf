/** What the main thread keeps for each key between runs, so that it does not matter which worker runs next. */
export class KeyMemory {
  /** A worker's record of the key's writes. */
  readonly #records = new Map<string, string>();
  /** The uid of a deleted object that `.deleted` has yet to hear of. */
  readonly #deletions = new Map<string, string>();

  /** The uid, a space, then the record; empty for a key with neither. */
  recall(key: string): string {
    if (this.#records.size === 0 && this.#deletions.size === 0) return '';
    const record = this.#records.get(key);
    const uid = this.#deletions.get(key);
    return record === undefined && uid === undefined ? '' : `${uid ?? ''} ${record ?? ''}`;
  }

  remember(key: string, record: string): void {
    if (record === '') this.#records.delete(key);
    else this.#records.set(key, record);
  }

  noteDeletion(key: string, uid: string): void {
    this.#deletions.set(key, uid);
  }

  /** `recalled` is what the run was given: a deletion that came since then stays. */
  clearDeletion(key: string, recalled: string): void {
    if (recalled.startsWith(`${this.#deletions.get(key)} `)) this.#deletions.delete(key);
  }

  forget(where: (key: string) => boolean): void {
    for (const map of [this.#records, this.#deletions]) for (const key of map.keys()) if (where(key)) map.delete(key);
  }
}
