import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Burst } from '../../../src/main/informer/burst.ts';

test('a lone read has its work done at once, and reads in a row share one turn', async () => {
  const burst = new Burst();
  const done: string[] = [];
  const read = (now, name) => {
    burst.beginRead(now);
    burst.after(() => done.push(name));
    expect(done).not.toContain(name);
    burst.endRead();
  };
  read(0, 'a');
  read(0.1, 'b');
  read(5, 'c');
  expect(done).toEqual(['a']);
  await setImmediate();
  expect(done).toEqual(['a', 'b', 'c']);
  read(10, 'd');
  burst.after(() => done.push('outside a read'));
  expect(done.at(-1)).toBe('d');
  await setImmediate();
  expect(done.at(-1)).toBe('outside a read');
});
