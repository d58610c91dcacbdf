import { KubeloomError } from '../../api/errors.ts';
import type { Node } from './node.ts';

/** A fault in a node, thrown by code that does not know its file. Whoever does catches it and adds the place. */
export class NodeError extends Error {
  readonly node: Node | undefined;

  constructor(message: string, node?: Node) {
    super(message);
    this.node = node;
  }
}

/** Anything but a printable character, a tab or a line feed. */
const UNUSUAL = /[^\t\n\x20-\x7e\xa0-\ufffd]/;

/** The text of one YAML file, with every line ending in a line feed. */
export class Source {
  readonly name: string;
  readonly text: string;
  /** Whether the last line feed was in the file, which a block scalar at its end can tell. */
  readonly terminated: boolean;
  #lineStarts: number[] | undefined;

  constructor(input: string | Uint8Array, name: string) {
    this.name = name;
    let text = typeof input === 'string' ? input.replace(/^\ufeff/, '') : this.#decode(input);
    let forbidden = text.search(UNUSUAL);
    if (forbidden >= 0) {
      text = text.replace(/\r\n?|\x85/g, '\n');
      forbidden = text.search(UNUSUAL);
    }
    this.terminated = text.endsWith('\n');
    this.text = this.terminated ? text : `${text}\n`;
    if (forbidden >= 0) {
      const code = text.charCodeAt(forbidden).toString(16).toUpperCase().padStart(4, '0');
      throw this.error(`the control character U+${code} is not allowed`, forbidden);
    }
  }

  /** YAML files are UTF-8, or UTF-16 after a byte order mark. */
  #decode(bytes: Uint8Array): string {
    const encoding = bytes[0] === 0xff ? 'utf-16le' : bytes[0] === 0xfe ? 'utf-16be' : 'utf-8';
    try {
      return new TextDecoder(encoding, { fatal: true }).decode(bytes);
    } catch {
      throw new KubeloomError('INVALID_YAML', `${this.name}: the file is not valid ${encoding.toUpperCase()}`);
    }
  }

  lineAt(offset: number): number {
    const starts = (this.#lineStarts ??= [0, ...Array.from(this.text.matchAll(/\n(?!$)/g), ({ index }) => index + 1)]);
    let low = 0;
    for (let high = starts.length; high - low > 1;) {
      const middle = (low + high) >> 1;
      if (starts[middle] <= offset) low = middle;
      else high = middle;
    }
    return low + 1;
  }

  /** `file:line`, or the file alone for a node that was not read from it. */
  place(offset: number): string {
    return offset < 0 ? this.name : `${this.name}:${this.lineAt(offset)}`;
  }

  error(reason: string, offset: number): KubeloomError {
    return new KubeloomError('INVALID_YAML', `${this.place(offset)}: ${reason}`);
  }

  /** Runs code that reads this file's nodes, and gives its faults their place. */
  reading<T>(read: () => T): T {
    try {
      return read();
    } catch (error) {
      throw error instanceof NodeError ? this.error(error.message, error.node?.offset ?? -1) : error;
    }
  }
}
