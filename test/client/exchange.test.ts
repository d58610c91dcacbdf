// Fault injection: a TLS server that cuts its answers anywhere, and frames them in every way that HTTP/1.1 allows.
import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { createServer } from 'node:tls';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { ByteBuffer } from '../../src/client/byte-buffer.ts';
import { Transport } from '../../src/client/transport.ts';
import { selfSigned } from '../support/certificates.ts';
import { failureOf } from '../support/failure.ts';

let server, answer;
let connections = 0;

beforeAll(async () => {
  server = createServer(await selfSigned('server'), (socket) => {
    connections++;
    socket.setNoDelay(true).on('error', () => {});
    const reply = async () => {
      const { wire, cuts = [], close } = answer;
      let at = 0;
      for (const cut of [...cuts.map((cut) => cut % wire.length).sort((a, b) => a - b), wire.length]) {
        socket.write(wire.subarray(at, (at = cut)));
        await setImmediate();
      }
      if (close) socket.end();
    };
    socket.on('data', () => void reply());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
});
afterAll(() => server.close());

function connect() {
  const connection = { server: `https://127.0.0.1:${server.address().port}`, insecure: true };
  const transport = new Transport({ source: { get: async () => connection, refresh: async () => connection } });
  onTestFinished(() => transport.close());
  return transport;
}

const CHUNKED = 'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n';
const post = { method: 'POST', path: '/' } as const;
const piece = fc.oneof(
  fc.uint8Array({ minLength: 1, maxLength: 40 }).map((bytes) => Buffer.from(bytes)),
  fc.constantFrom('\r\n', '\r\n\r\n', '0\r\n\r\n', '\n', 'x'.repeat(20_000)).map((text) => Buffer.from(text)),
);

test('a body is exact however it is framed and cut, and its connection serves the next', async () => {
  const transport = connect();
  const into = new ByteBuffer();
  const before = connections;
  const framing = fc.record({
    pieces: fc.array(piece, { maxLength: 6 }),
    chunked: fc.boolean(),
    prefix: fc.constantFrom('', 'HTTP/1.1 103 Early Hints\r\n\r\n'),
    extension: fc.constantFrom('', ';a=f'),
    trailer: fc.constantFrom('', 'Expires: 0\r\n'),
    upper: fc.boolean(),
    cuts: fc.oneof(fc.array(fc.nat(), { maxLength: 4 }), fc.array(fc.nat(160), { minLength: 60, maxLength: 80 })),
  });
  const property = fc.asyncProperty(framing, async ({ pieces, chunked, prefix, extension, trailer, upper, cuts }) => {
    const body = Buffer.concat(pieces);
    const size = ({ length }) => (upper ? `0${length.toString(16).toUpperCase()}` : length.toString(16));
    const parts = chunked
      ? [CHUNKED, ...pieces.flatMap((each) => [`${size(each)}${extension}\r\n`, each, '\r\n']), `0\r\n${trailer}\r\n`]
      : [`HTTP/1.1 200 OK\r\nContent-Length: ${body.length}\r\n\r\n`, body];
    answer = { wire: Buffer.concat([prefix, ...parts].map((part) => Buffer.from(part))), cuts };
    expect((await transport.request({ ...post, into })).equals(body)).toBe(true);
    expect((await transport.request(post)).equals(body)).toBe(true);
    const streamed: Buffer[] = [];
    await transport.stream({ path: '/' }, (bytes, start, end) =>
      streamed.push(Buffer.from(bytes.subarray(start, end))),
    );
    expect(Buffer.concat(streamed).equals(body)).toBe(true);
  });
  await fc.assert(property, { seed: 8, numRuns: 150 });
  expect(connections - before).toBe(2);
});

test.each([
  ['a size that is no number', 'xyz\r\nabc\r\n0\r\n\r\n', "a chunk's size is malformed"],
  ['an empty size', '\r\nabc\r\n0\r\n\r\n', "a chunk's size is malformed"],
  ['an endless size', `${'f'.repeat(20)}\r\n`, "a chunk's size is malformed"],
  ['too much data', '2\r\nabc\r\n0\r\n\r\n', 'a chunk is longer than its size'],
  ['no last chunk', '3\r\nabc\r\n', 'aborted'],
  ['half a chunk', '9\r\nabc', 'aborted'],
])('a chunked body with %s is a lost connection, and never a short answer', async (_, chunks, cause) => {
  answer = { wire: Buffer.from(CHUNKED + chunks), close: true };
  expect(await failureOf(connect().request({ ...post, into: new ByteBuffer() }))).toMatchObject({
    code: 'CONNECTION_LOST',
    message: expect.stringContaining(cause),
  });
});

test('a connection that sends more than was asked for is not used again', async () => {
  const transport = connect();
  answer = { wire: Buffer.from(`${CHUNKED}1\r\na\r\n0\r\n\r\n${CHUNKED}1\r\nb\r\n`) };
  expect(String(await transport.request({ ...post, into: new ByteBuffer() }))).toBe('a');
  answer = { wire: Buffer.from(`${CHUNKED}1\r\nc\r\n0\r\n\r\n`) };
  expect(String(await transport.request(post))).toBe('c');
});
