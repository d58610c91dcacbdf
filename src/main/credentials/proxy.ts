import { BlockList, isIP } from 'node:net';

const SCHEMES = ['http:', 'https:', 'socks5:'];

/** The proxy for a server, by kubectl's rules: `proxy-url`, or else the environment. */
export function proxyFor(server: URL, proxyUrl: string | undefined, env = process.env): string | undefined {
  if (proxyUrl) return checked(proxyUrl, 'proxy-url');
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = env[variable] || env[variable.toLowerCase()];
  if (!proxy) return undefined;
  const exceptions = `127.0.0.0/8,::1,${env.NO_PROXY || env.no_proxy || ''}`.toLowerCase().split(',');
  if (server.hostname === 'localhost' || exceptions.some((entry) => covers(entry.trim(), server))) return undefined;
  return checked(proxy.includes('://') ? proxy : `http://${proxy}`, variable);
}

/** The URL stays out of the message, since it may hold a password. */
function checked(proxy: string, source: string): string {
  if (URL.canParse(proxy) && SCHEMES.includes(new URL(proxy).protocol)) return proxy;
  throw new Error(`${source} must be an http, https or socks5 URL`);
}

/** An entry of NO_PROXY is `*`, a CIDR range, or an address or domain with an optional port. */
function covers(entry: string, server: URL): boolean {
  if (entry === '*') return true;
  const host = server.hostname.replace(/^\[|\]$/g, '');
  const [, name = entry, port] = /^\[(.*)\](?::(\d+))?$/.exec(entry) ?? /^([^:]*):(\d+)$/.exec(entry) ?? [];
  if (port && port !== (server.port || (server.protocol === 'https:' ? '443' : '80'))) return false;

  const version = isIP(host);
  if (version === 0) {
    const domain = name.replace(/^\*\./, '.');
    return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
  }
  const width = version === 4 ? 32 : 128;
  const [address, bits = `${width}`] = name.split('/');
  if (isIP(address) !== version || !/^\d+$/.test(bits) || Number(bits) > width) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const range = new BlockList();
  range.addSubnet(address, Number(bits), family);
  return range.check(host, family);
}
