import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { promisify } from 'node:util';
import { KubeConfig } from '@kubernetes/client-node';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Transport } from '../../../src/client/transport.ts';
import { credentialsOf, loadCredentials } from '../../../src/main/credentials/credentials.ts';
import { runExecPlugin } from '../../../src/main/credentials/exec.ts';
import { inClusterProfile } from '../../../src/main/credentials/in-cluster.ts';
import { startCluster } from '../../../src/testing/cluster.ts';
import { selfSigned } from '../../support/certificates.ts';
import { restrictedUser, uniqueName } from '../../support/cluster.ts';
import { everythingIn, failureOf } from '../../support/failure.ts';
import { tool } from '../../support/tools.ts';

const folder = mkdtempSync(join(tmpdir(), 'kubeloom-credentials-'));
const V1 = 'client.authentication.k8s.io/v1';
const REVIEWS = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
const REVIEW = '{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"}';
let cluster, alice, other, kubectl;

function file(name, content, mode = 0o600) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), content, { mode });
  return join(folder, name);
}
const configOf = (user, overrides = {}) => ({
  apiVersion: 'v1',
  kind: 'Config',
  'current-context': 'main',
  contexts: [{ name: 'main', context: { cluster: 'c', user: 'u' } }],
  clusters: [{ name: 'c', cluster: { server: cluster.server, 'certificate-authority': 'ca.crt', ...overrides } }],
  users: [{ name: 'u', user }],
});
const kubeconfig = (user, overrides?) => file(uniqueName(), JSON.stringify(configOf(user, overrides)));

/** A plugin that prints what is in the file `status`, and logs each run's KUBERNETES_EXEC_INFO. */
function plugin(status, rest = {}) {
  const name = uniqueName();
  const set = (value) => file(name, JSON.stringify({ apiVersion: V1, kind: 'ExecCredential', status: value }));
  const env = [{ name: 'LOG', value: file(`${name}.log`, '') }];
  const exec = { apiVersion: V1, command: './plugin.sh', args: [set(status)], env, interactiveMode: 'Never', ...rest };
  const runs = () => readFileSync(env[0].value, 'utf8').split('\n').filter(Boolean);
  return { exec, set, runs };
}

function transportOf(source) {
  const transport = new Transport({ source });
  onTestFinished(() => transport.close());
  return transport;
}
const userOf = async (transport) =>
  JSON.parse(String(await transport.request({ method: 'POST', path: REVIEWS, body: REVIEW }))).status.userInfo;
const whoAmI = async (options?) => userOf(transportOf(await loadCredentials(options)));
async function whoIsKubectl(KUBECONFIG) {
  const args = ['create', '--raw', REVIEWS, '-f', join(folder, 'review.json'), '--request-timeout=30s'];
  const running = promisify(execFile)(kubectl, args, { env: { PATH: process.env.PATH, HOME: folder, KUBECONFIG } });
  running.child.stdin!.end();
  return JSON.parse((await running).stdout).status.userInfo;
}

beforeAll(async () => {
  alice = await selfSigned('alice');
  const apiServerArgs = [`--client-ca-file=${file('alice.crt', alice.cert)}`];
  [cluster, kubectl] = await Promise.all([startCluster({ garbageCollector: false, apiServerArgs }), tool('kubectl')]);
  other = await restrictedUser(cluster, []);
  file('alice.key', alice.key);
  file('ca.crt', cluster.ca);
  file('other.token', `${other.token}\r\n`);
  file('review.json', REVIEW);
  file(
    'plugin.sh',
    '#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" | tr -d "\\n" >> "$LOG"; echo >> "$LOG"; cat "$1"\n',
    0o700,
  );
});
afterEach(() => void (vi.unstubAllEnvs(), vi.useRealTimers()));
afterAll(async () => {
  await cluster?.stop();
  rmSync(folder, { recursive: true });
});

