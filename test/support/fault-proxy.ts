import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { Agent, createServer, request as httpsRequest } from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { kubeconfigFor, type ClusterAccess } from '../../src/testing/admin.ts';
import { failure, ProxiedWatch, type WatchFault } from './proxied-watch.ts';

export interface ProxiedRequest {
  method: string;
  path: string;
  query: Record<string, string>;
  headers: IncomingHttpHeaders;
  body: string;
  watch: boolean;
  /** `performance.now()` on arrival. */
  at: number;
  /** Numbers the client's connection. */
  connection: number;
  /** Set once answered. */
  status?: number;
}

/** Every field given must match; a string `path` matches any part. `{}` matches all. */
export type Match =
  | { method?: string | string[]; path?: string | RegExp; watch?: boolean; query?: Record<string, string> }
  | ((request: ProxiedRequest) => boolean);

export interface Fault extends WatchFault {
  /** Affects only this many requests. */
  times?: number;
  /** Holds the request for this many ms, or until the promise settles, before anything else. It still goes on if the client has left. */
  delay?: number | Promise<unknown>;
  /** Holds the server's answer likewise. */
  delayResponse?: number | Promise<unknown>;
  /** Neither forwards nor answers. */
  blackHole?: boolean;
  /** Resets the connection without forwarding, while the request goes on to the server, or after the server has acted. */
  reset?: 'before' | 'during' | 'after';
  /** Answers in the server's place, with a Status object unless `body` is given. */
  status?: number;
  body?: string;
  headers?: Record<string, string>;
  /** Answers 200 in the server's place, sends an ERROR event with this code, and ends. */
  streamError?: number;
  /** Answers 200 in the server's place and ends at once. */
  close?: boolean;
  /** Changes the query that the server sees. */
  mapQuery?(query: Record<string, string>): Record<string, string>;
  /** Changes the parsed answer to a request that is not a watch. */
  mapBody?(body: any, request: ProxiedRequest): unknown;
}

/** Sees each request as it arrives. What it returns sees the server's own answer, whatever a fault then does to it. */
type Observer = (request: ProxiedRequest) => ((answer: Buffer) => void) | undefined;

interface ClientSocket {
  tcp: Socket;
  /** Set after the handshake. */
  tls?: Socket;
  id: number;
  stalled: boolean;
}

/** libuv refuses to reset a socket that is shutting down. Node then never closes it, and spins for ever at exit. */
function resetSocket({ tcp, tls }: ClientSocket) {
  if (tls?.writableEnded || tls?.destroyed) tcp.destroy();
  else if (!tcp.destroyed) tcp.resetAndDestroy();
}

function matches(match: Match, request: ProxiedRequest) {
  if (typeof match === 'function') return match(request);
  const { method = request.method, path = '', watch = request.watch, query = {} } = match;
  return (
    [method].flat().includes(request.method) &&
    (typeof path === 'string' ? request.path.includes(path) : path.test(request.path)) &&
    watch === request.watch &&
    Object.entries(query).every(([name, value]) => request.query[name] === value)
  );
}

const hold = (delay?: number | Promise<unknown>) =>
  typeof delay === 'number' ? sleep(delay, 0, { ref: false }) : delay;

/**
 * An HTTP/1.1 proxy on loopback in front of a cluster, with the API server's own certificate. It passes the client's
 * token through. `record: false` keeps `requests` empty, for long runs.
 */
