import { isAbsolute, join, resolve } from 'node:path';
import { messageOf } from '../../../api/errors.ts';
import { failure } from '../failure.ts';
import type { KustomizeOptions } from '../options.ts';
import { redactUrls } from '../remote/redact.ts';
import type { RepoSpec } from '../remote/repo-spec.ts';
import type { FileCache, Reader } from './cache.ts';
import { contentOf, type Entry, FileSystem, isInside } from './file-system.ts';

const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
const MAX_NESTING = 100;
const HTTP_URL = /^https?:/i;
/** Passes every repository address, so that the code which parses them is loaded only when it may be needed. */
const MAYBE_REPOSITORY = /[:@]|^github\.com/i;

/** What the loaders of one build share. */
interface Access {
  fileSystem: FileSystem;
  /** That of the root, also inside a clone. */
  origin: FileSystem;
  cache: FileCache | undefined;
  options: KustomizeOptions;
}

export async function repositoryAt(path: string): Promise<RepoSpec | undefined> {
  return MAYBE_REPOSITORY.test(path) ? (await import('../remote/repo-spec.ts')).parseRepoSpec(path) : undefined;
}

/** Reads the files of one kustomization, and opens the folders and repositories that it names. */
export class Loader {
  readonly root: string;
  readonly #access: Access;
  readonly #parent: Loader | undefined;
  /** The clone that holds this folder. */
  readonly #clone: { url: string; directory: string } | undefined;
  readonly #depth: number;