describe('the server sees the same user as it does for kubectl', () => {
  const admin = () => ({ token: cluster.token });
  const certificate = { 'client-certificate': 'alice.crt', 'client-key': 'alice.key' };
  const extra = { 'example.com/a (b)': ['1', '2'] };
  const jwt = (exp) => `e30.${Buffer.from(JSON.stringify({ exp })).toString('base64url')}.x`;
  const oidc = (token) => ({
    'auth-provider': {
      name: 'oidc',
      config: { 'id-token': token, 'idp-issuer-url': cluster.server, 'client-id': 'a' },
    },
  });

  test.each<[string, () => string]>([
    ['a token', () => kubeconfig(admin())],
    ['a token file', () => kubeconfig({ tokenFile: 'other.token' })],
    ['a token and a token file', () => kubeconfig({ ...admin(), tokenFile: 'other.token' })],
    ['certificate files', () => kubeconfig(certificate)],
    [
      'certificate data',
      () => kubeconfig({ 'client-certificate-data': btoa(alice.cert), 'client-key-data': btoa(alice.key) }),
    ],
    ['a certificate and a token', () => kubeconfig({ ...certificate, ...admin() })],
    [
      'impersonation',
      () => kubeconfig({ ...admin(), as: 'zoë 李', 'as-uid': '7', 'as-groups': ['a,b', 'c'], 'as-user-extra': extra }),
    ],
    ['a plugin with a token', () => kubeconfig({ exec: plugin({ token: other.token }).exec })],
    [
      'a plugin with a certificate',
      () => kubeconfig({ exec: plugin({ clientCertificateData: alice.cert, clientKeyData: alice.key }).exec }),
    ],
    ['a plugin and a token', () => kubeconfig({ ...admin(), exec: plugin({ token: other.token }).exec })],
    ['a plugin and a certificate', () => kubeconfig({ ...certificate, exec: plugin({ token: other.token }).exec })],
    ['an oidc id-token', () => kubeconfig(oidc(other.token))],
    ['no verification', () => kubeconfig(admin(), { 'certificate-authority': '', 'insecure-skip-tls-verify': true })],
    ['a server name', () => kubeconfig(admin(), { 'tls-server-name': 'kubernetes.default.svc' })],
    [
      'a BOM and CRLF',
      () => file('crlf', `\ufeff---\r\n${JSON.stringify(configOf(admin()), null, 1).replaceAll('\n', '\r\n')}`),
    ],
    [
      'several files, where the first wins and paths are relative to their own file',
      () => {
        const first = { users: [{ name: 'u', user: { tokenFile: '../other.token' } }] };
        return [join(folder, 'missing'), file('sub/first', JSON.stringify(first)), kubeconfig(admin())].join(delimiter);
      },
    ],
  ])('%s', async (_, make) => {
    const paths = make();
    vi.stubEnv('KUBECONFIG', paths);
    expect(await whoAmI()).toEqual(await whoIsKubectl(paths));
  });

  test('a plugin gets the same KUBERNETES_EXEC_INFO', async () => {
    const { exec, runs } = plugin({ token: other.token }, { provideClusterInfo: true });
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a' } }];
    const kubeConfig = kubeconfig({ exec }, { extensions });
    await whoAmI({ kubeConfig });
    await whoIsKubectl(kubeConfig);
    expect(JSON.parse(runs()[0])).toEqual(JSON.parse(runs()[1]));
  });

  test.each<[RegExp, object, object?]>([
    [/need 'as'/, { token: 'SECRET', 'as-groups': ['a'] }],
    [/unknown field 'token-file'/, { 'token-file': 'other.token' }],
    [/token and a username/, { token: 'SECRET', username: 'a', password: 'SECRET' }],
    [/control character/, { token: 'SECRET\nx: y' }],
    [/ENOENT.*absent/, { tokenFile: 'absent' }],
    [/must be given together/, { 'client-certificate': 'alice.crt' }],
    [/not a usable pair/, { 'client-certificate': 'ca.crt', 'client-key': 'alice.key' }],
    [/client-key-data is not PEM/, { 'client-certificate': 'alice.crt', 'client-key-data': 'SECRET' }],
    [/auth-provider 'gcp' is not supported/, { 'auth-provider': { name: 'gcp' } }],
    [/'oidc' is missing or has expired/, { 'auth-provider': { name: 'oidc', config: { 'id-token': jwt(1) } } }],
    [/cannot run \(ENOENT\). Get it/, { exec: { apiVersion: V1, command: './absent', installHint: 'Get it' } }],
    [/exit code 1/, { exec: { apiVersion: V1, command: 'false' } }],
    [/did not print an ExecCredential/, { exec: { apiVersion: V1, command: 'echo', args: ['SECRET'] } }],
    [/needs the apiVersion/, { exec: { apiVersion: `${V1}alpha1`, command: 'true' } }],
    [/token is never sent to a plain http server/, { token: 'SECRET' }, { server: 'http://127.0.0.1:1' }],
    [/insecure-skip-tls-verify exclude/, {}, { 'insecure-skip-tls-verify': true }],
    [/proxy-url must be/, {}, { 'proxy-url': 'ftp://a:SECRET@127.0.0.1' }],
    [/must be an https/, {}, { server: '127.0.0.1:1' }],
    [/has no server/, {}, { server: '' }],
  ])('or it is refused by name: %s', async (message, user, overrides) => {
    const error = await failureOf(loadCredentials({ kubeConfig: kubeconfig(user, overrides) }));
    expect(error).toMatchObject({ code: 'INVALID_CONFIG', message: expect.stringMatching(message) });
    expect(everythingIn(error)).not.toContain('SECRET');
  });
});

