import type { Kind } from '../../api/kind.ts';
import type { KubeObject } from '../../api/object.ts';
import { parseJson } from '../../client/json.ts';
import { parseAs } from '../../shared/controller-cache.ts';
import type { StoredObject } from '../../shared/stored-object.ts';

/** `replayed` is no change: the object is shown again. `evicted` left the cache with its namespace, and still exists. */
export type ChangeType = 'added' | 'modified' | 'deleted' | 'evicted' | 'replayed';

/** What listeners get, valid only during their call. An object is parsed once, and only if a user's function needs it. */
export class Change {
  readonly type: ChangeType;
  readonly stored: StoredObject;
  readonly storedOld: StoredObject | undefined;
  readonly #kind: Kind<unknown>;
  #object: KubeObject | undefined;
  #old: KubeObject | undefined;

  constructor(kind: Kind<unknown>, type: ChangeType, stored: StoredObject, storedOld?: StoredObject) {
    this.#kind = kind;
    this.type = type;
    this.stored = stored;
    this.storedOld = storedOld;
  }

  get object(): KubeObject {
    return (this.#object ??= parseAs(this.#kind, this.stored.json, parseJson));
  }

  get old(): KubeObject | undefined {
    return (this.#old ??= this.storedOld && parseAs(this.#kind, this.storedOld.json, parseJson));
  }
}

/** It must not throw. */
export type Listener = (change: Change) => void;