  private constructor(root: string, access: Access, parent?: Loader, clone = parent && parent.#clone) {
    this.root = root;
    this.#access = access;
    this.#parent = parent;
    this.#clone = clone;
    this.#depth = parent ? parent.#depth + 1 : 0;
    if (this.#depth > MAX_NESTING) throw failure(`kustomizations are nested more than ${MAX_NESTING} deep`);
  }

  /** Runs `use` in the folder or repository that a build starts from. */
  static async start<T>(
    dir: string,
    options: KustomizeOptions,
    cache: FileCache | undefined,
    use: (loader: Loader) => Promise<T>,
  ): Promise<T> {
    const fileSystem = new FileSystem(resolve(dir), options);
    const access = { fileSystem, origin: fileSystem, cache, options };
    const repository = await repositoryAt(dir);
    if (repository) return Loader.#inClone(repository, access, undefined, use);
    return use(new Loader(folderAt(fileSystem, resolve(dir)), access));
  }

  /** Runs `use` in a base or component. */
  async enter<T>(path: string, use: (loader: Loader) => Promise<T>): Promise<T> {
    if (path === '') throw failure('a path cannot be empty');
    const repository = await repositoryAt(path);
    if (repository) return Loader.#inClone(repository, this.#access, this, use);
    if (isAbsolute(path)) throw failure(`the folder ${path} must be given by a relative path`);
    const root = folderAt(this.#access.fileSystem, resolve(this.root, path));
    if (this.#clone && !isInside(root, this.#clone.directory))
      throw failure(`${path} is outside the repository that names it`);
    const visited = this.#ancestors().find((loader) => isInside(loader.root, root));
    if (visited)
      throw failure(
        `cycle detected: ${root} ${visited.root === root ? 'includes itself' : `contains ${visited.root}, which includes it`}`,
      );
    return use(new Loader(root, this.#access, this));
  }

  #ancestors(): Loader[] {
    return this.#parent ? [this, ...this.#parent.#ancestors()] : [this];
  }

  static async #inClone<T>(
    spec: RepoSpec,
    access: Access,
    parent: Loader | undefined,
    use: (loader: Loader) => Promise<T>,
  ): Promise<T> {
    requireRemote(access.options, spec.raw);
    if (parent && parent.#ancestors().some((loader) => loader.#clone?.url.startsWith(spec.raw))) {
      throw failure(`cycle detected: ${spec.raw} includes itself`);
    }
    if (/^file:/i.test(spec.url))
      access.origin.confine(
        resolve(process.getBuiltinModule('node:querystring').unescape(spec.url.slice('file://'.length))),
      );
    const clone = await (await import('../remote/git.ts')).cloneRepo(spec);
    try {
      const { directory } = clone;
      // A clone is other people's input: it sees nothing but itself, and its files are not worth keeping.
      const fileSystem = new FileSystem(directory, { confineTo: directory });
      const root = folderAt(fileSystem, join(directory, spec.path));
      return await use(
        new Loader(root, { ...access, fileSystem, cache: undefined }, parent, { url: spec.raw, directory }),
      );
    } finally {
      await clone.dispose();
    }
  }

  readKustomization<T>(reader: Reader<T>): { name: string; value: T } {
    const found = KUSTOMIZATION_NAMES.flatMap((name) => {
      const entry = this.#access.fileSystem.find(join(this.root, name), true);
      return entry && !entry.isFolder && this.#permits(entry) ? [{ name, entry }] : [];
    });
    if (found.length === 0)
      throw failure(`${this.root} has no kustomization.yaml, kustomization.yml or Kustomization file`);
    if (found.length > 1)
      throw failure(`${this.root} has more than one kustomization file: ${found.map(({ name }) => name).join(', ')}`);
    return { name: found[0].name, value: this.#parse(found[0].entry, reader, true) };
  }

  /** Reads an entry of `resources` if it is a file, and otherwise calls `otherwise`, which is to enter it. */
  async readOr<T>(path: string, reader: Reader<T>, otherwise: () => Promise<void>): Promise<T | void> {
    let value: T | undefined;
    try {
      value = await this.#read(path, reader, true);
    } catch (asFile) {
      // Only trying tells the URL of a file from that of a repository.
      if (!this.#access.options.remote || !HTTP_URL.test(path) || !(await repositoryAt(path))) throw asFile;
      return otherwise().catch((asRepository: unknown) => {
        throw failure(`as a file: ${messageOf(asFile)}\nas a repository: ${messageOf(asRepository)}`);
      });
    }
    return value ?? otherwise();
  }

  async #read<T>(path: string, reader: Reader<T>, cached: boolean): Promise<T | undefined> {
    if (HTTP_URL.test(path)) {
      requireRemote(this.#access.options, path);
      return reader(await (await import('../remote/http.ts')).fetchFile(path), redactUrls(path));
    }
    const absolute = resolve(this.root, path);
    const entry = this.#access.fileSystem.find(absolute, MAYBE_REPOSITORY.test(path));
    if (!entry && !(await repositoryAt(path)))
      throw failure(`${path.includes('://') ? path : absolute} does not exist`);
    if (!entry || entry.isFolder) return undefined;
    if (!this.#permits(entry)) {
      throw failure(
        `security: the file ${absolute} is not in or below ${this.root}${this.#clone ? '' : '; turning the load restrictor off allows it'}`,
      );
    }
    return this.#parse(entry, reader, cached);
  }

  async read<T>(path: string, reader: Reader<T>, cached = true): Promise<T> {
    const value = await this.#read(path, reader, cached);
    if (value === undefined) throw failure(`'${path}' must name a file`);
    return value;
  }

  /** Never cached, since generators read secrets. */
  bytes(path: string): Promise<Buffer> {
    return this.read(path, (content) => (Buffer.isBuffer(content) ? content : Buffer.from(content)), false);
  }

  /** Throws for a path that another program must not be given. */
  confine(path: string): void {
    this.#access.fileSystem.confine(path);
  }

  #permits(entry: Entry): boolean {
    return isInside(entry.path, this.root) || (this.#access.options.loadRestrictor === 'none' && !this.#clone);
  }

  #parse<T>(entry: Entry, reader: Reader<T>, cached: boolean): T {
    const { cache, options } = this.#access;
    if (entry.stats && !this.#clone) options.onRead?.(entry.path);
    return cache && cached ? cache.read(entry, reader) : reader(contentOf(entry), entry.path);
  }
}

function folderAt(fileSystem: FileSystem, path: string): string {
  const entry = fileSystem.find(path);
  if (!entry?.isFolder)
    throw failure(
      entry ? `${path} is a file, where a folder with a kustomization is needed` : `${path} does not exist`,
    );
  return entry.path;
}

function requireRemote(options: KustomizeOptions, url: string): void {
  if (!options.remote) throw failure(`${url} is remote, and nothing is fetched without the option remote: true`);
}
