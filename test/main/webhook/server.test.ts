// These call the webhook server directly, with what an API server would not send.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Manager } from 'kubeloom/manager';
import { describe, expect, onTestFinished, test } from 'vitest';
import { issueCertificate } from '../../../src/main/webhook/certificate.ts';
import { eventually, startManager } from '../../support/operator.ts';
import { badSetup, unruly } from './fixtures/operators.js';

const PATIENT = '/mutate/configmaps.core/patient';
const HASTY = '/validate/configmaps.core/hasty';

const review = (action, overrides = {}) =>
  JSON.stringify({
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    request: {
      uid: 'u',
      kind: { group: '', version: 'v1', kind: 'ConfigMap' },
      operation: 'CREATE',
      object: { metadata: { name: 'a' }, data: { do: action } },
      ...overrides,
    },
  });

/** An operator with no controller and a certificate folder never calls its API server. */
async function folderFor(server = 'https://127.0.0.1:1') {
  const certDir = mkdtempSync(join(tmpdir(), 'kubeloom-webhook-'));
  onTestFinished(() => rmSync(certDir, { recursive: true }));
  const write = (name, content) => writeFileSync(join(certDir, name), content);
  const contexts = [{ name: 'a', context: { cluster: 'a' } }];
  write('config', JSON.stringify({ 'current-context': 'a', contexts, clusters: [{ name: 'a', cluster: { server } }] }));
  const pair = await issueCertificate(['127.0.0.1']);
  write('tls.crt', pair.cert);
  write('tls.key', pair.key);
  const options = { kubeConfig: join(certDir, 'config'), webhooks: { certDir, port: 0, checkInterval: 20 } };
  return { write, pair, options };
}

async function serve() {
  const { write, pair, options } = await folderFor();
  const run = startManager(unruly, options);
  await run.manager.ready;
  const port = run.manager.stats().webhookPort;
  const post = (path, body, { headers = {}, ...rest } = {} as any) =>
    new Promise<any>((resolve, reject) => {
      headers = { 'content-type': 'application/json', connection: 'keep-alive', ...headers };
      request({ host: '127.0.0.1', port, path, method: 'POST', ca: pair.cert, agent: false, headers, ...rest })
        .on('error', reject)
        .on('response', (response) => {
          const status = response.statusCode;
          text(response).then((body) => resolve({ status, body, ...(status === 200 && JSON.parse(body)) }), reject);
        })
        .end(body);
    });
  return { ...run, write, options, port, post };
}

test('malformed and oversized requests are refused without being quoted, and the server goes on', async () => {
  const { post } = await serve();
  const huge = review('x'.repeat(17 * 2 ** 20));
  for (const [status, ...call] of [
    [404, '/mutate', review('')],
    [405, PATIENT, undefined, { method: 'GET' }],
    [415, PATIENT, review(''), { headers: { 'content-type': 'text/plain' } }],
    [413, PATIENT, undefined, { headers: { 'content-length': huge.length } }],
    [413, PATIENT, huge, { headers: { 'transfer-encoding': 'chunked' } }],
    [400, PATIENT, ''],
    [400, PATIENT, 'null'],
    [400, PATIENT, review('SECRET').slice(0, -3)],
    [400, PATIENT, review('').replace('k8s.io/v1', 'k8s.io/v1beta1')],
    [400, PATIENT, review('', { uid: 7 })],
    [400, PATIENT, review('', { object: null })],
    [400, PATIENT, review('', { kind: { group: '', version: 'v1', kind: 'Secret' } })],
  ] as [number, string, string, object?][]) {
    const answer = await post(...call);
    expect(answer.status, answer.body).toBe(status);
    expect(answer.body).not.toContain('SECRET');
  }
  const nested = review('').replace('"data"', `"deep":${'['.repeat(100_000)}${']'.repeat(100_000)},"data"`);
  expect((await post(PATIENT, nested)).response.allowed).toBe(false);
  expect((await post(`${PATIENT}?timeout=30s`, review('x'.repeat(7e6)))).response).toEqual({ uid: 'u', allowed: true });
});

test('a handler that throws, or returns a verdict that would be ignored, denies', async () => {
  const { post, line } = await serve();
  const reason = async (path, action) => (await post(path, review(action))).response.status?.message;
  expect(await reason(PATIENT, 'typo')).toMatch(/Cannot read properties of undefined/);
  expect(await reason(PATIENT, 'copy')).toMatch(/edit the object in place/);
  expect(await reason(HASTY, 'false')).toMatch(/throw to deny/);
  expect((await line('The handler failed')).err.type).toBe('TypeError');
});

describe('a handler that misbehaves fails alone', () => {
  test.each([
    ['exit', PATIENT, 500],
    ['spin', HASTY, 504],
  ])('when it does %s', async (action, path, status) => {
    const { post, line, logged } = await serve();
    const before = [1, 2].map(() => post(PATIENT, review('wait')));
    await eventually(() => logged('handling').length === 2);
    const culprit = post(path, review(action));
    await line('handling', (entry) => entry.do === action);
    const after = post(PATIENT, review(''));
    expect((await culprit).status).toBe(status);
    for (const answer of await Promise.all([...before, after]))
      expect(answer.response?.allowed, answer.body).toBe(true);
    expect(logged('The admission worker died')).not.toEqual([]);
  });

  test('when it never answers, and its signal aborts', async () => {
    const { post, line, logged } = await serve();
    expect(await post(HASTY, review('hang'))).toMatchObject({ status: 504, body: expect.stringContaining('1000 ms') });
    await line('aborted');
    expect((await post(PATIENT, review(''))).response.allowed).toBe(true);
    expect(logged('died')).toEqual([]);
  });
});

test('a renewed certificate in the folder is presented, and a half-written one is not', async () => {
  const { post, write, line } = await serve();
  const next = await issueCertificate(['127.0.0.1']);
  write('tls.crt', next.cert);
  await line('Could not check the webhook certificate');
  expect((await post(PATIENT, review(''))).status).toBe(200);
  write('tls.key', next.key);
  await line('Presenting a new webhook certificate');
  expect((await post(PATIENT, review(''), { ca: next.cert })).status).toBe(200);
});

test('shutdown answers the requests that have begun', async () => {
  const { post, line, stop } = await serve();
  const begun = post(PATIENT, review('wait'));
  await line('handling');
  await stop();
  expect((await begun).response.allowed).toBe(true);
  await expect(post(PATIENT, review(''))).rejects.toThrow(/ECONNREFUSED/);
});

test('each fault at the start is one error that names it', async () => {
  const { options, port, write } = await serve();
  const failing = (operator, webhooks) =>
    expect(startManager(operator, { ...options, webhooks: { ...options.webhooks, ...webhooks } }).running).rejects;
  expect(() => new Manager(unruly)).toThrow(/has webhooks.*name.*certDir.*local/);
  await failing(unruly, { port }).toThrow(/cannot listen.*EADDRINUSE/);
  await failing(badSetup, {}).toThrow('No database');
  write('tls.key', '');
  await failing(unruly, {}).toThrow(/Cannot use tls.crt and tls.key in/);
});
