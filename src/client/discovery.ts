import { ConfigError, isNotFound, KubeloomError, NoKindMatchError } from '../api/errors.ts';
import type { Kind } from '../api/kind.ts';
import { monotonicNow } from '../shared/gate.ts';
import type { OnceScope } from '../shared/once.ts';
import { decodeBody } from './body.ts';
import type { Transport } from './transport.ts';

/** Where the API server serves a kind. */
export interface Mapping {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  subresources: string[];
}

interface GroupVersion {
  /** When the request for it began, on the clock that all threads share. */
  askedAt: number;
  mappings: Mapping[];
}

interface ResourceList {
  resources?: { name: string; kind: string; namespaced: boolean }[] | null;
}

const API_VERSION = /^(?:[a-z0-9][a-z0-9.-]*\/)?[a-z0-9][a-z0-9-]*$/i;
const PLAIN_SEGMENT = /^\w[\w.-]*$/;

const rootOf = (apiVersion: string): string => (apiVersion.includes('/') ? '/apis/' : '/api/') + apiVersion;

/** Maps kinds to paths. It asks only for the group versions in use, and one thread asks for all. */
export class Discovery {
  readonly #transport: Transport;
  readonly #shared: OnceScope | undefined;
  readonly #known = new Map<string, Map<string, Mapping>>();
  readonly #loading = new Map<string, Promise<GroupVersion>>();
  #invalidatedAt = 0;

  constructor(transport: Transport, shared?: OnceScope) {
    this.#transport = transport;
    this.#shared = shared;
  }

  /** The mapping, if this thread has it already. */
  peek({ apiVersion, kind }: Kind<unknown>): Mapping | undefined {
    return this.#known.get(apiVersion)?.get(kind);
  }

  /** Throws `NoKindMatchError` only on an answer that the server gave after this call began. */
  async resolve(kind: Kind<unknown>): Promise<Mapping> {
    const known = this.peek(kind);
    if (known) return known;
    const { apiVersion } = kind;
    if (typeof apiVersion !== 'string' || !API_VERSION.test(apiVersion) || !kind.kind) {
      throw new ConfigError(`apiVersion '${apiVersion}' and kind '${kind.kind}' do not name a kind`);
    }
    const calledAt = monotonicNow();
    for (;;) {
      const { askedAt, mappings } = await this.#load(apiVersion);
      const found = mappings.find((mapping) => mapping.kind === kind.kind);
      if (found && askedAt >= this.#invalidatedAt) {
        this.#known.set(apiVersion, new Map(mappings.map((mapping) => [mapping.kind, mapping])));
        return found;
      }
      this.#shared?.forget(sharedName(apiVersion));
      if (!found && askedAt >= calledAt) throw new NoKindMatchError(apiVersion, kind.kind);
    }
  }

  /** Makes this thread ask the server again. */
  invalidate(): void {
    this.#invalidatedAt = monotonicNow();
    this.#known.clear();
  }

  #load(apiVersion: string): Promise<GroupVersion> {
    let loading = this.#loading.get(apiVersion);
    if (!loading) {
      const fetch = (): Promise<GroupVersion> => this.#fetch(apiVersion);
      loading = (this.#shared?.run(sharedName(apiVersion), fetch) ?? fetch()).finally(() =>
        this.#loading.delete(apiVersion),
      );
      this.#loading.set(apiVersion, loading);
    }
    return loading;
  }

  async #fetch(apiVersion: string): Promise<GroupVersion> {
    const askedAt = monotonicNow();
    const path = rootOf(apiVersion);
    let list: ResourceList;
    try {
      list = decodeBody((await this.#transport.request({ method: 'GET', path })).toString(), path);
    } catch (error) {
      if (isNotFound(error)) return { askedAt, mappings: [] };
      throw error;
    }
    if (list.resources === undefined) throw new KubeloomError('BAD_RESPONSE', `${path} is not a list of resources`);
    const resources = list.resources ?? [];
    const mappings = resources
      .filter(({ name }) => !name.includes('/'))
      .map(({ name: plural, kind, namespaced }) => ({
        apiVersion,
        kind,
        plural,
        namespaced,
        subresources: resources.flatMap(({ name }) =>
          name.startsWith(`${plural}/`) ? name.slice(plural.length + 1) : [],
        ),
      }));
    return { askedAt, mappings };
  }
}

const sharedName = (apiVersion: string): string => `kubeloom/discovery/${apiVersion}`;

/** The server decodes a path before it routes, so escaping alone would not keep a slash or `..` inside its segment. */
function segment(text: string, what: string): string {
  if (typeof text === 'string') {
    if (PLAIN_SEGMENT.test(text)) return text;
    if (!/^\.{0,2}$|[/%]|\p{Surrogate}/u.test(text)) return encodeURIComponent(text);
  }
  throw new ConfigError(
    `${JSON.stringify(text)} cannot be a ${what}: it must be text other than '', '.' and '..', with no '/' or '%'`,
  );
}

/** Without a name, the collection. The namespace is ignored for a kind that has none. */
export function resourcePath(
  mapping: Pick<Mapping, 'apiVersion' | 'plural' | 'namespaced'>,
  namespace?: string,
  name?: string,
  subresource?: string,
): string {
  let path = rootOf(mapping.apiVersion);
  if (mapping.namespaced && namespace) path += `/namespaces/${segment(namespace, 'namespace')}`;
  path += `/${mapping.plural}`;
  if (name !== undefined) path += `/${segment(name, 'name')}`;
  return subresource === undefined ? path : `${path}/${segment(subresource, 'subresource')}`;
}
