import type { Stats } from 'node:fs';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { messageOf } from '../../../api/errors.ts';
import { failure } from '../failure.ts';
import type { KustomizeOptions } from '../options.ts';

// Importing node:fs as a module would load its streams and promises too.
const { existsSync, lstatSync, readFileSync, realpathSync } = process.getBuiltinModule('node:fs');

const MAX_FILE_BYTES = 128 << 20;

/** A file or folder that the build may read. `path` is absolute and holds no symbolic link. */
export interface Entry {
  path: string;
  isFolder: boolean;
  /** For a file on disk. */
  stats?: Stats;
  /** For a file in memory. */
  content?: string | Uint8Array;
}

export const isInside = (path: string, folder: string): boolean =>
  path.startsWith(folder) && (path.length === folder.length || path[folder.length] === sep || folder.endsWith(sep));

/** One build's view of files: those in memory over those on disk, within `confineTo`. */
export class FileSystem {
  readonly #disk: boolean;
  readonly #memory = new Map<string, Entry>();
  readonly #realFolders = new Map<string, string>();
  readonly #confineTo: string | undefined;

  constructor(root: string, { files = {}, disk = true, confineTo }: KustomizeOptions) {
    this.#disk = disk;
    this.#confineTo = confineTo === undefined ? undefined : this.#realFolder(resolve(confineTo));
    for (const [name, content] of Object.entries(files)) {
      if (typeof content !== 'string' && !(content instanceof Uint8Array))
        throw failure(`files['${name}'] must be a string or bytes`);
      const path = this.#inRealFolder(resolve(root, name));
      this.#memory.set(path, { path, isFolder: false, content });
      for (let folder = dirname(path); !this.#memory.has(folder); folder = dirname(folder)) {
        this.#memory.set(folder, { path: folder, isFolder: true });
      }
    }
  }

  /** Resolves the links in as much of the path as exists. */
  #realFolder(path: string): string {
    let real = this.#disk ? this.#realFolders.get(path) : path;
    if (real !== undefined) return real;
    real = realPathOf(path) ?? (dirname(path) === path ? path : this.#inRealFolder(path));
    this.#realFolders.set(path, real);
    return real;
  }

  #inRealFolder(path: string): string {
    const folder = dirname(path);
    const real = this.#realFolder(folder);
    return real === folder ? path : join(real, basename(path));
  }

  /** Throws for a path outside `confineTo`, whether or not it exists. */
  confine(path: string): void {
    if (!this.#allows(this.#realFolder(path))) throw this.#outside(path);
  }

  #allows(real: string): boolean {
    return this.#confineTo === undefined || isInside(real, this.#confineTo);
  }

  #outside(path: string): Error {
    return failure(`${path} is outside ${this.#confineTo}, to which this build is confined`);
  }

  /** Looks up an absolute, normalised path. With `quiet`, what is out of bounds is missing rather than an error. */
  find(wanted: string, quiet = false): Entry | undefined {
    let path = this.#inRealFolder(wanted);
    const inMemory = this.#memory.get(path);
    if (inMemory || !this.#disk) return inMemory;
    // Nothing out of bounds is inspected, and a broken link counts as such, so errors tell nothing of what is there.
    let stats = this.#allows(path) ? inspect(path) : undefined;
    const followed = stats?.isSymbolicLink() ?? !this.#allows(path);
    if (followed) {
      const link = path;
      path = this.#realFolder(link);
      if (this.#memory.has(path)) return this.#memory.get(path);
      stats = path !== link && this.#allows(path) ? inspect(path) : undefined;
    }
    if (stats) return { path, isFolder: stats.isDirectory(), stats };
    if (!followed || this.#confineTo === undefined) return undefined;
    if (quiet) return undefined;
    throw this.#outside(wanted);
  }
}

function realPathOf(path: string): string | undefined {
  try {
    // The folder of an overlay in memory is missing in every build, and an exception costs ten times the question.
    return existsSync(path) ? realpathSync.native(path) : undefined;
  } catch {
    return undefined;
  }
}

function inspect(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOTDIR') return undefined;
    throw failure(`cannot read ${path}: ${messageOf(error)}`);
  }
}

export function contentOf({ path, stats, content }: Entry): string | Uint8Array {
  if ((content?.length ?? stats!.size) > MAX_FILE_BYTES)
    throw failure(`${path} is larger than ${MAX_FILE_BYTES >> 20} MiB`);
  if (content !== undefined) return content;
  // Reading a pipe or a device might never end.
  if (!stats!.isFile()) throw failure(`${path} is not a regular file`);
  try {
    return readFileSync(path);
  } catch (error) {
    throw failure(`cannot read ${path}: ${messageOf(error)}`);
  }
}
