import { bindOnce } from '../shared/once.ts';

/** A command that starts no thread has none to share `once` values with, so they need not cross shared memory. */
export function keepOnceLocal(): void {
  const values = new Map<string, unknown>();
  bindOnce({
    run: async <T>(name: string, init: () => T | Promise<T>) =>
      (values.get(name) ?? values.set(name, init()).get(name)) as T,
    forget: (name) => values.delete(name),
  });
}