describe('finding the cluster', () => {
  test('with no configuration there is an error, and no fallback to localhost', async () => {
    vi.stubEnv('KUBECONFIG', join(folder, 'missing'));
    vi.stubEnv('KUBERNETES_SERVICE_HOST', '');
    await expect(loadCredentials()).rejects.toThrow(/Found no cluster.*missing/);
    await expect(loadCredentials({ kubeConfig: join(folder, 'missing') })).rejects.toThrow(/ENOENT/);
    const kubeConfig = new KubeConfig();
    kubeConfig.loadFromClusterAndUser({ name: 'cluster', server: 'http://localhost:8080' } as never, { name: 'user' });
    await expect(loadCredentials({ kubeConfig })).rejects.toThrow(/fell back/);
  });

  test('an unknown context and bad YAML are named, without quoting the file', async () => {
    await expect(loadCredentials({ kubeConfig: kubeconfig({}), context: 'x' })).rejects.toThrow(/no context 'x'.*main/);
    const error = await failureOf(loadCredentials({ kubeConfig: file('bad', 'users:\n- token: *SECRET\n') }));
    expect(error.message).toMatch(/bad YAML on line 2$/);
    expect(everythingIn(error)).not.toContain('SECRET');
  });

  test("a caller's KubeConfig works in any of its contexts, with its own authenticators", async () => {
    const kubeConfig = new KubeConfig();
    kubeConfig.loadFromFile(kubeconfig({ token: cluster.token, as: 'bob' }));
    kubeConfig.addUser({ name: 'custom' });
    kubeConfig.addContext({ name: 'second', cluster: 'c', user: 'custom', namespace: 'team' });
    kubeConfig.addAuthenticator({
      isAuthProvider: ({ name }) => name === 'custom',
      applyAuthentication: async (_, options) => void (options.headers!['Authorization'] = `Bearer ${other.token}`),
    });
    expect((await whoAmI({ kubeConfig })).username).toBe('bob');
    expect((await whoAmI({ kubeConfig, context: 'second' })).username).toContain(other.name);
    expect((await loadCredentials({ kubeConfig, context: 'second' })).namespace).toBe('team');
    expect(kubeConfig.currentContext).toBe('main');
  });

  test.each([
    ['another name', () => ({ 'tls-server-name': 'example.com' })],
    ['another authority', () => ({ 'certificate-authority': 'alice.crt' })],
  ])('a certificate for %s is refused', async (_, overrides) => {
    const kubeConfig = kubeconfig({ token: cluster.token }, overrides());
    await expect(whoAmI({ kubeConfig })).rejects.toThrow(/Cannot reach the API server at .*(altnames|certificate)/);
  });
});

