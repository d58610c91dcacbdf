import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { getEventListeners } from 'node:events';
import { afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { Transport } from '../../src/client/transport.ts';
import { loadCredentials } from '../../src/main/credentials/credentials.ts';
import { SharedRateLimit } from '../../src/shared/rate-limit.ts';
import { api, createNamespace, sharedCluster } from '../support/cluster.ts';
import { everythingIn, failureOf } from '../support/failure.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';

let cluster, proxy, source, transport, namespace, path;
const version = { method: 'GET', path: '/version' };
const create = (rest = {}) => ({ method: 'POST', path, body: '{"metadata":{"generateName":"a-"}}', ...rest });
const stored = async () => (await api(cluster, 'GET', path)).items.length;

/** Resolves once the watch is open. */
function watch(onChunk = (_chunk) => {}, options = {}) {
  return new Promise<{ ended: Promise<unknown> }>((resolve, reject) => {
    const onOpen = () => resolve({ ended });
    const streaming = transport.stream(
      { path, query: { watch: true, resourceVersion: 0 }, onOpen, ...options },
      (bytes, start, end) => onChunk(bytes.subarray(start, end)),
    );
    const ended = streaming.catch((error) => (reject(error), error));
  });
}

beforeAll(async () => void (cluster = await sharedCluster()));
beforeEach(async () => {
  namespace = await createNamespace(cluster);
  path = `/api/v1/namespaces/${namespace}/configmaps`;
  proxy = await startFaultProxy(cluster);
  source = await loadCredentials({ kubeConfig: proxy.kubeconfig });
  transport = new Transport({ source });
});
afterEach(() => Promise.all([transport.close(), proxy.stop()]));

describe('retries', () => {
  test('a read survives resets', async () => {
    const fault = proxy.inject({}, { reset: 'after', times: 2 });
    expect(String(await transport.request(version))).toContain('gitVersion');
    expect(fault.hits).toBe(2);
  });

  test.each([
    [{ reset: 'after' }, 'CONNECTION_LOST', 1],
    [{ reset: 'before' }, 'CONNECTION_LOST', 0],
    [{ status: 504, headers: { 'retry-after': '0' } }, 'API_ERROR', 0],
    [{ blackHole: true }, 'TIMEOUT', 0],
  ])('a write is not sent again after %j, and its outcome is unknown', async (fault, code, objects) => {
    await transport.request(version);
    proxy.inject({ method: 'POST' }, { ...fault, times: 1 });
    let unknown = 0;
    const timeout = code === 'TIMEOUT' ? 500 : undefined;
    const error = await failureOf(transport.request(create({ timeout, onUnknownOutcome: () => unknown++ })));
    expect(error.code).toBe(code);
    expect([proxy.matching({ method: 'POST' }).length, unknown, await stored()]).toEqual([1, 1, objects]);
  });

  test('a throttled write waits as it is told, and passes the gate on each try', async () => {
    proxy.inject({}, { status: 429, body: 'Too many requests', headers: { 'retry-after': '1' }, times: 1 });
    let checks = 0;
    await transport.request(create({ beforeSend: () => checks++, onUnknownOutcome: expect.unreachable }));
    const [first, second] = proxy.requests;
    expect(second.at - first.at).toBeGreaterThanOrEqual(1000);
    expect([checks, await stored()]).toEqual([2, 1]);
  });

  test('throttling is reported when the wait would pass the timeout, or after a few tries', async () => {
    const fault = proxy.inject({}, { status: 429, body: 'Too many requests', headers: { 'retry-after': '120' } });
    const throttled = { status: 429, reason: 'TooManyRequests' };
    await expect(transport.request(version)).rejects.toMatchObject({
      ...throttled,
      details: { retryAfterSeconds: 120 },
    });
    fault.remove();
    proxy.inject({}, { status: 429, body: '' });
    await expect(transport.request(version)).rejects.toMatchObject(throttled);
    expect(proxy.requests.length).toBe(1 + 4);
  });

  test('one timeout is enough to leave connections that have all gone silent', async () => {
    await Promise.all(Array.from({ length: 8 }, () => transport.request(version)));
    proxy.stallConnections();
    await expect(transport.request({ ...version, timeout: 100 })).rejects.toMatchObject({ code: 'TIMEOUT' });
    expect(String(await transport.request(version))).toContain('gitVersion');
  });
});

describe('failures', () => {
  test('an unreachable server is named, nothing is in doubt, and it is used again once it is back', async () => {
    proxy.refuse();
    const error = await failureOf(transport.request(create({ onUnknownOutcome: expect.unreachable })));
    expect(error).toMatchObject({ code: 'UNREACHABLE', cause: { code: 'ECONNREFUSED' } });
    expect(error.message).toContain(`Cannot reach the API server at ${proxy.server}`);
    await proxy.accept();
    await transport.request(create());
  });

  test('an indented 403 in place of a stream is one error that names the permission', async () => {
    const body = JSON.stringify({ kind: 'Status', code: 403, reason: 'Forbidden', message: 'no' }, null, 2);
    proxy.inject({}, { status: 403, body });
    const error = await failureOf(watch(expect.unreachable));
    expect(error).toMatchObject({ status: 403, reason: 'Forbidden' });
    expect(error.message).toContain(`permission to watch configmaps in the namespace ${namespace}`);
    expect(proxy.requests.length).toBe(1);
  });

  test('an error page that repeats the token does not leak it, and a redirect is not followed', async () => {
    proxy.inject({}, { status: 302, body: `Bearer ${cluster.token} must log in`, headers: { location: '/version' } });
    const error = await failureOf(transport.request(version));
    expect(error).toMatchObject({ status: 302, message: expect.stringContaining('must log in') });
    expect(everythingIn(error)).not.toContain(cluster.token);
  });

  test('a signal ends a call in each of its waits, and is left with no listener', async () => {
    const limited = new Transport({ source, rateLimit: SharedRateLimit.create({ qps: 0.01 }) });
    await limited.request(version);
    proxy.inject({ path: '/livez' }, { status: 429, headers: { 'retry-after': '50' } });
    proxy.inject({ method: 'POST' }, { blackHole: true });
    const controller = new AbortController();
    const { signal } = controller;
    const calls = [
      limited.request({ ...version, signal }),
      transport.request({ method: 'GET', path: '/livez', scopeSignal: signal }),
      ...Array.from({ length: 70 }, () => transport.request(create({ signal }))),
    ].map(failureOf);
    await expect.poll(() => proxy.matching({ method: 'POST' }).length, { timeout: 30_000 }).toBe(64);
    controller.abort(new Error('enough'));
    for (const error of await Promise.all(calls)) expect(error).toBe(signal.reason);
    await expect(transport.request({ ...version, signal })).rejects.toBe(signal.reason);
    expect(getEventListeners(signal, 'abort')).toEqual([]);
    await transport.request(version);
    expect(proxy.matching({ method: 'POST' }).length).toBe(64);
    await limited.close();
  });

  test('close ends calls, streams and connections', async () => {
    const { ended } = await watch();
    await transport.request(version);
    proxy.inject({}, { blackHole: true });
    const calls = [1, 2].map(() => failureOf(transport.request(version)));
    await transport.close();
    calls.push(ended, failureOf(transport.request(version)));
    for (const error of await Promise.all(calls)) expect(error.code).toBe('CLOSED');
    await expect.poll(() => proxy.connections.open).toBe(0);
  });
});

describe('the gate', () => {
  test('is checked after the rate limit, on a connected socket, and a refusal keeps the socket', async () => {
    const limited = new Transport({ source, rateLimit: SharedRateLimit.create({ qps: 50, burst: 1 }) });
    let open = true;
    const beforeSend = () => {
      if (!open) throw new Error('closed');
    };
    await limited.request(create({ beforeSend }));
    const late = [1, 2, 3].map(() => limited.request(create({ beforeSend, onUnknownOutcome: expect.unreachable })));
    open = false;
    for (const error of await Promise.all(late.map(failureOf))) expect(error.message).toBe('closed');
    await limited.request(version);
    expect([await stored(), proxy.connections.total]).toEqual([1, 1]);
    await limited.close();
  });

  test('no other work runs between it and the write', async () => {
    let socket;
    // The proxy's own request to the server is answered first, and ours last.
    const remember = ({ request }) => (socket = request.socket);
    subscribe('http.client.response.finish', remember);
    await transport.request(version);
    unsubscribe('http.client.response.finish', remember);
    const before = socket.bytesWritten;
    const seen = [];
    const look = () => seen.push(socket.bytesWritten > before);
    await transport.request(create({ beforeSend: () => (look(), process.nextTick(look), queueMicrotask(look)) }));
    expect(seen).toEqual([false, true, true]);
  });
});

describe('streams', () => {
  test('bytes arrive exactly however they are cut, and outlive the request timeout', async () => {
    await transport.close();
    transport = new Transport({ source, timeout: 1 });
    proxy.inject({ watch: true }, { chunkBytes: 3 });
    const chunks = [];
    const { ended } = await watch((chunk) => chunks.push(Buffer.from(chunk)));
    const object = await api(cluster, 'POST', path, { metadata: { name: 'a' }, data: { a: 'é€😀'.repeat(50) } });
    await expect.poll(() => chunks.at(-1)?.at(-1), { timeout: 30_000 }).toBe(10);
    proxy.watches()[0].end();
    expect(await ended).toBeUndefined();
    expect(JSON.parse(String(Buffer.concat(chunks)))).toEqual({ type: 'ADDED', object });
  });

  test('a body of many TLS records is exact', async () => {
    const data = { a: Array.from({ length: 90_000 }, (_, i) => `é${i}`).join() };
    const body = JSON.stringify({ metadata: { name: 'large' }, data });
    const answers = await Promise.all(
      [1, 2, 3].map(() => transport.request(create({ body, query: { dryRun: 'All' } }))),
    );
    for (const answer of answers) expect(JSON.parse(String(answer)).data).toEqual(data);
  });

  test('silence, a reset and a throw each end one with their own error', async () => {
    expect(
      await failureOf(transport.stream({ path, query: { watch: 1, resourceVersion: 0 }, idleTimeout: 200 }, () => {})),
    ).toMatchObject({ code: 'TIMEOUT' });
    await expect.poll(() => proxy.watches().length).toBe(0);
    const reset = await watch();
    proxy.watches()[0].reset();
    expect(await reset.ended).toMatchObject({ code: 'CONNECTION_LOST' });
    const thrown = new Error('bad event');
    const throwing = await watch(() => {
      throw thrown;
    });
    await transport.request(create());
    expect(await throwing.ended).toBe(thrown);
    await expect.poll(() => proxy.watches().length).toBe(0);
  });

  test('more open streams than request sockets do not hold up a request', async () => {
    await Promise.all(Array.from({ length: 70 }, () => watch()));
    await transport.request(create());
    expect(proxy.watches().length).toBe(70);
  });

  test('2,000 calls and 200 reconnects use few connections', async () => {
    proxy.inject({ watch: true }, { close: true });
    proxy.inject({ path: '/version' }, { status: 200, body: '{}' });
    const reconnects = async () => {
      for (let i = 0; i < 200; i++) await (await watch()).ended;
    };
    await Promise.all([reconnects(), ...Array.from({ length: 2000 }, () => transport.request(version))]);
    expect(proxy.requests.length).toBe(2200);
    expect(proxy.connections.total).toBeLessThanOrEqual(64 + 1);
  });
});
