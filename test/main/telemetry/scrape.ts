import { expect } from 'vitest';

export const served = { metrics: { port: 0 }, health: { port: 0 } };

export async function probe(manager, path: string) {
  const response = await fetch(`${(await manager.endpoints).health}${path}`);
  return { status: response.status, body: await response.text() };
}

/** By series, as written. It checks that none is repeated and that each follows its own family's TYPE line. */
export async function scrape(manager): Promise<Record<string, number>> {
  const response = await fetch(`${(await manager.endpoints).metrics}/metrics`);
  expect(response.headers.get('content-type')).toContain('version=0.0.4');
  const series: Record<string, number> = {};
  const families: string[] = [];
  for (const line of (await response.text()).trimEnd().split('\n')) {
    if (line.startsWith('# TYPE ')) families.push(line.split(' ')[2]);
    if (line.startsWith('# ')) continue;
    const name = line.slice(0, line.lastIndexOf(' '));
    expect(name.startsWith(families.at(-1)!) && !(name in series), line).toBe(true);
    series[name] = Number(line.slice(name.length));
  }
  expect(new Set(families).size).toBe(families.length);
  return series;
}

export const sum = (series: Record<string, number>, pattern: RegExp) =>
  Object.entries(series).reduce((total, [name, value]) => total + (pattern.test(name) ? value : 0), 0);

/** For `config`: fixtures that block or hold go on after `open()`. */
export function newLatch() {
  const latch = new Int32Array(new SharedArrayBuffer(4));
  const open = () => {
    Atomics.store(latch, 0, 1);
    Atomics.notify(latch, 0);
  };
  return { config: { latch }, open };
}