export async function startFaultProxy(cluster: ClusterAccess & { kubeconfig: string }, { record = true } = {}) {
  const folder = dirname(cluster.kubeconfig);
  const agent = new Agent({ ca: cluster.ca, keepAlive: true });
  const rules = new Set<{ match: Match; fault: Fault; hits: number }>();
  const watches = new Map<ProxiedWatch, ProxiedRequest>();
  const sockets = new Map<number, ClientSocket>();
  const requests: ProxiedRequest[] = [];
  let observer: Observer | undefined;
  const connections = { total: 0, open: 0 };

  function faultFor(request: ProxiedRequest): Fault {
    const fault = {};
    for (const rule of rules) {
      if (rule.hits >= (rule.fault.times ?? Infinity) || !matches(rule.match, request)) continue;
      rule.hits++;
      Object.assign(fault, rule.fault);
    }
    return fault;
  }

  function forward(request: ProxiedRequest, body: Buffer, fault: Fault, response: ServerResponse) {
    const { host: _, connection: __, ...headers } = request.headers;
    if (request.watch || fault.mapBody) delete headers['accept-encoding'];
    const query = new URLSearchParams(fault.mapQuery?.({ ...request.query }) ?? request.query);
    return new Promise<IncomingMessage>((resolve, reject) => {
      const url = `${cluster.server}${request.path}?${query.toString()}`;
      const upstream = httpsRequest(url, { method: request.method, headers, agent }, resolve).on('error', reject);
      if (request.watch) response.on('close', () => upstream.destroy());
      upstream.end(body);
    });
  }

  async function serve(incoming: IncomingMessage, response: ServerResponse, socket: ClientSocket) {
    const url = new URL(incoming.url!, 'https://proxy');
    const body = await buffer(incoming);
    const request: ProxiedRequest = {
      method: incoming.method!,
      path: url.pathname,
      query: Object.fromEntries(url.searchParams),
      headers: incoming.headers,
      body: body.toString(),
      watch: ['true', '1'].includes(url.searchParams.get('watch') ?? ''),
      at: performance.now(),
      connection: socket.id,
    };
    if (record) requests.push(request);
    const onAnswer = observer?.(request);
    const fault = faultFor(request);
    const reset = () => resetSocket(socket);
    const answer = (status: number, headers: object = { 'content-type': 'application/json' }) =>
      response.writeHead((request.status = status), { ...headers, ...fault.headers });

    if (fault.reset === 'during') reset();
    await hold(fault.delay);
    if (fault.blackHole || socket.stalled) return;
    if (fault.reset === 'before') return reset();
    if (fault.status && fault.body === undefined)
      return answer(fault.status).end(JSON.stringify(failure(fault.status)));
    if (fault.status) return answer(fault.status, { 'content-type': 'text/plain' }).end(fault.body);
    if (fault.close) return answer(200).end();
    if (fault.streamError) {
      return answer(200).end(`${JSON.stringify({ type: 'ERROR', object: failure(fault.streamError) })}\n`);
    }

    const upstream = await forward(request, body, fault, response);
    const { connection: _, 'transfer-encoding': __, 'content-length': ___, ...headers } = upstream.headers;
    const streams = request.watch && upstream.statusCode === 200;
    let content = streams ? undefined : await buffer(upstream);
    if (content && upstream.statusCode! < 300) onAnswer?.(content);
    await hold(fault.delayResponse);
    if (socket.stalled || response.destroyed) return upstream.destroy();
    if (fault.reset === 'after') return reset();
    answer(upstream.statusCode!, headers);
    const watch = new ProxiedWatch(response, fault, reset);
    if (content) {
      if (fault.mapBody) content = Buffer.from(JSON.stringify(fault.mapBody(JSON.parse(String(content)), request)));
      return watch.write(content).end();
    }
    response.flushHeaders();
    watches.set(watch, request);
    response.on('close', () => watches.delete(watch));
    watch.relay(upstream);
  }

  const key = readFileSync(join(folder, 'certs/apiserver.key'));
  const server = createServer(
    { key, cert: cluster.ca, keepAliveTimeout: 0, requestTimeout: 0 },
    (incoming, response) => {
      serve(incoming, response, sockets.get(incoming.socket.remotePort!)!).catch(() => response.destroy());
    },
  );
  server.on('secureConnection', (tls) => {
    const socket = sockets.get(tls.remotePort!);
    if (socket) socket.tls = tls;
  });
  server.on('connection', (tcp: Socket) => {
    const port = tcp.remotePort!;
    sockets.set(port, { tcp, id: ++connections.total, stalled: false });
    connections.open++;
    tcp.on('close', () => {
      if (sockets.get(port)?.tcp === tcp) sockets.delete(port);
      connections.open--;
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const access = { server: `https://127.0.0.1:${port}`, ca: cluster.ca, token: cluster.token };
  const kubeconfig = join(folder, `proxy-${randomUUID()}`);
  writeFileSync(kubeconfig, kubeconfigFor(access));

  const proxy = {
    ...access,
    kubeconfig,
    requests,
    /** TCP connections from clients: ever made, and open now. */
    connections,
    matching: (match: Match) => requests.filter((request) => matches(match, request)),
    /** Applies to requests that arrive from now on. Faults that match the same request are merged. */
    inject(match: Match, fault: Fault) {
      const rule = { match, fault, hits: 0, remove: () => void rules.delete(rule) };
      rules.add(rule);
      return rule;
    },
    observe: (next: Observer) => void (observer = next),
    /** Holds the next matching request until `release`. */
    hold(match: Match) {
      let release!: () => void;
      const rule = proxy.inject(match, { times: 1, delay: new Promise<void>((resolve) => (release = resolve)) });
      const arrived = (async () => {
        while (rule.hits === 0) await sleep(5, 0, { ref: false });
      })();
      return { arrived, release };
    },
    clear: () => rules.clear(),
    /** The watches that are open now. */
    watches: (match: Match = {}) => [...watches].filter(([, request]) => matches(match, request)).map(([w]) => w),
    /** All of them, or the one with this number. */
    resetConnections(only?: number) {
      for (const socket of sockets.values()) if (socket.id === (only ?? socket.id)) resetSocket(socket);
    },
    /** Every connection that is open now goes silent for good. New ones work. */
    stallConnections() {
      for (const socket of sockets.values()) socket.stalled = true;
      for (const watch of watches.keys()) watch.silence();
    },
    /** Resets every connection and refuses new ones until `accept`. */
    refuse() {
      server.close();
      proxy.resetConnections();
    },
    async accept() {
      await once(server.listen(port, '127.0.0.1'), 'listening');
    },
    /** New connections get a certificate from another authority, which it returns. */
    async rotateCertificate() {
      const pair = await (await import('./certificates.ts')).selfSigned('proxy');
      server.setSecureContext(pair);
      return pair.cert;
    },
    async stop() {
      proxy.refuse();
      agent.destroy();
      rmSync(kubeconfig, { force: true });
    },
    [Symbol.asyncDispose]: () => proxy.stop(),
  };
  return proxy;
}

export type FaultProxy = Awaited<ReturnType<typeof startFaultProxy>>;
