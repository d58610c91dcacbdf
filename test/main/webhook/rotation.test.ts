import { beforeAll, expect, test } from 'vitest';
import { issueCertificate, parseBundle } from '../../../src/main/webhook/certificate.ts';
import { bundleWith, choose, isDue, usable } from '../../../src/main/webhook/rotation.ts';

const DAY = 86_400_000;
const now = Date.now();
const hosts = ['a.b.svc', '127.0.0.1'];
let expired, old, fresh;

beforeAll(async () => {
  const aged = async (days) => usable(await issueCertificate(hosts, now - days * DAY), 0);
  [expired, old, fresh] = await Promise.all([366, 250, 0].map(aged));
});

test('an expired, damaged or mismatched pair is not usable', () => {
  for (const pair of [expired, { cert: '', key: '' }, { ...fresh, key: old.key }]) {
    expect(usable(pair, now)).toBeUndefined();
  }
});

test('a certificate is due in its last third, or when it lacks a name', () => {
  expect([isDue(fresh, hosts, now + 240 * DAY), isDue(old, hosts, now), isDue(fresh, ['c'], now)]).toEqual([
    false,
    true,
    true,
  ]);
});

test('a bundle gains what is needed and loses only what has expired or cannot be read', () => {
  const damaged = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n';
  const bundle = bundleWith(expired.cert + damaged + old.cert, [fresh, fresh], now)!;
  expect(parseBundle(bundle).map(String)).toEqual([old, fresh].map(({ certificate }) => String(certificate)));
  expect(bundleWith(bundle.replaceAll('\n', '\r\n'), [old], now)).toBeUndefined();
});

test('a new certificate is presented once it has settled, or at once if there is no other', () => {
  const choice = { newest: fresh, incumbent: old, trustedFor: 59, settle: 60, hosts };
  expect(choose(choice, now)).toBe(old);
  for (const change of [{ trustedFor: 60 }, { incumbent: undefined }, { incumbent: expired }, { hosts: ['c'] }]) {
    expect(choose({ ...choice, ...change }, now)).toBe(fresh);
  }
});