describe('rotation', () => {
  function pod(token, ca) {
    const name = uniqueName();
    const { hostname, port } = new URL(cluster.server);
    vi.stubEnv('KUBERNETES_SERVICE_HOST', hostname);
    vi.stubEnv('KUBERNETES_SERVICE_PORT', port);
    const set = (part, content) => file(`${name}/${part}`, content);
    set('namespace', 'team\n');
    set('token', token);
    set('ca.crt', ca);
    return { set, source: credentialsOf(inClusterProfile(join(folder, name))!) };
  }
  const later = (ms) => vi.setSystemTime(Date.now() + ms);

  test("a pod's token is read again after a minute, and kept while its file is empty", async () => {
    const { set, source } = pod(other.token, cluster.ca);
    const transport = transportOf(source);
    expect(source.namespace).toBe('team');
    expect((await userOf(transport)).username).toContain(other.name);
    set('token', '');
    later(61_000);
    expect((await userOf(transport)).username).toContain(other.name);
    set('token', cluster.token);
    later(61_000);
    expect((await userOf(transport)).groups).toContain('system:masters');
  });

  test.each([
    ['token', () => pod('revoked', cluster.ca), () => cluster.token],
    ['ca.crt', () => pod(cluster.token, alice.cert), () => cluster.ca],
  ])('a refused %s is read again at once, for every transport, request and stream', async (part, make, good) => {
    const { set, source } = make();
    const [requests, streams] = [transportOf(source), transportOf(source)];
    const stream = () => streams.stream({ path: '/api/v1/namespaces/default' }, () => {});
    await Promise.all([failureOf(userOf(requests)), failureOf(stream())]);
    set(part, good());
    await Promise.all([stream(), ...Array.from({ length: 10 }, () => userOf(requests))]);
  });

  test('a plugin runs once for many callers, and again only on expiry or refusal', async () => {
    const { exec, set, runs } = plugin({ token: 'revoked' });
    const source = await loadCredentials({ kubeConfig: kubeconfig({ exec }) });
    const transports = [transportOf(source), transportOf(source)];
    const everyone = () => Promise.all([...transports, ...transports].map(userOf));
    set({ token: other.token, expirationTimestamp: new Date(Date.now() + 600_000).toISOString() });
    await everyone();
    later(300_000);
    await everyone();
    expect(runs().length).toBe(2);
    set({ token: cluster.token });
    later(301_000);
    expect((await everyone())[3].groups).toContain('system:masters');
    expect(runs().length).toBe(3);
  });

  test('a plugin whose token is always refused does not run for every request', async () => {
    const { exec, runs } = plugin({ token: 'revoked' });
    later(0);
    const transport = transportOf(await loadCredentials({ kubeConfig: kubeconfig({ exec }) }));
    for (let i = 0; i < 10; i++) await expect(userOf(transport)).rejects.toMatchObject({ status: 401 });
    expect(runs().length).toBe(2);
  });

  test('a plugin that fails does not run for every request, and is used again once it works', async () => {
    const { exec, set, runs } = plugin({ token: other.token, expirationTimestamp: new Date().toISOString() });
    const transport = transportOf(await loadCredentials({ kubeConfig: kubeconfig({ exec }) }));
    set({});
    later(2000);
    for (let i = 0; i < 10; i++) await expect(userOf(transport)).rejects.toThrow(/neither a token nor/);
    expect(runs().length).toBe(2);
    set({ token: other.token });
    later(2000);
    await userOf(transport);
  });

  test('a plugin that hangs is ended', async () => {
    const exec = { apiVersion: V1, command: 'sleep', args: ['60'] };
    await expect(runExecPlugin(exec, {}, 50)).rejects.toThrow(/did not finish within 50 ms/);
  });
});

describe('proxies', () => {
  /** Both proxies lead only to the test's cluster, whatever they are asked for. */
  const relay = (socket) =>
    pipeline(socket, connect(Number(new URL(cluster.server).port), '127.0.0.1'), socket, () => {});
  async function listen(server) {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    return `127.0.0.1:${server.address().port}`;
  }
  const impersonating = () => ({ token: cluster.token, as: 'a', 'as-groups': ['b', 'c'] });

  test('an http proxy gets its password and a tunnel, and its refusal is named', async () => {
    const asked = [];
    const address = await listen(
      createHttpServer().on('connect', ({ url, headers }, socket) => {
        asked.push(url);
        if (headers['proxy-authorization'] !== `Basic ${btoa('me:p@ss')}`) return socket.end('HTTP/1.1 407 No\r\n\r\n');
        socket.write('HTTP/1.1 200 OK\r\n\r\n');
        relay(socket);
      }),
    );
    const through = (password) => kubeconfig(impersonating(), { 'proxy-url': `http://me:${password}@${address}` });
    expect((await whoAmI({ kubeConfig: through('p%40ss') })).groups).toEqual(['b', 'c', 'system:authenticated']);
    expect(asked).toEqual([new URL(cluster.server).host]);
    const error = await failureOf(whoAmI({ kubeConfig: through('SECRET') }));
    expect(error.message).toContain(`through the proxy ${address}: the proxy answered 407`);
    expect(everythingIn(error)).not.toContain('SECRET');
  });

  test('a socks5 proxy gets a tunnel', async () => {
    const ports = [];
    const address = await listen(
      createTcpServer((socket) => {
        socket.once('data', () => {
          socket.write(Buffer.from([5, 0]));
          socket.once('data', (request) => {
            ports.push(request.readUInt16BE(8));
            socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
            relay(socket);
          });
        });
      }),
    );
    const kubeConfig = kubeconfig(impersonating(), { 'proxy-url': `socks5://${address}` });
    expect((await whoAmI({ kubeConfig })).username).toBe('a');
    expect(ports).toEqual([Number(new URL(cluster.server).port)]);
  });
});
