/** The argument that vitest or node:test passes to a test's function. */
export type TestContext =
  | { onTestFinished(hook: () => Promise<void>): void; onTestFailed(hook: () => void): void }
  | { after(hook: () => Promise<void>): void; diagnostic(message: string): void; readonly passed?: boolean };

/** Only vitest can tell which test is running. It is the user's dependency, so it is named in a way that no tool follows. */
async function currentVitest(): Promise<TestContext | undefined> {
  const name = 'vitest';
  return process.env.VITEST_WORKER_ID === undefined ? undefined : (import(name) as Promise<TestContext>);
}

/** Calls `stop` when the test ends, and shows `report()` if it has failed by then. Outside a test it does nothing. */
export async function bindToTest(
  given: TestContext | undefined,
  stop: () => Promise<void>,
  report: () => string[],
): Promise<void> {
  if (given) return bind(given, stop, report);
  try {
    const found = await currentVitest();
    if (found) bind(found, stop, report);
  } catch {
    // A `beforeAll` hook, or a process that a test has started: the caller stops it.
  }
}

function bind(test: TestContext, stop: () => Promise<void>, report: () => string[]): void {
  if ('onTestFinished' in test) {
    test.onTestFinished(stop);
    return test.onTestFailed(() => console.error(report().join('\n')));
  }
  test.after(async () => {
    let failed = true;
    try {
      await stop();
      failed = test.passed === false;
    } finally {
      if (failed) for (const line of report()) test.diagnostic(line);
    }
  });
}
