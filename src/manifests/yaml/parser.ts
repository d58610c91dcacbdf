// Reads the dialect of go-yaml, which accepts files that a strict YAML 1.2 parser rejects (such as quoted text and
// brackets that continue at any indentation). Whatever kubectl and kustomize read must be read here, and alike.
import { isNull, Mapping, type Node, Scalar, Sequence } from './node.ts';
import { mayBeTyped, type Tag, tagOf } from './resolve.ts';
import { COLON, isBlank, NEWLINE, Scanner, SPACE, TAB } from './scanner.ts';
import type { Source } from './source.ts';

export const MAX_DEPTH = 500;
/** How much text a file's aliases may stand for, besides ten times its own size. */
const MAX_EXPANSION = 4 << 20;

const DASH = 45;
const QUESTION = 63;
const ANCHOR_NAME = /[\w-]*/y;
const TAG_NAME = /!(?:<[^>\s]*>|[\w\-;/?:@&=+$,.!~*'()[\]%]*)/y;
const KNOWN_TAG = /^(?:!!|!<tag:yaml\.org,2002:)(str|int|float|bool|null|timestamp|binary)>?$/;
const INDICATORS = new Set(Array.from(',[]{}#&*!|>\'"%@`', (character) => character.charCodeAt(0)));

interface Anchor {
  node: Node;
  /** The length of its text and its depth, with the aliases in it written out. */
  size: number;
  height: number;
}

/**
 * Where a node is. After `key:` no collection can start on the same line, and after `- ` a list must be indented. After
 * the `?` or `:` of an explicit key, both are allowed.
 */
type Place = 'item' | 'value' | 'explicit';

/**
 * Parses each document, with aliases and `<<` keys resolved. Empty documents are null scalars.
 *
 * Text that follows a complete document without a `---` is an error, unless `mode` is `lenient` or `first`: go-yaml's
 * callers never ask for it, so they ignore it. `first` stops after one document. `comments` gets the offset of each.
 */
export function parseDocuments(source: Source, mode: 'strict' | 'lenient' | 'first', comments?: Set<number>): Node[] {
  return new Parser(source, comments).documents(mode);
}

class Parser extends Scanner {
  #anchors = new Map<string, Anchor>();
  #depth = 0;
  #deepest = 0;
  #expansion = 0;
  /** The last list of keys for each hash. */
  readonly #keyLists = new Map<number, readonly string[]>();

  documents(mode: 'strict' | 'lenient' | 'first'): Node[] {
    const { text } = this;
    const documents: Node[] = [];
    for (this.skip(false); this.position < text.length; this.skip(false)) {
      if (text[this.position] === '%' && this.position === this.lineStart) {
        this.position = text.indexOf('\n', this.position);
        continue;
      }
      if (this.atMarker('...')) {
        this.position += 3;
        continue;
      }
      if (this.atMarker('---')) this.position += 3;
      this.#anchors.clear();
      this.skip(false);
      const root = this.#block(-1, 'value', this.position);
      documents.push(root);
      this.skip(false);
      const ended = this.column() < 0;
      if (!ended && (mode === 'strict' || text[this.position] === ':')) this.#failIndentation();
      if (mode === 'first') break;
      if (mode === 'lenient' && !(ended && this.atMarker('---'))) {
        this.position = this.lineStart = text.indexOf('\n---', this.position) + 1 || text.length;
      }
    }
    return documents;
  }

  #failIndentation(): never {
    if (this.text[this.position] === ':')
      this.fail('a key is not allowed here; check the indentation, or quote text that contains ": "');
    this.fail(
      this.position === this.firstToken
        ? 'this line is not indented like the ones before it'
        : 'unexpected text after a value',
    );
  }

  #atIndicator(code: number): boolean {
    return this.text.charCodeAt(this.position) === code && isBlank(this.text.charCodeAt(this.position + 1));
  }

  #enter(levels = 1): void {
    this.#depth += levels;
    if (this.#depth <= this.#deepest) return;
    this.#deepest = this.#depth;
    if (this.#depth > MAX_DEPTH) this.fail(`nested more than ${MAX_DEPTH} levels deep`);
  }

  /** Reads a node that belongs to a block collection at column `indent`. */
  #block(indent: number, place: Place, offset: number): Node {
    this.skip(false);
    const start = this.position;
    const first = start === this.firstToken;
    const column = this.column();
    const code = this.text.charCodeAt(start);
    const dash = code === DASH && isBlank(this.text.charCodeAt(start + 1));
    if (first && column <= indent && !(dash && place !== 'item' && column === indent)) {
      if (column < 0 || column < indent || (code !== 124 && code !== 62))
        return new Scalar('', 'null', 'plain', offset);
    }
    const mayNest = first || place !== 'value';
    if (dash || (code === QUESTION && this.#atIndicator(QUESTION))) {
      if (!mayNest)
        this.fail(`"${this.text[start]} " cannot start a value on the line of its key; quote it or start a new line`);
      return dash ? this.#blockSequence(column, offset) : this.#blockMapping(column, offset);
    }
    if ((code > 96 && code < 123) || !INDICATORS.has(code)) {
      const end = this.plainEnd(start, false);
      if (mayNest && this.text.charCodeAt(end) === COLON) return this.#blockMapping(column, offset);
      const text = this.plain(end, indent, false);
      return new Scalar(text, tagOf(text), 'plain', offset);
    }
    if (code === 124 || code === 62) return this.blockScalar(indent, offset);
    if (mayNest && this.#atKey()) return this.#blockMapping(column, offset);
    if (code === 38 || code === 33) return this.#withProperties(() => this.#block(indent, place, offset), false);
    return this.#inline(offset, false);
  }

  /** Whether a key that is quoted, an alias, or has an anchor or tag starts here. */
  #atKey(): boolean {
    const { position, lineStart, firstToken } = this;
    while (this.text[this.position] === '&' || this.text[this.position] === '!') {
      this.position = this.endOf(/[^ \t\n]*[ \t]*/y, this.position);
    }
    const character = this.text[this.position];
    if (character === '"' || character === "'") this.quoted(0);
    else if (character === '*') this.position = this.endOf(ANCHOR_NAME, this.position + 1);
    else if (!INDICATORS.has(character.charCodeAt(0))) this.position = this.plainEnd(this.position, false);
    const found = this.lineStart === lineStart && this.#skipToColon();
    this.position = position;
    this.lineStart = lineStart;
    this.firstToken = firstToken;
    return found;
  }

  #skipToColon(): boolean {
    for (let code; (code = this.text.charCodeAt(this.position)) === SPACE || code === TAB;) this.position++;
    return this.#atIndicator(COLON);
  }

  #blockSequence(indent: number, offset: number): Sequence {
    this.#enter();
    const items: Node[] = [];
    do {
      items.push(this.#block(indent, 'item', this.position++));
    } while (this.#continues(indent) && this.#atIndicator(DASH));
    this.#depth--;
    return new Sequence(items.slice(), false, offset);
  }

  /** Whether the next token is another entry of the block collection at column `indent`. */
  #continues(indent: number): boolean {
    if (this.position !== this.firstToken) this.skip(false);
    const column = this.column();
    if (column > indent || this.position !== this.firstToken) this.#failIndentation();
    return column === indent;
  }

  #blockMapping(indent: number, offset: number): Mapping {
    this.#enter();
    const keys: string[] = [];
    const values: Node[] = [];
    let bareKeys: string[] | undefined;
    do {
      const start = this.position;
      const code = this.text.charCodeAt(start);
      let key: string;
      let bare = true;
      let explicit = false;
      if ((code > 96 && code < 123) || this.#atPlain(false)) {
        key = this.take(this.plainEnd(start, false));
      } else {
        if (this.#atIndicator(DASH))
          this.fail('a list item is not allowed among the keys of a mapping; check the indentation');
        explicit = this.#atIndicator(QUESTION);
        const node = this.#keyScalar(
          explicit ? this.#block(indent, 'explicit', this.position++) : this.#inline(start, false),
          start,
        );
        key = node.text;
        bare = node.style === 'plain';
      }
      if (bare && (key === '<<' || mayBeTyped(key))) (bareKeys ??= []).push(key);
      keys.push(key);
      if (
        explicit
          ? this.#continues(indent) && this.#atIndicator(COLON)
          : this.text.charCodeAt(this.position) === COLON || this.#skipToColon()
      ) {
        this.position++;
        values.push(this.#block(indent, explicit ? 'explicit' : 'value', start));
      } else if (explicit) values.push(new Scalar('', 'null', 'plain', start));
      else this.fail('expected "key: value"', start);
    } while (this.#continues(indent));
    this.#depth--;
    // Copies drop the spare room of arrays that grew by pushing, which would be most of a tree's memory.
    return this.#merged(new Mapping(this.#shared(keys), values.slice(), false, offset, bareKeys));
  }

  /** A large file repeats a few lists of keys, which would otherwise be a third of its tree. */
  #shared(keys: string[]): readonly string[] {
    let hash = 0;
    for (let index = 0; index < keys.length; index++)
      hash = (hash * 61 + keys[index].length * 29 + (keys[index].charCodeAt(0) | 0)) & 0xffffff;
    let list = this.#keyLists.get(hash);
    let same = list?.length === keys.length;
    for (let index = 0; same && index < keys.length; index++) same = list![index] === keys[index];
    if (!same) this.#keyLists.set(hash, (list = keys.slice()));
    return list!;
  }

  #keyScalar(key: Node, offset: number): Scalar {
    return key.shape === 'scalar'
      ? key
      : this.fail('a key must be a scalar; quote text that starts with "{" or "["', offset);
  }

  #atPlain(inFlow: boolean): boolean {
    const code = this.text.charCodeAt(this.position);
    if (code === QUESTION || code === COLON) return !inFlow && !this.#atIndicator(code);
    return code === DASH ? !this.#atIndicator(DASH) : !INDICATORS.has(code) && code !== NEWLINE;
  }

  /** Reads a node that is no block collection: a key, or anything between brackets. */
  #inline(offset: number, inFlow: boolean): Node {
    const character = this.text[this.position];
    switch (character) {
      case '"':
      case "'":
        return this.quoted(offset);
      case '[':
      case '{':
        return this.#flowCollection(character === '{', offset);
      case '*':
        return this.#alias();
      case '&':
      case '!':
        return this.#withProperties(() => {
          this.skip(inFlow);
          return ',]}:'.includes(this.text[this.position])
            ? new Scalar('', 'null', 'plain', offset)
            : this.#inline(offset, inFlow);
        }, inFlow);
    }
    if (!this.#atPlain(inFlow) || this.position >= this.text.length)
      this.fail(`a value cannot start with "${character ?? ''}" unless it is quoted`);
    const end = this.plainEnd(this.position, inFlow);
    const text = inFlow ? this.plain(end, -1, true) : this.take(end);
    return new Scalar(text, tagOf(text), 'plain', offset);
  }

  #flowCollection(isMapping: boolean, offset: number): Node {
    const { text } = this;
    const opening = this.position++;
    const closer = isMapping ? '}' : ']';
    const next = (): string => {
      this.skip(true);
      return this.column() < 0 ? this.fail(`this "${text[opening]}" is never closed`, opening) : text[this.position];
    };
    this.#enter();
    const keys: Scalar[] = [];
    const values: Node[] = [];
    while (next() !== closer) {
      const start = this.position;
      const explicit = text[start] === '?';
      if (explicit) {
        this.position++;
        next();
      }
      const node = this.#inline(start, true);
      const paired = next() === ':';
      if (paired) this.position++;
      if (paired || isMapping || explicit) {
        const key = this.#keyScalar(node, start);
        const value =
          paired && next() !== ',' && text[this.position] !== closer
            ? this.#inline(start, true)
            : new Scalar('', 'null', 'plain', start);
        keys.push(key);
        values.push(isMapping ? value : this.#flowMapping([key], [value], start));
      } else values.push(node);
      if (next() === ',') this.position++;
      else if (text[this.position] !== closer) this.fail(`expected "," or "${closer}"`);
    }
    this.position++;
    this.#depth--;
    return isMapping ? this.#flowMapping(keys, values.slice(), offset) : new Sequence(values.slice(), true, offset);
  }

  #flowMapping(keys: Scalar[], values: Node[], offset: number): Mapping {
    const bare = keys.filter(({ style, text }) => style === 'plain' && (text === '<<' || mayBeTyped(text)));
    const textOf = (key: Scalar): string => key.text;
    return this.#merged(
      new Mapping(keys.map(textOf), values, true, offset, bare.length > 0 ? bare.map(textOf) : undefined),
    );
  }

  /** Reads an anchor or a tag, and then with `read` the node that it belongs to. */
  #withProperties(read: () => Node, inFlow: boolean): Node {
    const start = this.position;
    const isAnchor = this.text[start] === '&';
    this.position = isAnchor ? this.endOf(ANCHOR_NAME, start + 1) : this.endOf(TAG_NAME, start);
    const name = this.text.slice(start, this.position);
    const after = this.text[this.position];
    if (name === '&' || !(isBlank(after.charCodeAt(0)) || ((inFlow || isAnchor) && ',]}:'.includes(after)))) {
      this.fail(
        `a value cannot start with "${name[0]}" unless it is quoted, or is ${isAnchor ? 'an anchor' : 'a tag'}`,
        start,
      );
    }
    const [expansion, deepest] = [this.#expansion, this.#deepest];
    if (isAnchor) this.#anchors.delete(name.slice(1));
    this.#deepest = this.#depth;
    this.#enter();
    const node = read();
    this.#depth--;
    const height = this.#deepest - this.#depth - 1;
    this.#deepest = Math.max(deepest, this.#deepest);
    if (isAnchor) {
      // An anchor of the same name inside this one came later, and wins.
      const size = this.position - start + this.#expansion - expansion;
      if (!this.#anchors.has(name.slice(1))) this.#anchors.set(name.slice(1), { node, size, height });
      return node;
    }
    if (node.shape !== 'scalar' || name === '!') return node;
    return new Scalar(node.text, (KNOWN_TAG.exec(name)?.[1] as Tag | undefined) ?? 'custom', 'tagged', node.offset);
  }

  #alias(): Node {
    const start = this.position;
    this.position = this.endOf(ANCHOR_NAME, start + 1);
    const name = this.text.slice(start + 1, this.position);
    if (name === '') this.fail('a value cannot start with "*" unless it is quoted, or is an alias');
    const anchor =
      this.#anchors.get(name) ??
      this.fail('this alias names no finished anchor in its document; quote text that starts with "*"');
    this.#expansion += anchor.size;
    if (this.#expansion > MAX_EXPANSION + 10 * this.text.length) this.fail('aliases expand to too much data');
    this.#enter(anchor.height);
    this.#depth -= anchor.height;
    return anchor.node;
  }

  /** Resolves a `<<` key: the mapping's own keys win, and then the earlier of the merged mappings. */
  #merged(mapping: Mapping): Mapping {
    if (!mapping.bareKeys?.includes('<<')) return mapping;
    const merged = mapping.get('<<')!;
    const own = mapping.without('<<');
    if (own.keys.includes('<<')) this.fail('a mapping can have only one "<<" key', mapping.offset);
    const [keys, values, bareKeys] = [[...own.keys], [...own.values], [...own.bareKeys!]];
    const seen = new Set(keys);
    for (const other of merged.shape === 'sequence' ? merged.items : [merged]) {
      if (other.shape !== 'mapping')
        this.fail(`"<<" takes a mapping or a list of mappings${isNull(other) ? ', not null' : ''}`, merged.offset);
      const bare = new Set(other.bareKeys);
      other.keys.forEach((key, index) => {
        if (seen.has(key)) return;
        seen.add(key);
        keys.push(key);
        values.push(other.values[index]);
        if (bare.has(key)) bareKeys.push(key);
      });
    }
    return new Mapping(keys, values, mapping.flow, mapping.offset, bareKeys.length > 0 ? bareKeys : undefined);
  }
}
