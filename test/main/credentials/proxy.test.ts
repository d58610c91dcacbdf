import { expect, test } from 'vitest';
import { proxyFor } from '../../../src/main/credentials/proxy.ts';

test.each([
  ['https://k8s.example.com', '', true],
  ['https://localhost:6443', '', false],
  ['https://127.0.0.2', '', false],
  ['https://[::1]:6443', '', false],
  ['https://k8s.example.com', '*', false],
  ['https://k8s.example.com', 'a.test, Example.com', false],
  ['https://notexample.com', 'example.com', true],
  ['https://example.com', '.example.com', true],
  ['https://k8s.example.com', '*.example.com', false],
  ['https://k8s.example.com', 'example.com:443', false],
  ['https://k8s.example.com:6443', 'example.com:443', true],
  ['https://192.0.2.1', '192.0.2.0/24', false],
  ['https://192.0.2.1', '192.0.2.128/25,192.0.2.0/99', true],
  ['https://[2001:db8::1]', '2001:db8::/32', false],
  ['https://[2001:db8::1]', '[2001:db8::1]:443', false],
  ['http://k8s.example.com', '', false],
])('%s with NO_PROXY=%s goes through HTTPS_PROXY: %s', (server, NO_PROXY, proxied) => {
  const proxy = proxyFor(new URL(server), undefined, { HTTPS_PROXY: 'proxy.test:3128', NO_PROXY });
  expect(proxy).toBe(proxied ? 'http://proxy.test:3128' : undefined);
});

test('proxy-url wins over the environment', () => {
  const env = { HTTPS_PROXY: 'proxy.test', NO_PROXY: '*' };
  expect(proxyFor(new URL('https://localhost'), 'socks5://a.test', env)).toBe('socks5://a.test');
});
