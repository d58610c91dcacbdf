import { Random } from '../harness/random.ts';
import { makeWidget } from '../inputs/make-widget.ts';
import { widgetDigest } from '../inputs/widget.ts';

/** The history of one kind. */
export interface Script {
  kind: string;
  objects: number;
  /** Spread evenly over the objects, in a shuffled order. */
  updates?: number;
  /** Updates a second, each stamped as it is sent. Without it they go as fast as the client reads. */
  rate?: number;
  /** The updates are not sent: watches get a 410, and lists then show their result. */
  missed?: boolean;
  /** Only the last update raises an object's generation, and only the object that it touches counts as `last`. */
  sameGeneration?: boolean;
  padding?: number;
  /** No managedFields, annotations or status, where only the number of objects matters. */
  bare?: boolean;
}

/** Watch events, framed ahead of time so that serving them costs little more than encrypting them. */
export interface Block {
  /** For HTTP/2. */
  plain: Buffer;
  /** For HTTP/1.1, in the API server's chunks, which cut across events. */
  chunked: Buffer;
}

export interface Snapshot {
  resourceVersion: number;
  /** ADDED events. */
  blocks: Block[];
  /** Each object's event: views into the blocks. */
  events: Buffer[];
}

export interface Recording {
  script: Script;
  first: Snapshot;
  /** With `missed`. */
  second?: Snapshot;
  updates: Block[];
  /** The sum of the digests of the `last` revisions. */
  checksum: number;
}

export const SENT_AT = '0'.repeat(16);
const BLOCK_BYTES = 256 * 1024;
const CHUNK_BYTES = 2048;
const CRLF = Buffer.from('\r\n');
const FIRST_VERSION = 1_000_000;
const ADDED = '{"type":"ADDED","object":';

export const objectOf = (added: Buffer): Buffer => added.subarray(ADDED.length, -'}\n'.length);

/** The API server writes through a buffer, which a long write bypasses when it is empty, and flushes when idle. */
function* chunkSizes(events: Buffer[]): Generator<number> {
  let buffered = 0;
  for (const { length } of events) {
    const wasEmpty = buffered === 0;
    buffered += length;
    if (!wasEmpty && buffered > CHUNK_BYTES) {
      yield CHUNK_BYTES;
      buffered -= CHUNK_BYTES;
    }
    if (buffered > CHUNK_BYTES) {
      yield buffered;
      buffered = 0;
    }
  }
  if (buffered > 0) yield buffered;
}

export function frame(events: Buffer[]): Block {
  const plain = Buffer.concat(events);
  const parts: Buffer[] = [];
  let offset = 0;
  for (const size of chunkSizes(events)) {
    parts.push(Buffer.from(`${size.toString(16)}\r\n`), plain.subarray(offset, (offset += size)), CRLF);
  }
  return { plain, chunked: Buffer.concat(parts) };
}

/** Go's encoder escapes the characters of HTML. */
export const encodeEvent = (type: string, object: object): Buffer =>
  Buffer.from(`${JSON.stringify({ type, object }).replaceAll('&', '\\u0026')}\n`);

function* batches(count: number, event: (n: number) => Buffer, limit: number): Generator<Buffer[]> {
  for (let n = 0; n < count;) {
    const batch = [];
    for (let bytes = 0; n < count && bytes < limit; bytes += batch.at(-1)!.length) batch.push(event(n++));
    yield batch;
  }
}

function shuffled(count: number): Uint32Array {
  const random = new Random(count);
  const order = new Uint32Array(count);
  for (let n = 0; n < count; n++) {
    const other = random.below(n + 1);
    order[n] = order[other];
    order[other] = n;
  }
  return order;
}

export function record(script: Script): Recording {
  const { kind, objects, updates = 0, rate, missed, sameGeneration, padding, bare } = script;
  const order = shuffled(objects);
  const turn = new Uint32Array(objects);
  order.forEach((index, position) => (turn[index] = position));
  const lastRevision = (index: number): number => Math.ceil((updates - turn[index]) / objects) || 0;
  const digests = new Uint32Array(objects);

  function event(type: string, index: number, revision: number): Buffer {
    const position = revision === 0 ? index : revision * objects + turn[index];
    const last = sameGeneration ? position === objects + updates - 1 : revision === lastRevision(index);
    const widget = makeWidget({
      kind,
      index,
      revision,
      generation: 1 + (sameGeneration ? Number(last) : revision),
      resourceVersion: FIRST_VERSION + position + 1,
      last,
      sentAt: rate && revision > 0 ? SENT_AT : undefined,
      padding,
    });
    if (last) digests[index] = widgetDigest(widget.spec);
    if (bare) widget.status = widget.metadata.managedFields = widget.metadata.annotations = undefined;
    return encodeEvent(type, widget);
  }

  function snapshot(resourceVersion: number, added: (index: number) => Buffer): Snapshot {
    const result: Snapshot = { resourceVersion, blocks: [], events: [] };
    for (const batch of batches(objects, added, BLOCK_BYTES)) {
      const block = frame(batch);
      result.blocks.push(block);
      let offset = 0;
      for (const { length } of batch) result.events.push(block.plain.subarray(offset, (offset += length)));
    }
    return result;
  }

  const first = snapshot(FIRST_VERSION + objects, (index) => event('ADDED', index, 0));
  const latest = (index: number): Buffer =>
    lastRevision(index) === 0 ? first.events[index] : event('ADDED', index, lastRevision(index));
  const update = (n: number): Buffer => event('MODIFIED', order[n % objects], 1 + Math.floor(n / objects));
  return {
    script,
    first,
    second: missed ? snapshot(FIRST_VERSION + objects + updates, latest) : undefined,
    updates: missed ? [] : Array.from(batches(updates, update, rate ? 1 : BLOCK_BYTES), frame),
    checksum: digests.reduce((sum, digest) => sum + digest, 0),
  };
}
